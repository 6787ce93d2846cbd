"""`neurank report`: compare the jobs in a result folder."""

import logging
from argparse import ArgumentParser
from pathlib import Path
from typing import TYPE_CHECKING

from neurank.cli.table_options import add_table_options, chosen_format, listed, prepare, show

if TYPE_CHECKING:
    from neurank.report.findings import Findings

log = logging.getLogger(__name__)


def main(argv: list[str]) -> None:
    parser = ArgumentParser(prog="neurank report", description="Compare the jobs in a folder.")
    add = parser.add_argument
    add("folder", metavar="DIR", help="the `out` of one or more runs")
    add("--baseline", metavar="NAME", help="the row to test against (default: the best baseline)")
    add("--compare", metavar="KEY", help="select within each value of a setting, or of `family`")
    add("--metrics", metavar="A,B", help="such as ndcg@10,map; the first orders the rows")
    add("--convention", metavar="NAME", help="default, trec_eval, trec_eval10, ranklib or lightgbm")
    add("--skip-empty", action="store_true", help="leave out queries with nothing relevant")
    add("--run", metavar="FILE", action="append", default=[], help="add a TREC run; repeatable")
    add("--figures", metavar="DIR", type=Path, help="also write the HTML page's figures as PDFs")
    columns = "metrics, spread, valid, change, p, seeds, trials, cpu"
    add_table_options(parser, columns, of_jobs=True)
    arguments = parser.parse_args(argv)

    from neurank.report.comparison import compare
    from neurank.report.render.sentences import left_out
    from neurank.report.render.standings import metrics_among
    from neurank.results.job_files import jobs_in

    jobs = [("a job", job) for job in jobs_in(Path(arguments.folder))]
    prepare(arguments, [*jobs, *(("--run", run) for run in arguments.run)])
    report = compare(
        arguments.folder,
        baseline=arguments.baseline,
        by=arguments.compare,
        metrics=[*listed(arguments.metrics), *metrics_among(listed(arguments.columns))],
        convention=arguments.convention,
        test=arguments.test,
        runs=arguments.run,
        skip_empty=arguments.skip_empty,
    )
    show(report, arguments)
    if arguments.figures:
        _write_figures(report, arguments.figures)
    if arguments.output or chosen_format(arguments) != "text":
        for note in (*left_out(report), *(n for board in report.boards for n in board.notes)):
            log.warning("%s", note)


def _write_figures(findings: "Findings", folder: Path) -> None:
    from neurank.io.atomic import whole_file
    from neurank.report.render.page import figure_files

    for name, content in figure_files(findings).items():
        with whole_file(folder / name) as draft:
            draft.write_bytes(content)
        log.info("Wrote %s", folder / name)
