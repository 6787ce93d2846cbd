"""What the reports on jobs and on run files share: their frames, and how they print themselves."""

import json
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import polars as pl

from neurank.errors import NeurankError, unknown
from neurank.report.lineup import Lineup, check_rows, lineups_named
from neurank.report.render import latex, query_views, text
from neurank.report.render.cells import ReportTable
from neurank.report.render.formats import FORMATS
from neurank.report.render.query_views import DEPTH, Selection, query_tables
from neurank.report.render.slice_tables import slice_frame, slice_table
from neurank.report.render.spreadsheet import csv_text
from neurank.report.render.standings import DIGITS, Layout
from neurank.report.slices import Slicing, slicings

QUERIES = 5
PASTED = ("text", "md", "latex")


class BaseReport(ABC):
    """Rows with their tests, which can be sliced, read query by query, and printed."""

    @property
    @abstractmethod
    def lineups(self) -> list[Lineup]:
        """The rows and queries of each data set."""

    @abstractmethod
    def _tables(self, layout: Layout | None = None) -> list[ReportTable]:
        """All its tables, or the one that the user laid out."""

    @abstractmethod
    def _whole(self, format: str, slices: Sequence[Slicing], lists: Sequence[Selection]) -> str:
        """The report as `json`, `csv` or `html`. Only the page shows slices and lists."""

    def _left_out(self) -> list[str]:
        return []

    def __repr__(self) -> str:
        return self.render().rstrip()

    def _repr_html_(self) -> str:
        from neurank.report.render.markup import template

        return template("notebook.html").render(tables=self._tables(), notes=self._left_out())

    def per_query(self) -> pl.DataFrame:
        """Each row's figures on each test query, averaged over seeds.

        Returns:
            `data`, `row`, `query`, a column per metric, and what is known of the query.
        """
        parts = (
            lineup.queries.select(
                pl.lit(lineup.name).alias("data"),
                pl.lit(row.name).alias("row"),
                "query",
                *(pl.Series(metric, row.queries[metric]) for metric in lineup.metrics),
                pl.exclude("query", "^column/.*$"),
            )
            for lineup in self.lineups
            for row in lineup.rows
        )
        return pl.concat(parts, how="diagonal_relaxed")

    def slices(self, *by: str) -> pl.DataFrame:
        """Each row's mean in each slice of the queries, with its test against the baseline.

        Holm's correction spans all the lines of one call.

        Args:
            by: `query_length`, `history_length`, `relevant`, `query_seen`, `document_seen`,
                `popularity`, a column or a context. `NAME=2,5` ends slices at 2 and at 5. It may
                also be a table's path, with a column `query_id`.

        Returns:
            A line for each data set, slice and row.
        """
        return slice_frame(slicings(self.lineups, by))

    def losses(
        self, row: str, other: str, queries: int | Sequence[str] = QUERIES, depth: int = DEPTH
    ) -> pl.DataFrame:
        """Two rows' rankings of the queries on which the first loses most to the second.

        Args:
            row: A row's name, or words that fit only it.
            other: The row to set beside it.
            queries: How many queries to show, or the ids of those to show.
            depth: How many documents of each list to show. The other relevant ones follow.

        Returns:
            A line for each query, row and document, with the query's `text` and the document's
            `rank`, `title` and `label`. `figure` is the row's mean over seeds. The list is that of
            the seed whose own `list_figure` is nearest to it.
        """
        selections = _selections(self.lineups, (row, other), queries, depth)
        return pl.concat(each.frame() for each in selections)

    def render(
        self,
        format: str = "text",
        *,
        data: Sequence[str] = (),
        table: str | None = None,
        columns: Sequence[str] = (),
        rows: Sequence[str] = (),
        names: Mapping[str, str] | None = None,
        caption: str | None = None,
        label: str | None = None,
        digits: int | None = None,
        raw_latex: bool = False,
        slices: Sequence[str] = (),
        losses: Sequence[str] = (),
        queries: int | Sequence[str] = QUERIES,
        depth: int = DEPTH,
    ) -> str:
        """The report as text. With any keyword argument, it is only the table that you ask for.

        Args:
            format: `text`, `md` or `latex`; without a layout also `json`, `csv` or `html`.
            data: The data sets to show, in order. By default all.
            table: `ablation`, `curve` or `transfer`, in place of the table of test means.
            columns: Any of the report's metrics, and `valid`, `change`, `p`, `seeds`, `trials`
                and `cpu`. `spread` adds the standard deviation over seeds to each metric.
            rows: The rows to show, in order, each by its name or by words that fit only it.
            names: New names for rows, which are found in the same way.
            caption: The table's caption, as plain text.
            label: Its LaTeX label.
            digits: The number of decimals. By default four.
            raw_latex: Whether `names` and `caption` are LaTeX, to be written as they are. All other
                text is still escaped.
            slices: What to slice the queries by, for a table each. See `slices`.
            losses: Two rows, to show side by side where the first loses most. See `losses`.
            queries: How many such queries to show, or the ids of those to show.
            depth: How many documents of each list to show.
        """
        if format not in FORMATS:
            raise unknown("format", format, FORMATS)
        own_latex: dict[str, str] = {}
        if raw_latex:
            if format != "latex" or not (names or caption):
                raise NeurankError("Raw LaTeX is for a LaTeX table with new names or a caption.")
            names = {row: _stand_in(name, own_latex) for row, name in (names or {}).items()}
            caption = caption and _stand_in(caption, own_latex)
        layout = None
        if data or table or columns or rows or names or caption or label or digits is not None:
            places = DIGITS if digits is None else digits
            layout = Layout(
                columns, rows, names or {}, caption, label, places, _listed(data), table
            )
            _check(layout, format)
        if table and (slices or losses):
            raise NeurankError(f"Ask for the {table} table apart from slices and losses.")
        lineups = lineups_named(self.lineups, _listed(data))
        sliced = slicings(lineups, _listed(slices))
        selections = _selections(lineups, losses, queries, depth) if losses else []
        if format not in PASTED:
            if format == "html" or not (sliced or selections):
                return self._whole(format, sliced, selections)
            return _records(format, sliced, selections)
        notes = self._left_out()
        if sliced or selections:
            layout = layout or Layout()
            check_rows(lineups, layout.rows)
            check_rows(self.lineups, layout.names)
            if layout.rows:
                sliced = [each for each in sliced if any(map(each.lineup.find, layout.rows))]
            shown = [slice_table(each, layout) for each in sliced]
            shown += [one for each in selections for one in query_tables(each, layout)]
            empty = (each for each in selections if not each.queries)
            notes += [f"{each.lineup.name}: {losses[0]} loses on no query." for each in empty]
        else:
            shown = self._tables(layout)
        rendered = _printed(format, shown, notes)
        for word, source in own_latex.items():
            rendered = rendered.replace(word, source)
        return rendered


