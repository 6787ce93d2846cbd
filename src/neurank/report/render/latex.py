"""Tables as LaTeX. They need the booktabs package, and use graphicx if it is loaded."""

import re
from collections.abc import Sequence
from dataclasses import replace

from neurank.report.render.cells import Cell, ReportTable

PREAMBLE = r"Needs \usepackage{booktabs}. With graphicx, a wide table shrinks to fit."
PAGE_ROWS = 36
UNSAFE_IN_LABEL = r"[^A-Za-z0-9:._/+-]+"
FITTED = (
    r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi"
    "\n\\makebox[\\linewidth]{\\usebox0}"
)
"""Prints the table, which is in box 0, shrunk to the line if graphicx is there to do so."""
MARKS = {"+": r"\uparrow", "-": r"\downarrow"}
SYMBOLS = {
    **{character: "\\" + character for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "▲": f"${MARKS['+']}$",
    "▼": f"${MARKS['-']}$",
}
TYPESET = re.compile("[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]")
"""The characters that pdflatex can set without another package."""


def escaped(text: str) -> str:
    """Text that LaTeX sets as it is. A character that it has no glyph for becomes `U+XXXX`."""
    spelled = (
        SYMBOLS.get(letter, letter if TYPESET.match(letter) else f"U+{ord(letter):04X}")
        for letter in text
    )
    return re.sub("-(?=-)", "-{}", "".join(spelled))


def labelled(tables: Sequence[ReportTable]) -> list[ReportTable]:
    """The tables with distinct labels of characters that are safe in `\\label`."""
    labels: list[str] = []
    for table in tables:
        label = re.sub(UNSAFE_IN_LABEL, "-", table.label)
        labels.append(f"{label}-{len(labels) + 1}" if label in labels else label)
    return [replace(table, label=label) for table, label in zip(tables, labels, strict=True)]


def latex(table: ReportTable) -> str:
    """A `table` float, or several where the rows would overrun a page."""
    ends = {id(section[-1]) for section in table.sections if section}
    alignments = "".join("l" if spread or table.prose else "r" for spread in table.spread)
    rows, written = table.rows, _name if table.prose else _figure
    floats = []
    for start in range(0, len(rows), PAGE_ROWS):
        page, last = rows[start : start + PAGE_ROWS], start + PAGE_ROWS >= len(rows)
        body = [
            _line([_name(row[0]), *map(written, row[1:])])
            + (r" \midrule" if id(row) in ends and row is not page[-1] else "")
            for row in page
        ]
        notes = " ".join(map(escaped, table.notes)) if last else ""
        lines = [
            r"\begin{table}[htbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{5pt}",
            rf"\caption{{{escaped(table.caption)}{' (continued)' if start else ''}}}",
            *([rf"\label{{{table.label}}}"] if table.label and not start else []),
            r"\smallskip",
            r"\sbox0{%",
            rf"\begin{{tabular}}{{@{{}}l{alignments}}}",
            r"\toprule",
            *_groups(table),
            _line([escaped(heading) for heading in table.header]),
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}}%",
            FITTED,
            *([rf"\par\smallskip\raggedright\scriptsize {notes}"] if notes else []),
            r"\end{table}",
        ]
        floats.append("\n".join(lines))
    comments = "".join(f"\n% {escaped(aside)}" for aside in table.asides)
    # LaTeX holds only so many floats that wait for a page.
    return "\n\\clearpage\n".join(floats) + comments


def _groups(table: ReportTable) -> list[str]:
    headings, rules, start = [""], "", 2
    for heading, span in table.groups:
        headings.append(rf"\multicolumn{{{span}}}{{c}}{{{escaped(heading)}}}")
        rules += rf"\cmidrule(lr){{{start}-{start + span - 1}}}"
        start += span
    return [_line(headings), rules] if table.groups else []


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _name(cell: Cell) -> str:
    return rf"\textbf{{{escaped(cell.text)}}}" if cell.strong else escaped(cell.text)


def _figure(cell: Cell) -> str:
    text = escaped(cell.text).replace("-", "$-$")
    text = rf"\textbf{{{text}}}" if cell.strong else text
    spread = rf"\,{{\scriptsize$\pm${cell.spread}}}" if cell.spread else ""
    mark = rf"\rlap{{$^{MARKS[cell.mark]}$}}" if cell.mark else ""
    return text + spread + mark
