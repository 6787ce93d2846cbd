"""A report that prints itself in any format."""

import json

from neurank.errors import unknown
from neurank.report.findings import Findings
from neurank.report.render import latex, records, sentences, text
from neurank.report.render.formats import FORMATS
from neurank.report.render.tables import tables


class Report(Findings):
    """Findings that print themselves."""

    def __repr__(self) -> str:
        return self.render().rstrip()

    def _repr_html_(self) -> str:
        from neurank.report.render.markup import template

        notes = sentences.left_out(self)
        return template("notebook.html").render(tables=tables(self), notes=notes)

    def render(self, format: str = "text") -> str:
        """The report as `text`, `json`, `md`, `latex`, `csv` or `html`."""
        left_out = sentences.left_out(self)
        match format:
            case "text":
                parts = [*map(text.aligned, tables(self)), "\n".join(map(text.wrapped, left_out))]
            case "md":
                parts = [*map(text.markdown, tables(self)), *map(text.escaped, left_out)]
            case "latex":
                comments = [latex.PREAMBLE, *map(latex.escaped, left_out)]
                parts = ["\n".join(f"% {line}" for line in comments)]
                parts += map(latex.latex, tables(self))
            case "json":
                parts = [json.dumps(records.document(self), indent=2, allow_nan=False)]
            case "csv":
                return records.spreadsheet(self)
            case "html":
                from neurank.report.render.page import page  # It loads Matplotlib.

                parts = [page(self)]
            case _:
                raise unknown("format", format, FORMATS)
        return "\n\n".join(filter(None, parts)) + "\n"
