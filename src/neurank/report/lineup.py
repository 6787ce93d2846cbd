"""Rows on the same queries, with what is known of those queries and their documents.

Slices and the views of single queries start from here, for jobs and for run files alike.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from neurank.errors import unknown
from neurank.evaluation.kernels import Ints
from neurank.report.boards import Board
from neurank.report.rows import Row
from neurank.results.selection import grouped
from neurank.results.store import StoredJob

QUERY_TEXT = "context/query_text"
SEEN = ("query_seen", "document_seen")
"""What depends on the folds, and so is averaged over the seeds' splits."""
NO_TITLES = pl.Schema({"document": pl.String, "title": pl.String})


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Lineup:
    name: str
    convention: str
    metrics: Sequence[str]
    rows: Sequence[Row]
    on_request: Collection[Row] = ()
    """Those of the rows that a table shows only if they are named."""
    find: Callable[[str], Row | None]
    """Gives the row that a user's words name."""
    baseline: Row | None
    test: str
    tested_by: str
    """Such as `paired t-test over queries`."""
    queries: pl.DataFrame
    """In the rows' order: `query`, `group`, a `text` to read, and what they can be sliced by."""
    judgements: pl.DataFrame | None
    relevant_from: float
    titles: pl.DataFrame = field(default_factory=NO_TITLES.to_frame)
    """`document` and `title`, and `query` if a document's id means another text in each."""
    lacking: str
    """Why the queries may lack something to slice by."""
    notes: Sequence[str] = ()

    @property
    def metric(self) -> str:
        return self.metrics[0]

    @cached_property
    def groups(self) -> Ints:
        return self.queries["group"].rank("dense").to_numpy().astype(np.int64)


def lineups_named(lineups: Sequence[Lineup], names: Sequence[str]) -> list[Lineup]:
    """The lineups of these data sets, in this order. Without names, all of them."""
    known = {lineup.name.removesuffix(" (simulated)"): lineup for lineup in lineups}
    for name in names:
        if name not in known:
            raise unknown("data set", name, known)
    return [known[name] for name in names] or list(lineups)


def check_rows(lineups: Sequence[Lineup], names: Iterable[str]) -> None:
    """Raise if a name means no row on any data set."""
    for name in names:
        if not any(lineup.find(name) for lineup in lineups):
            known = (row.name for lineup in lineups for row in lineup.rows)
            raise unknown("row", name, dict.fromkeys(known))


def with_relevant_counts(
    queries: pl.DataFrame, judgements: pl.DataFrame, relevant_from: float
) -> pl.DataFrame:
    """The queries with their number of `relevant` documents, ranked or not."""
    counts = judgements.group_by("query").agg(relevant=(pl.col("label") >= relevant_from).sum())
    return queries.join(counts, "query", "left", maintain_order="left")


def with_lengths(queries: pl.DataFrame) -> pl.DataFrame:
    """The queries with the number of words in their `text`."""
    return queries.with_columns(query_length=pl.col("text").str.count_matches(r"\S+"))


def described_queries(board: Board) -> pl.DataFrame:
    """A board's queries with all that its jobs stored about them."""
    queries = board.queries.drop("person")
    if QUERY_TEXT in queries:
        queries = with_lengths(queries.rename({QUERY_TEXT: "text"}))
    stored = _distinct(board, lambda job: (job.summary.split, tuple(job.summary.columns)))
    tables = [job.slices for job in stored if job.slices is not None]
    for table in tables:
        new = [name for name in table.columns if name not in (*queries.columns, *SEEN)]
        queries = queries.join(table.select("query", *new), "query", "left", maintain_order="left")
    by_split = [job.slices for job in _distinct(board, lambda job: job.summary.split)]
    seen = [t.select("query", f"^({'|'.join(SEEN)})$") for t in by_split if t is not None]
    # In other data than that which trained, an equal id need not mean the same thing.
    if seen and not board.summary.test_data:
        shares = pl.concat(seen, how="diagonal").group_by("query").mean()
        queries = queries.join(shares, "query", "left", maintain_order="left")
    if "history" in queries:
        rated = pl.format("rated {}, lately {}", "history_length", "history")
        return queries.with_columns(text=rated).drop("history")
    return queries if "text" in queries else queries.with_columns(text=pl.lit(None, pl.String))


def document_titles(board: Board) -> pl.DataFrame:
    """The titles that any of a board's jobs stored, with an item's categories."""
    stored = [job.documents for job in _distinct(board, lambda job: job.summary.candidates)]
    if not (titled := [table for table in stored if table is not None and "title" in table]):
        return NO_TITLES.to_frame()
    documents = pl.concat(titled, how="diagonal")
    if "categories" in documents:
        categories = pl.format("[{}]", pl.col("categories").list.head(3).list.join(", "))
        name = pl.coalesce("title", "document")
        title = pl.concat_str(name, categories, separator=" ", ignore_nulls=True)
        documents = documents.with_columns(title=title)
    keys = [name for name in ("query", "document") if name in documents]
    return documents.select(*keys, "title").unique(keys, keep="first")


def _distinct(board: Board, key: Callable[[StoredJob], Hashable]) -> list[StoredJob]:
    return [alike[0] for alike in grouped(board.cohort.competitors, key).values()]
