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
    add("--metrics", metavar="A,B", help="such as ndcg@10,map; the first orders the rows")
    add("--convention", metavar="NAME", help="default, trec_eval, trec_eval10, ranklib or lightgbm")
    add("--skip-empty", action="store_true", help="leave out queries with nothing relevant")
    add("--test", choices=["t", "randomisation"], default="t", help="the paired test (default: t)")
    add("--run", metavar="FILE", action="append", default=[], help="add a TREC run; repeatable")
    add("--format", choices=FORMATS, help="default: by the ending of --output, or else text")
    add("--output", metavar="FILE", type=Path, help="write here instead of printing")
    add = parser.add_argument_group("one table to paste, as text, md or latex").add_argument
    add("--columns", metavar="A,B", help="metrics, spread, valid, change, p, seeds, trials, cpu")
    add("--row", metavar="NAME", action="append", default=[], help="show this row; repeatable")
    add("--rename", metavar=("ROW", "NAME"), nargs=2, action="append", help="rename; repeatable")
    add("--caption", metavar="TEXT", help="the caption, as plain text")
    add("--raw-latex", action="store_true", help="the new names and the caption are LaTeX")
    add("--label", metavar="LABEL", help="the LaTeX label, such as tab:main")
    add("--digits", metavar="N", type=int, help="decimals (default: 4)")
    arguments = parser.parse_args(argv)

    from neurank.io.atomic import whole_file
    from neurank.report.comparison import compare
    from neurank.report.render.sentences import left_out
    from neurank.report.render.standings import metrics_among
    from neurank.results.job_files import jobs_in
    from neurank.results.outputs import check_output

    if arguments.output:
        jobs = [("a job", job) for job in jobs_in(Path(arguments.folder))]
        check_output(arguments.output, [*jobs, *(("--run", run) for run in arguments.run)])

    metrics, columns = _listed(arguments.metrics), _listed(arguments.columns)
    report = compare(
        arguments.folder,
        baseline=arguments.baseline,
        by=arguments.compare,
        metrics=[*metrics, *metrics_among(columns)],
        convention=arguments.convention,
        test=arguments.test,
        runs=arguments.run,
        skip_empty=arguments.skip_empty,
    )
    output, by_ending = arguments.output, {ending: name for name, ending in FORMATS.items()}
    format = arguments.format or by_ending.get(output.suffix.lower() if output else "", "text")
    rendered = report.render(
        format,
        columns=columns,
        rows=arguments.row,
        names=dict(arguments.rename or ()),
        caption=arguments.caption,
        label=arguments.label,
        digits=arguments.digits,
        raw_latex=arguments.raw_latex,
    )
    if output:
        with whole_file(output) as draft:
            draft.write_text(rendered, encoding="utf-8")
        log.info("Wrote %s", output)
    else:
        print(rendered, end="")
    if output or format != "text":
        for note in (*left_out(report), *(n for board in report.boards for n in board.notes)):
            log.warning("%s", note)


def _listed(text: str | None) -> list[str]:
    return [item.strip() for item in text.split(",")] if text else []
