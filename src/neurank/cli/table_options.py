"""The options by which `report` and `eval` choose what to show, and where it goes."""

import logging
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neurank.cli.arguments import add_config_dirs
from neurank.errors import NeurankError
from neurank.io.modules import make_importable
from neurank.report.render.formats import FORMATS, STUDIES

if TYPE_CHECKING:
    from neurank.report.render.base import BaseReport

log = logging.getLogger(__name__)


def add_table_options(parser: ArgumentParser, columns: str, of_jobs: bool = False) -> None:
    """`columns` names those that the command's tables can have. Jobs have further tables."""
    add = parser.add_argument
    add("--test", choices=["t", "randomisation"], default="t", help="the paired test (default: t)")
    add("--format", choices=FORMATS, help="default: by the ending of --output, or else text")
    add("--output", metavar="FILE", type=Path, help="write here instead of printing")
    add("--per-query", metavar="FILE", type=Path, help="also write each query's figures as CSV")
    add_config_dirs(parser)
    add = parser.add_argument_group("a table to paste, as text, md or latex").add_argument
    parser.set_defaults(data=None, table=None)
    if of_jobs:
        add("--data", metavar="NAME", action="append", help="show this data set; repeatable")
        add("--table", choices=STUDIES, help="show this table instead")
    add("--columns", metavar="A,B", help=columns)
    add("--row", metavar="NAME", action="append", default=[], help="show this row; repeatable")
    add("--rename", metavar=("ROW", "NAME"), nargs=2, action="append", help="rename; repeatable")
    add("--caption", metavar="TEXT", help="the caption, as plain text")
    add("--raw-latex", action="store_true", help="the new names and the caption are LaTeX")
    add("--label", metavar="LABEL", help="the LaTeX label, such as tab:main")
    add("--digits", metavar="N", type=int, help="decimals (default: 4)")
    add = parser.add_argument_group("slices and single queries").add_argument
    add("--slice", metavar="BY", action="append", help="relevant, a column, a file...; repeatable")
    add("--losses", metavar=("ROW", "OTHER"), nargs=2, help="show where ROW loses most to OTHER")
    add("--queries", metavar="N", type=int, help="how many such queries (default: 5)")
    add("--query", metavar="ID", action="append", help="show this query instead; repeatable")
    add("--depth", metavar="N", type=int, help="how many documents of each (default: 10)")


def listed(text: str | None) -> list[str]:
    return [item.strip() for item in text.split(",")] if text else []


def shown_options(arguments: Namespace) -> dict[str, Any]:
    """The arguments of `render` that the user gave."""
    given = {
        "data": arguments.data,
        "table": arguments.table,
        "columns": listed(arguments.columns),
        "rows": arguments.row,
        "names": dict(arguments.rename or ()),
        "caption": arguments.caption,
        "label": arguments.label,
        "digits": arguments.digits,
        "raw_latex": arguments.raw_latex or None,
        "slices": arguments.slice,
        "losses": arguments.losses,
        "queries": arguments.query or arguments.queries,
        "depth": arguments.depth,
    }
    options = {name: value for name, value in given.items() if value not in (None, [], {})}
    if not arguments.losses and options.keys() & {"queries", "depth"}:
        raise NeurankError("--query, --queries and --depth need two rows. Add --losses ROW OTHER.")
    return options


def prepare(arguments: Namespace, inputs: Iterable[tuple[str, str | Path]]) -> None:
    """Find the user's modules, and refuse an output that would destroy an input."""
    make_importable(arguments.config_dirs)
    if outputs := [path for path in (arguments.output, arguments.per_query) if path]:
        from neurank.results.outputs import check_output

        if len({path.resolve() for path in outputs}) < len(outputs):
            raise NeurankError("--output and --per-query name one file. Give each its own.")
        inputs = [*inputs, *(("--slice", name) for name in arguments.slice or ())]
        for path in outputs:
            check_output(path, inputs, arguments.config_dirs)


def chosen_format(arguments: Namespace) -> str:
    by_ending = {ending: name for name, ending in FORMATS.items()}
    ending = arguments.output.suffix.lower() if arguments.output else ""
    return str(arguments.format or by_ending.get(ending, "text"))


def show(report: "BaseReport", arguments: Namespace) -> None:
    """Print or write what the user asked for."""
    from neurank.report.render.spreadsheet import csv_text

    rendered = report.render(chosen_format(arguments), **shown_options(arguments))
    own_text = [*(name for _, name in arguments.rename or ()), arguments.caption or ""]
    is_escaped = chosen_format(arguments) == "latex" and not arguments.raw_latex
    if is_escaped and any(re.search(r"\\|\$.+\$", text) for text in own_text):
        log.warning("Your names and caption were escaped. If they are LaTeX, add --raw-latex.")
    if arguments.per_query:
        _write(arguments.per_query, csv_text(report.per_query().to_dicts()))
    if arguments.output:
        _write(arguments.output, rendered)
    else:
        print(rendered, end="")


def _write(path: Path, text: str) -> None:
    from neurank.io.atomic import whole_file

    with whole_file(path) as draft:
        draft.write_text(text, encoding="utf-8")
    log.info("Wrote %s", path)
