"""`neurank eval`: evaluate TREC runs against qrels."""

import json
import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from neurank.cli.table_options import (
    add_table_options,
    chosen_format,
    listed,
    prepare,
    show,
    shown_options,
)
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
    add("--json", action="store_true", help="print {run: {metric: mean, 'p': {metric: p}}}")
    add("--baseline", metavar="RUN", help="the run to test the others against")
    add("--topics", metavar="FILE", type=Path, help="the queries' texts, to show and to slice by")
    add("--corpus", metavar="FILE", type=Path, help="the documents' texts, to show their titles")
    add_table_options(parser, columns="metrics, change, p")
    arguments = parser.parse_intermixed_args(argv)
    given = {name: getattr(arguments, name) for name in ("baseline", "topics", "corpus")}
    inputs = [("QRELS", arguments.qrels), *(("RUN", run) for run in arguments.runs)]
    prepare(arguments, [*inputs, *((f"--{name}", path) for name, path in given.items() if path)])
    columns = [name for name in listed(arguments.columns) if name not in ("change", "p")]
    options = {
        "metrics": [*listed(arguments.metrics), *columns] or None,
        "convention": arguments.convention,
        "relevant_from": arguments.relevant_from,
        "max_label": arguments.max_label,
        "skip_empty": arguments.skip_empty,
        "skip_missing": arguments.skip_missing,
    }
    if arguments.test != "t" and not arguments.baseline:
        raise NeurankError("--test needs a run to test against. Add --baseline RUN.")
    if arguments.json and arguments.format not in (None, "json"):
        raise NeurankError("Give --json or --format, not both.")
    wanted = *given.values(), arguments.format, arguments.output, arguments.per_query
    if not (any(wanted) or shown_options(arguments)):
        _print_means(arguments, options)
        return

    from neurank.report.run_files import compare_runs

    report = compare_runs(arguments.qrels, arguments.runs, test=arguments.test, **given, **options)
    arguments.format = "json" if arguments.json else arguments.format
    if chosen_format(arguments) in ("json", "csv"):
        log.info("%s", report.basis)
    show(report, arguments)


def _print_means(arguments: Namespace, options: dict[str, Any]) -> None:
    """Without the reports' modules, which take longer to load than a small run to measure."""
    from neurank.evaluation.run_files import distinct_names, evaluate_files
    from neurank.report.render import text
    from neurank.report.render.cells import Cell, ReportTable

    names = distinct_names(arguments.runs)
    result = evaluate_files(arguments.qrels, arguments.runs, **options)
    if arguments.json:
        log.info("%s", result.basis)
        print(json.dumps(dict(zip(names, result.means, strict=True)), indent=2))
    else:
        rows = [
            [Cell(name), *(Cell(f"{mean:.4f}") for mean in means.values())]
            for name, means in zip(names, result.means, strict=True)
        ]
        print(text.aligned(ReportTable(result.basis, ["run", *result.means[0]], [rows])))
