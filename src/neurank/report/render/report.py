"""A report that prints itself in any format."""

import json
import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace

from neurank.errors import NeurankError, unknown
from neurank.report.findings import Findings
from neurank.report.render import latex, records, sentences, text
from neurank.report.render.formats import FORMATS
from neurank.report.render.standings import DIGITS, Layout, chosen
from neurank.report.render.tables import compared, tables


class Report(Findings):
    """Findings that print themselves."""

    def __repr__(self) -> str:
        return self.render().rstrip()

    def _repr_html_(self) -> str:
        from neurank.report.render.markup import template

        notes = sentences.left_out(self)
        return template("notebook.html").render(tables=tables(self), notes=notes)

    def render(
        self,
        format: str = "text",
        *,
        columns: Sequence[str] = (),
        rows: Sequence[str] = (),
        names: Mapping[str, str] | None = None,
        caption: str | None = None,
        label: str | None = None,
        digits: int | None = None,
        raw_latex: bool = False,
    ) -> str:
        """The report as text. With any keyword argument, it is one table to paste into a paper.

        Args:
            format: `text`, `md` or `latex`; for the whole report also `json`, `csv` or `html`.
            columns: Any of the report's metrics, and `valid`, `change`, `p`, `seeds`, `trials`
                and `cpu`. `spread` adds the standard deviation over seeds to each metric.
            rows: The rows to show, in order, each by its name or by words that fit only it.
            names: New names for rows, which are found in the same way.
            caption: The table's caption, as plain text.
            label: Its LaTeX label.
            digits: The number of decimals. By default four.
            raw_latex: Whether `names` and `caption` are LaTeX, to be written as they are. All other
                text is still escaped.
        """
        own_latex: dict[str, str] = {}
        if raw_latex:
            if format != "latex" or not (names or caption):
                raise NeurankError("Raw LaTeX is for a LaTeX table with new names or a caption.")
            names = {row: _stand_in(name, own_latex) for row, name in (names or {}).items()}
            caption = caption and _stand_in(caption, own_latex)
        left_out = sentences.left_out(self)
        if columns or rows or names or caption or label or digits is not None:
            if format in ("json", "csv", "html"):
                raise NeurankError(f"A table of your own is text, md or latex, not {format}.")
            if label and re.search(latex.UNSAFE_IN_LABEL, label):
                raise NeurankError("A label holds only ASCII letters, digits and : . _ / + -")
            places = DIGITS if digits is None else digits
            shown = [chosen(self, Layout(columns, rows, names or {}, caption, label, places))]
            for board, comparison in self.comparisons.items():
                for table in compared(board, comparison, self.test):
                    own = table.label.replace("tab:", f"{shown[0].label}-", 1)
                    shown.append(replace(table, label=own))
        else:
            shown = tables(self) if format in ("text", "md", "latex") else []
        match format:
            case "text":
                parts = [*map(text.aligned, shown), "\n".join(map(text.wrapped, left_out))]
            case "md":
                parts = [*map(text.markdown, shown), *map(text.escaped, left_out)]
            case "latex":
                comments = [latex.PREAMBLE, *map(latex.escaped, left_out)]
                parts = ["\n".join(f"% {line}" for line in comments)]
                parts += map(latex.latex, latex.labelled(shown))
            case "json":
                parts = [json.dumps(records.document(self), indent=2, allow_nan=False)]
            case "csv":
                return records.spreadsheet(self)
            case "html":
                from neurank.report.render.page import page  # It loads Matplotlib.

                parts = [page(self)]
            case _:
                raise unknown("format", format, FORMATS)
        rendered = "\n\n".join(filter(None, parts)) + "\n"
        for word, source in own_latex.items():
            rendered = rendered.replace(word, source)
        return rendered


def _stand_in(source: str, sources: dict[str, str]) -> str:
    """A word that escaping leaves alone and that no data holds. `sources` records its meaning."""
    word = uuid.uuid4().hex
    sources[word] = source
    return word
