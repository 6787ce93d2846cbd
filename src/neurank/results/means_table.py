"""Tables as aligned text, and one result's means as text or as HTML for Jupyter."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape

from rich.console import Console
from rich.table import Table

from neurank.evaluation.metrics import Metric


def table_lines(table: Table) -> list[str]:
    """A table at its natural width, without colours. Its text is never read as markup."""
    console = Console(
        file=io.StringIO(),
        width=100_000,
        color_system=None,
        markup=False,
        emoji=False,
        highlight=False,
        force_jupyter=False,
        legacy_windows=False,
    )
    lines = console.render_lines(table, pad=False)
    return ["".join(part.text for part in line).rstrip() for line in lines]


@dataclass(frozen=True)
class MeansTable:
    """Each named row's mean of each metric, with a note below."""

    rows: Mapping[str, Mapping[str, float]]
    note: str

    def text(self) -> str:
        header, *rows = self._cells()
        table = Table(*header, box=None, pad_edge=False)
        for column in table.columns[1:]:
            column.justify = "right"
        for row in rows:
            table.add_row(*row)
        return "\n".join([*table_lines(table), self.note])

    def html(self) -> str:
        header, *rows = ([escape(cell) for cell in row] for row in self._cells())
        head = "".join(f"<th>{cell}</th>" for cell in header)
        body = "".join(
            f"<tr><th>{name}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
            for name, *cells in rows
        )
        table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
        return f"<div>{table}<p>{escape(self.note)}</p></div>"

    def _cells(self) -> list[list[str]]:
        metrics = list(next(iter(self.rows.values())))
        rows = [[name, *(f"{row[m]:.4f}" for m in metrics)] for name, row in self.rows.items()]
        return [["", *(Metric.parse(metric).title for metric in metrics)], *rows]
