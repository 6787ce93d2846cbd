"""`neurank eval`: evaluate TREC runs against qrels."""

import json
import logging
from argparse import ArgumentParser
from pathlib import Path

from neurank.errors import NeurankError

log = logging.getLogger(__name__)


def main(argv: list[str]) -> None:
    parser = ArgumentParser(prog="neurank eval", description="Evaluate TREC runs against qrels.")
    add = parser.add_argument
    add("qrels", metavar="QRELS", type=Path, help="a qrels file, or TREC 2014's judgements")
    add("runs", metavar="RUN", type=Path, nargs="+", help="a TREC run, or a TREC 2014 submission")
    add("--metrics", metavar="A,B", help="such as map,recall@100 (default: ndcg@5,p@5,mrr)")
    add("--convention", metavar="NAME", help="default, trec_eval, trec_eval10, ranklib or lightgbm")
    add("--relevant-from", type=float, metavar="N", help="the least relevant label (default: 1)")
    add("--max-label", type=float, metavar="N", help="ERR's top label (default: the largest)")
    add("--skip-empty", action="store_true", help="leave out queries with nothing relevant")
    add("--skip-missing", action="store_true", help="leave out queries that all the runs lack")
    add("--json", action="store_true", help="print {run file name: {metric: mean}}")
    arguments = parser.parse_intermixed_args(argv)
    names = [path.name for path in arguments.runs]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise NeurankError(
            f"Two runs are called {twice}, and results go by file name. Rename one, or evaluate "
            "them one at a time. To compare jobs, use `neurank report`."
        )

    from neurank.evaluation.run_files import evaluate_files
    from neurank.report.render import text
    from neurank.report.render.cells import Cell, ReportTable

    result = evaluate_files(
        arguments.qrels,
        arguments.runs,
        metrics=arguments.metrics.split(",") if arguments.metrics else None,
        convention=arguments.convention,
        relevant_from=arguments.relevant_from,
        max_label=arguments.max_label,
        skip_empty=arguments.skip_empty,
        skip_missing=arguments.skip_missing,
    )
    if arguments.json:
        log.info("%s", result.basis)
        print(json.dumps(dict(zip(names, result.means, strict=True)), indent=2))
    else:
        rows = [
            [Cell(name), *(Cell(f"{mean:.4f}") for mean in means.values())]
            for name, means in zip(names, result.means, strict=True)
        ]
        print(text.aligned(ReportTable(result.basis, ["run", *result.means[0]], [rows])))
