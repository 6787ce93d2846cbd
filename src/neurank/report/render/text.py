"""Tables as plain text and as Markdown."""

import re
import shutil
import sys
import textwrap
from collections.abc import Sequence

from neurank.report.render.cells import Cell, ReportTable

WIDTH = min(100, shutil.get_terminal_size().columns) if sys.stdout.isatty() else 100
LEAST_NAME_WIDTH = 20
MARKS = {"+": "▲", "-": "▼", "": ""}


def aligned(table: ReportTable) -> str:
    """Aligned columns. A name that would push the figures past `WIDTH` gets its own line."""
    names, *cells = zip(*table.rows, strict=True)
    columns = [_column(head, own) for head, own in zip(table.header[1:], cells, strict=True)]
    start, headings = 0, []
    for heading, span in table.groups:
        spanned = sum(len(column[0]) + 2 for column in columns[start : start + span]) - 2
        columns[start] = [" " * (len(heading) - spanned) + text for text in columns[start]]
        headings.append(heading.ljust(spanned))
        start += span
    figures = ["  ".join(line) for line in zip(*columns, strict=True)]
    labels = [_printable(text) for text in (table.header[0], *(cell.text for cell in names))]
    room = min(max(map(len, labels)), max(WIDTH - len(figures[0]) - 2, LEAST_NAME_WIDTH))
    head, *body = (
        f"{label:{room}}  {line}" if len(label) <= room else f"{label}\n{'':{room}}  {line}"
        for label, line in zip(labels, figures, strict=True)
    )
    rule = "-" * (room + 2 + len(figures[0]))
    lines = [wrapped(table.caption), ""]
    lines += [" " * (room + 2) + "  ".join(headings)] if headings else []
    lines += [head, rule]
    for section in filter(None, table.sections):
        lines += [*body[: len(section)], rule]
        body = body[len(section) :]
    return "\n".join(
        line.rstrip() for line in [*lines, *map(wrapped, (*table.notes, *table.asides))]
    )


def wrapped(sentence: str) -> str:
    """A note within `WIDTH`. Paths and names stay whole, so that they can be copied."""
    return textwrap.fill(
        _printable(sentence),
        WIDTH,
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def markdown(table: ReportTable) -> str:
    """A pipe table. It has one header row, so a column's group stands before its heading."""
    groups = [f"{heading}: " for heading, span in table.groups for _ in range(span)]
    prefixes = ["", *groups] if groups else [""] * len(table.header)
    header = [escaped(prefix + head) for prefix, head in zip(prefixes, table.header, strict=True)]
    rows = [header, [":--"] + ["--:"] * (len(header) - 1)]
    for first, *cells in table.rows:
        name = f"**{escaped(first.text)}**" if first.strong else escaped(first.text)
        rows.append([name, *(escaped(" ".join(filter(None, _parts(cell)))) for cell in cells)])
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    notes = map(escaped, (*table.notes, *table.asides))
    return "\n\n".join([f"### {escaped(table.caption)}", lines, *notes])


def escaped(text: str) -> str:
    """Text that Markdown shows as it is."""
    special = r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])"
    entities = _printable(text).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(special, r"\\\g<0>", entities)


def _parts(cell: Cell) -> tuple[str, str, str]:
    return cell.text, cell.spread and f"±{cell.spread}", MARKS[cell.mark]


def _column(heading: str, cells: Sequence[Cell]) -> list[str]:
    """The heading and the cells at one width, with figures, spreads and marks lined up."""
    parts = [_parts(cell) for cell in cells]
    widths = [max(map(len, part)) for part in zip(*parts, strict=True)]
    texts = [
        " ".join(text.rjust(width) for text, width in zip(own, widths, strict=True) if width)
        for own in parts
    ]
    width = max(len(heading), len(texts[0]))
    return [
        text.rjust(width)
        for text in (_printable(heading).rjust(widths[0]).ljust(len(texts[0])), *texts)
    ]


def _printable(text: str) -> str:
    """Without line breaks and terminal codes."""
    return "".join(character if character.isprintable() else " " for character in text)