def _selections(
    lineups: Sequence[Lineup], names: Sequence[str], queries: int | Sequence[str], depth: int
) -> list[Selection]:
    """The two rows' queries on each data set that has both rows."""
    if depth < 1 or (isinstance(queries, int) and queries < 1):
        raise NeurankError("The depth and the number of queries must be at least 1.")
    if isinstance(names, str) or len(names) != 2:
        raise NeurankError("Name two rows: the one that loses, and the one that it loses to.")
    check_rows(lineups, names)
    ids = [] if isinstance(queries, int) else _listed(queries)
    found = []
    for lineup in lineups:
        row, other = map(lineup.find, names)
        if row and row is other:
            raise NeurankError(f"Both names mean the row {row.name}. Name two rows.")
        if row and other and isinstance(queries, int):
            found.append(query_views.losses(lineup, row, other, queries, depth))
        elif row and other and (own := [q for q in ids if q in lineup.queries["query"]]):
            heading = f"{row.name} beside {other.name}"
            found.append(Selection(heading, lineup, (row, other), own, depth))
    if absent := [query for query in ids if all(query not in each.queries for each in found)]:
        raise NeurankError(f"These rows have no test query '{absent[0]}'.")
    if not found:
        raise NeurankError(f"No data set has both of the rows {' and '.join(names)}.")
    return found


def _check(layout: Layout, format: str) -> None:
    if format not in PASTED:
        raise NeurankError(f"A table of your own is text, md or latex, not {format}.")
    if layout.label and re.search(latex.UNSAFE_IN_LABEL, layout.label):
        raise NeurankError("A label holds only ASCII letters, digits and : . _ / + -")
    if not 1 <= layout.digits <= 10:
        raise NeurankError(f"digits must be from 1 to 10, not {layout.digits}.")


def _listed(given: Sequence[str]) -> list[str]:
    """One name, or several without repeats."""
    return [given] if isinstance(given, str) else list(dict.fromkeys(map(str, given)))


def _records(format: str, sliced: Sequence[Slicing], selections: Sequence[Selection]) -> str:
    if sliced and selections:
        raise NeurankError(f"As {format}, ask for slices or for losses, one at a time.")
    frame = slice_frame(sliced) if sliced else pl.concat(each.frame() for each in selections)
    lines = frame.to_dicts()
    return csv_text(lines) if format == "csv" else json.dumps(lines, indent=2) + "\n"


def _printed(format: str, tables: Sequence[ReportTable], notes: Sequence[str]) -> str:
    if format == "text":
        parts = [*map(text.aligned, tables), "\n".join(map(text.wrapped, notes))]
    elif format == "md":
        parts = [*map(text.markdown, tables), *map(text.escaped, notes)]
    else:
        comments = [latex.PREAMBLE, *map(latex.escaped, notes)]
        parts = ["\n".join(f"% {line}" for line in comments)]
        parts += map(latex.latex, latex.labelled(tables))
    return "\n\n".join(filter(None, parts)) + "\n"


def _stand_in(source: str, sources: dict[str, str]) -> str:
    """A word that escaping leaves alone and that no data holds. `sources` records its meaning."""
    word = uuid.uuid4().hex
    sources[word] = source
    return word
