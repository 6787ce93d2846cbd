"""`neurank report`: compare the jobs in a result folder."""

import logging
from argparse import ArgumentParser
from pathlib import Path

from neurank.report.render.formats import FORMATS

log = logging.getLogger(__name__)


def main(argv: list[str]) -> None:
    parser = ArgumentParser(prog="neurank report", description="Compare the jobs in a folder.")
    add = parser.add_argument
    add("folder", metavar="DIR", help="the `out` of one or more runs")
    add("--baseline", metavar="NAME", help="the row to test against (default: the best baseline)")
    add("--compare", metavar="KEY", help="select within each value of a setting, or of `family`")
    add("--metrics", metavar="A,B", help="such as ndcg@10,map; the first is tested")
    add("--convention", metavar="NAME", help="default, trec_eval, ranklib or lightgbm")
    add("--test", choices=["t", "randomisation"], default="t", help="the paired test (default: t)")
    add("--run", metavar="FILE", action="append", default=[], help="add a TREC run; repeatable")
    add("--format", choices=FORMATS, help="default: by the ending of --output, or else text")
    add("--output", metavar="FILE", type=Path, help="write here instead of printing")
    arguments = parser.parse_args(argv)

    from neurank.io.atomic import whole_file
    from neurank.report.comparison import compare
    from neurank.report.render.sentences import left_out
    from neurank.study.job_files import jobs_in
    from neurank.study.outputs import check_output

    if arguments.output:
        jobs = [("a job", job) for job in jobs_in(Path(arguments.folder))]
        check_output(arguments.output, [*jobs, *(("--run", run) for run in arguments.run)])

    report = compare(
        arguments.folder,
        baseline=arguments.baseline,
        by=arguments.compare,
        metrics=arguments.metrics.split(",") if arguments.metrics else (),
        convention=arguments.convention,
        test=arguments.test,
        runs=arguments.run,
    )
    output, by_ending = arguments.output, {ending: name for name, ending in FORMATS.items()}
    format = arguments.format or by_ending.get(output.suffix.lower() if output else "", "text")
    rendered = report.render(format)
    if output:
        with whole_file(output) as draft:
            draft.write_text(rendered, encoding="utf-8")
        log.info("Wrote %s", output)
    else:
        print(rendered, end="")
    if output or format != "text":
        for note in (*left_out(report), *(n for board in report.boards for n in board.notes)):
            log.warning("%s", note)
