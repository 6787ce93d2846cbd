"""Tables as plain text and as Markdown."""

import re
import shutil
import sys
import textwrap
from collections.abc import Sequence
from itertools import islice

from rich.cells import cell_len, set_cell_size
from rich.console import Group
from rich.table import Column, Table

from neurank.report.render.cells import Cell, ReportTable, printable
from neurank.results.means_table import table_lines

WIDTH = min(100, shutil.get_terminal_size().columns) if sys.stdout.isatty() else 100
LEAST_NAME_WIDTH = 20
MARKS = {"+": "▲", "-": "▼", "": ""}


def aligned(table: ReportTable) -> str:
    """Aligned columns. A name that would push the figures past `WIDTH` gets its own line."""
    names, *cells = zip(*table.rows, strict=True)
    columns = iter(zip(table.header[1:], cells, strict=True))
    grid = Table.grid(padding=(0, 2))
    blocks = []
    for heading, span in table.groups or [("", len(cells))]:
        block = Table.grid(padding=(0, 2))
        block.add_row(*(_column(*column, table.prose) for column in islice(columns, span)))
        blocks.append(Group(printable(heading), block) if table.groups else block)
    grid.add_row(*blocks)
    figures = table_lines(grid)
    heads = ["", table.header[0]] if table.groups else [table.header[0]]
    labels = [printable(text) for text in (*heads, *(cell.text for cell in names))]
    width = max(map(cell_len, figures)) + 2
    room = min(max(map(cell_len, labels)), max(WIDTH - width, LEAST_NAME_WIDTH))
    body = [
        f"{set_cell_size(label, room)}  {line}"
        if cell_len(label) <= room
        else f"{label}\n{'':{room}}  {line}"
        for label, line in zip(labels, figures, strict=True)
    ]
    lines = [wrapped(table.caption), ""]
    for section in (heads, *filter(None, table.sections)):
        lines += [*body[: len(section)], "-" * (room + width)]
        body = body[len(section) :]
    notes = map(wrapped, (*table.notes, *table.asides))
    return "\n".join(line.rstrip() for line in [*lines, *notes])


def wrapped(sentence: str) -> str:
    """A note within `WIDTH`. Paths and names stay whole, so that they can be copied."""
    return textwrap.fill(
        printable(sentence),
        WIDTH,
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def markdown(table: ReportTable) -> str:
    """A pipe table. It has one header row, so a column's group comes before its heading."""
    groups = [f"{heading}: " for heading, span in table.groups for _ in range(span)]
    prefixes = ["", *groups] if groups else [""] * len(table.header)
    header = [escaped(prefix + head) for prefix, head in zip(prefixes, table.header, strict=True)]
    rows = [header, [":--"] + [":--" if table.prose else "--:"] * (len(header) - 1)]
    rows += [list(map(_markdown_cell, row)) for row in table.rows]
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    notes = map(escaped, (*table.notes, *table.asides))
    return "\n\n".join([f"### {escaped(table.caption)}", lines, *notes])


def escaped(text: str) -> str:
    """Text that Markdown shows as it is."""
    special = r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])"
    entities = printable(text).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(special, r"\\\g<0>", entities)


def _markdown_cell(cell: Cell) -> str:
    text, *others = map(escaped, _parts(cell))
    return " ".join(filter(None, [f"**{text}**" if cell.strong else text, *others]))


def _parts(cell: Cell) -> tuple[str, str, str]:
    return cell.text, cell.spread and f"±{cell.spread}", MARKS[cell.mark]


def _column(heading: str, cells: Sequence[Cell], prose: bool) -> Table:
    """The figures under their heading, with their spreads and marks lined up beside them."""
    figures, *others = zip(*map(_parts, cells), strict=True)
    parts = [(printable(heading), *figures), *(("", *part) for part in others if any(part))]
    column = Table.grid(
        *(Column(justify="left" if prose else "right") for _ in parts), padding=(0, 1)
    )
    column.add_row(*("\n".join(part) for part in parts))
    return column
