"""The interface of a learned feature."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

import polars as pl

from neurank.data.ranking_set import RankingSet
from neurank.data.text.collection import CANDIDATES
from neurank.errors import UnsupportedError
from neurank.features.feature import Feature, NamedArrays

LEARNED = "learned"
"""The tag of every column that a learned feature gives."""


class LearnedFeature(Feature):
    """Turns the judgements of a fold's training queries into columns, and perhaps candidates.

    A subclass is a dataclass whose fields are its settings. It writes `fit` and `transform` as if
    they never met the same query. neurank sees to that: a training query's columns come from a copy
    that was fitted without the query's group. `neurank.testing.LearnedFeatureContract` tests the
    rest.

    Example:
        >>> class EverRelevant(LearnedFeature):
        ...     def fit(self, train):
        ...         self.relevant_ = train.judgements().filter(label=1)["document"].to_list()
        ...         return self
        ...
        ...     def transform(self, data):
        ...         return {"ever_relevant": data.documents.is_in(self.relevant_)}
        >>> train = RankingSet.from_rows([], [], ["q1", "q1"], ["a", "b"], [1, 0])
        >>> new = RankingSet.from_rows([], [], ["q2"], ["a"])
        >>> EverRelevant().fit(train).transform(new)["ever_relevant"].to_list()
        [True]
    """

    reads: ClassVar[type] = object
    """The kind of data that it is for: any, or `TextCollection` if it needs `data.collection`."""
    needs_document_ids: ClassVar[bool] = True
    """Whether it reads `data.documents`, whose ids must then name a document across queries."""

    def input_columns(self) -> Sequence[str]:
        """The columns that it reads. Its methods get a `RankingSet` with only these."""
        return ()

    def check(self, data: RankingSet) -> None:
        """Raise `UnsupportedError` with the rest of a sentence that starts with the name."""
        if lacking := [name for name in self.input_columns() if name not in data.columns]:
            raise UnsupportedError(f"needs the column {lacking[0]}, and this data has none")
        if self.needs_document_ids and not _has_lasting_ids(data):
            raise UnsupportedError(
                "needs ids that name a document across queries. Give data.document=COLUMN"
            )

    def check_new(self, data: RankingSet) -> None:
        """Raise a `NeurankError` if the fitted feature cannot score this data."""
        if self.needs_document_ids and _has_no_ids(data):
            raise UnsupportedError(
                "The model knows documents by their ids. Give data.document=COLUMN."
            )

    @abstractmethod
    def fit(self, train: RankingSet) -> Self:
        """Learn from judged queries. `train.judgements()` also has those of no candidate."""

    @abstractmethod
    def transform(self, data: RankingSet) -> NamedArrays:
        """For each column, one value per row of `data`, which has no labels. NaN is no value."""

    def propose(self, data: RankingSet) -> pl.DataFrame:
        """Further candidates for the queries of `data`, as `query` and `document`. By default none.

        They are used where neurank retrieves the candidates itself.
        """
        return CANDIDATES.to_frame()

    def unfitted_copy(self) -> Self:
        """A clone to fit. It may share what needs no labels, such as an encoder."""
        return self.clone()


def relevant_pairs(data: RankingSet) -> pl.DataFrame:
    """The `query`, `document` and `label` of each relevant judgement, of a candidate or not."""
    is_relevant = pl.col("label") >= data.scale.relevant_from
    return data.judgements().filter(is_relevant, pl.col("query").is_in(data.queries.implode()))


def _has_no_ids(data: RankingSet) -> bool:
    return data.id_columns.get("document", "") is None


def _has_lasting_ids(data: RankingSet) -> bool:
    """Whether a document has the same id in every query."""
    if _has_no_ids(data) or _number_each_list(data):
        return False
    # Where one id comes with several texts, the collection names the texts instead.
    return not data.collection or data.collection.candidates["document"].equals(data.documents)


def _number_each_list(data: RankingSet) -> bool:
    """Whether every query's ids run from 0 or 1 without a gap. They would tell a row's place."""
    numbers = data.documents.cast(pl.Int64, strict=False)
    if numbers.has_nulls():
        return False
    rows = pl.DataFrame({"query": data.query_index, "id": numbers})
    first, last = pl.col("id").min(), pl.col("id").max()
    lists = rows.group_by("query").agg(counts=(first <= 1) & (last - first + 1 == pl.len()))
    return lists["counts"].all()
