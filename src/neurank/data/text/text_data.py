"""What a reader of text returns: a collection, and the labels that features never see."""

import logging
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.columns import ColumnInfo
from neurank.data.lookup import positions
from neurank.data.missing_queries import NO_CANDIDATE, with_stand_ins
from neurank.data.ranking_set import LabelScale, RankingSet, shuffle_keys
from neurank.data.text.collection import TextCollection

PAIR = ["query", "document"]

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Qrels:
    """Judgements that were made without regard to the candidates."""

    judgements: pl.DataFrame
    """`query`, `document` and `label`."""
    scale: LabelScale
    splits: pl.DataFrame | None = None
    """Each `query` and its `role`."""


@dataclass(frozen=True, eq=False)
class Attributes:
    """The documents' fields that are no text, such as a year, as columns."""

    documents: pl.Series
    matrix: NDArray[np.float32]
    info: dict[str, ColumnInfo]

    def added_to(self, rows: RankingSet) -> RankingSet:
        """`rows` with these columns, except those that it already has."""
        new = [name not in rows.columns for name in self.info]
        padded = np.pad(self.matrix[:, new], ((0, 1), (0, 0)), constant_values=np.nan)
        info = {name: about for name, about in self.info.items() if name not in rows.columns}
        return rows.with_columns(padded[positions(rows.documents, self.documents)], info)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TextData:
    """Text data. A `FeatureSet` turns it into a `RankingSet`, as it does `VenueData`."""

    common: TextCollection
    rows: RankingSet | None = None
    """The candidates in the collection's order, with their labels and the columns that they came
    with. None while they are still to be retrieved."""
    qrels: Qrels | None = None
    attributes: Attributes | None = None
    depth: int | None = None
    """How many documents each first stage gives per query, if the user said so."""
    without_own: bool = False
    """Whether a document with a query's id is no candidate for that query."""

    def __repr__(self) -> str:
        return f"TextData({self.common})"

    @property
    def collections(self) -> list[TextCollection]:
        return [self.common]

    def by_default_at(self, depth: int | None) -> Self:
        """The data at this depth, unless it has its own. A table keeps all its candidates."""
        if self.depth or not depth:
            return self
        data, run = replace(self, depth=depth), self.common.candidates
        if "score" not in run:
            return data
        return data.with_candidates(top_of(run, depth), "first_stage")

    def with_candidates(self, candidates: pl.DataFrame, column: str | None = None) -> Self:
        """The data with these candidates, labelled by the qrels. No judged document is added.

        Args:
            candidates: `query`, `document` and perhaps `score`.
            column: The name under which the score is a column of the matrix, if it is to be one.
        """
        texts = self.common.texts
        columns = [column] if column else []
        scores = candidates["score"].to_numpy() if column else np.empty(0)
        labels = None
        if self.qrels:
            judged = candidates.join(self.qrels.judgements, PAIR, "left", maintain_order="left")
            labels = judged["label"].to_numpy()
        queries, documents = candidates[PAIR]
        rows = RankingSet.from_rows(scores, columns, queries, documents, labels)
        collection = TextCollection(texts, candidates[rows.positions])
        bare = texts.queries.join(candidates, on="query", how="anti")["query"]
        if len(bare):
            log.info("Nothing was retrieved for %s queries.", f"{len(bare):,}")
        rows = with_stand_ins(rows, bare)
        rows = _judged(rows, self.qrels) if self.qrels else rows
        rows = self.attributes.added_to(rows) if self.attributes else rows
        return replace(self, common=collection).with_rows(rows)

    def with_rows(self, rows: RankingSet) -> Self:
        """The data with `rows`, which are its candidates and perhaps stand-ins for more queries."""
        stand_ins = rows.ids().join(self.common.candidates, on="query", how="anti")
        if stand_ins.is_empty():
            return replace(self, rows=rows)
        padded = self.common.with_blanks(stand_ins["query"], NO_CANDIDATE)
        in_order = padded.candidates.sort("query", maintain_order=True)
        collection = replace(padded, candidates=in_order)
        return replace(self, common=collection, rows=rows)


def top_of(run: pl.DataFrame, depth: int | None) -> pl.DataFrame:
    """Each query's best candidates, in order. A tie at the cut goes by a hash of the ids."""
    keys = pl.Series(shuffle_keys(*run[PAIR]))
    run = run.sort("query", pl.col("^score$"), keys, descending=True)
    return run.filter(pl.int_range(pl.len()).over("query") < depth) if depth else run


def _judged(rows: RankingSet, qrels: Qrels) -> RankingSet:
    asked = qrels.judgements.filter(pl.col("query").is_in(rows.queries.implode()))
    unranked = asked.join(rows.ids(), on=PAIR, how="anti", maintain_order="left")
    relevant = pl.col("label") >= qrels.scale.relevant_from
    missed = unranked.filter(relevant).group_by("query").len("missed")
    totals = asked.filter(relevant).group_by("query").len().join(missed, on="query", how="left")
    log.info(
        "%.0f candidates per query; their mean recall is %.3f. Relevant documents that were not "
        "retrieved count in the ideal ranking.",
        len(rows.labels) / len(rows),
        totals.select((1 - pl.col("missed").fill_null(0) / pl.col("len")).mean()).item() or 0,
    )
    roles = None
    if qrels.splits is not None:
        roles = rows.queries.replace_strict(*qrels.splits).cast(pl.Int8).to_numpy()[:, None]
    return replace(rows, scale=qrels.scale, unranked=unranked, roles=roles, pooled=True)
