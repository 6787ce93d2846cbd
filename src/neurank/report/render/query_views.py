"""Two rows' rankings of single queries, side by side."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl
from rich.cells import cell_len, set_cell_size

from neurank.errors import listing
from neurank.report.lineup import Lineup
from neurank.report.rankings import largest_losses, lowest, rankings
from neurank.report.render.cells import Cell, ReportTable, printable
from neurank.report.render.sentences import metric_title
from neurank.report.render.standings import Layout, figure
from neurank.report.rows import Row

USUAL_QUERIES, DEPTH = 3, 10
ENTRY_WIDTH, MOST_MISSED = 46, 3


class Entry(NamedTuple):
    """A document in one list."""

    document: str
    title: str
    label: float | None
    relevant: bool
    rank: int | None
    other_rank: int | None


class Side(NamedTuple):
    """One row on one query. `missed` has the relevant documents below its top."""

    row: Row
    figure: float
    list_figure: float
    top: list[Entry]
    missed: list[Entry]


class QueryView(NamedTuple):
    query: str
    text: str | None
    sides: list[Side]

    @property
    def title(self) -> str:
        return f"Query {self.query}: {self.text}" if self.text else f"Query {self.query}"

    @property
    def missed(self) -> list[Entry]:
        """The relevant documents that neither list shows, with their ranks in the two."""
        shown = {entry.document for side in self.sides for entry in side.top}
        return [entry for entry in self.sides[0].missed if entry.document not in shown]


class Selection(NamedTuple):
    """Some queries, and the two rows to show on them."""

    heading: str
    lineup: Lineup
    rows: Sequence[Row]
    queries: Sequence[str]
    depth: int = DEPTH

    @property
    def legend(self) -> str:
        """How to read the lists."""
        legend = "Before a title is its label, or ? if it is unjudged."
        if len(self.rows) > 1:
            legend += " After a relevant one is its rank in the other list, or - if it has none."
        if any(len(row.repeats) > 1 for row in self.rows):
            legend += " A figure is the mean over seeds, and a list is the most typical seed's."
        return f"{legend} Convention {self.lineup.convention}."

    @property
    def top_label(self) -> float:
        assert self.lineup.judgements is not None
        return float(self.lineup.judgements["label"].to_numpy().max()) or 1.0

    def frame(self) -> pl.DataFrame:
        found = rankings(self.lineup, self.rows, self.queries, self.depth)
        return found.select(pl.lit(self.lineup.name).alias("data"), pl.all())

    def views(self) -> list[QueryView]:
        if not self.queries:
            return []
        by_query = self.frame().partition_by("query")
        return [QueryView(own["query"][0], own["text"][0], self._sides(own)) for own in by_query]

    def _sides(self, lines: pl.DataFrame) -> list[Side]:
        sides = []
        for row in self.rows:
            own = lines.filter(row=row.name)
            theirs = lines.filter(pl.col("row") != row.name).select("document", other_rank="rank")
            listed = own.drop_nulls("document").with_columns(title=pl.coalesce("title", "document"))
            listed = listed.join(theirs, "document", "left", maintain_order="left")
            entries = [Entry(*values) for values in listed.select(Entry._fields).iter_rows()]
            shown = sum(entry.rank is not None and entry.rank <= self.depth for entry in entries)
            figures = own["figure"][0], own["list_figure"][0]
            sides.append(Side(row, *figures, entries[:shown], entries[shown:]))
        return sides


def losses(lineup: Lineup, row: Row, other: Row, count: int, depth: int = DEPTH) -> Selection:
    heading = f"Where {row.name} loses most to {other.name}"
    return Selection(
        heading, lineup, (row, other), largest_losses(lineup, row, other, count), depth
    )


def usual_selections(lineup: Lineup, row: Row) -> list[Selection]:
    """A row's worst queries that have something relevant, and its extremes against the baseline."""
    if lineup.judgements is None:
        return []
    other = lineup.baseline
    rows = [row, other] if other and other is not row else [row]
    answerable = lineup.queries["relevant"].to_numpy() > 0
    worst = lowest(lineup, row.queries[lineup.metric], answerable, USUAL_QUERIES)
    found = [Selection(f"Worst queries of {row.name}", lineup, rows, worst)]
    if len(rows) > 1:
        found += [losses(lineup, one, two, USUAL_QUERIES) for one, two in (rows, rows[::-1])]
    return [selection for selection in found if selection.queries]


def label_text(label: float | None) -> str:
    return "?" if label is None else f"{label:g}"


def figure_text(side: Side, digits: int = 4) -> str:
    """The mean over seeds, and the figure of the list that is shown if that is another."""
    mean, own = figure(side.figure, digits), figure(side.list_figure, digits)
    return mean if mean == own else f"{mean} (this seed {own})"


def query_tables(selection: Selection, layout: Layout) -> list[ReportTable]:
    """A table for each query. The last one explains them."""
    lineup, tables = selection.lineup, []
    renamed = {lineup.find(name): new for name, new in layout.names.items()}
    names = [renamed.get(row, row.name) for row in selection.rows]
    views = selection.views()
    for view in views:
        figures = (Cell(figure_text(side, layout.digits)) for side in view.sides)
        tops = [{entry.rank or 0: _cell(entry) for entry in side.top} for side in view.sides]
        ranks = sorted({rank for top in tops for rank in top})
        lines = [[Cell(str(rank)), *(top.get(rank, Cell()) for top in tops)] for rank in ranks]
        missed = [
            f"{_shortened(e.title)} ({e.rank or '-'}, {e.other_rank or '-'})" for e in view.missed
        ]
        notes = (
            [f"Also relevant, with both ranks: {listing(missed, MOST_MISSED)}."] if missed else []
        )
        if layout.caption:
            notes.insert(0, f"{lineup.name}. {view.title}.")
        closing = [selection.legend, *lineup.notes]
        tables.append(
            ReportTable(
                layout.caption or f"{lineup.name}. {view.title}",
                ["", *names],
                [[[Cell(metric_title(lineup.metric)), *figures]], lines],
                [*notes, *closing] if view is views[-1] else notes,
                label=layout.label or f"tab:{lineup.name}-query-{view.query}",
                prose=True,
            )
        )
    return tables


def _cell(entry: Entry) -> Cell:
    start = f"[{label_text(entry.label)}] "
    end = f" ({entry.other_rank or '-'})" if entry.relevant else ""
    title = _shortened(entry.title, ENTRY_WIDTH - len(start) - len(end) - 2)
    return Cell(f"{start}{title}{end}", strong=entry.relevant)


def _shortened(title: str, width: int = ENTRY_WIDTH) -> str:
    title = " ".join(printable(title).split())
    return title if cell_len(title) <= width else f"{set_cell_size(title, width - 3).rstrip()}..."
