"""What the collaborative features share: learning from ratings, folding in, and retrieving."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

from neurank.cost import remembered
from neurank.data.collection import Collection
from neurank.data.lookup import positions
from neurank.features._common.arrays import Floats, Ints, ratio
from neurank.features._common.derived import per_collection, rating_work
from neurank.features.collaborative.kernels import (
    Table,
    dense_products,
    moments_outside,
    sparse_products,
)
from neurank.features.collaborative.matrix import (
    RatingMatrix,
    histories,
    public_ratings,
    today,
    updated,
)
from neurank.features.collaborative.search import Search, batch_size
from neurank.features.feature import PERSONAL, Feature, NamedArrays
from neurank.threads import one_blas_thread

UNDATED = "the ratings have no dates"
UNORDERED = "the ratings have no dates and no order"

Learned = dict[str, Any]
"""What a feature keeps of the ratings: arrays, bytes and plain values."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Some requests' `histories`, and the `rows` and `columns` of their candidates."""

    histories: RatingMatrix
    rows: Ints
    columns: Ints
    now: float | None
    """The day of the requests, if they have one."""

    def summed(self, histories: csr_matrix, weights: csr_matrix) -> Floats:
        """The candidates' values in `histories @ weights`."""
        left, right = ((one.data, one.indices, one.indptr) for one in (histories, weights))
        return sparse_products(left, right, self.rows, self.columns, weights.shape[1])

    def products(self, people: Table, venues: Table) -> Floats:
        """The candidates' values in `people @ venues.T`."""
        return dense_products(people, venues, self.rows, self.columns)

    def standardised(self, scores: Table) -> Floats:
        """The candidates' standard scores among all venues that their person has not rated.

        This takes out the scale of a person's scores, which depends on the length of their history
        and on whether the model was fitted on it. The other candidates play no part.
        """
        own, scores = self.histories, np.ascontiguousarray(scores, np.float32)
        count = scores.shape[1] - own.sizes
        mean, square = ratio(moments_outside(scores, own.offsets, own.columns), count)
        spread = np.sqrt(np.where(square > mean**2 * (1 + 1e-9), square - mean**2, 0))
        excess = scores[self.rows, self.columns] - mean[self.rows]
        return np.arcsinh(ratio(excess, spread[self.rows]))


Scorer = Callable[[Batch], Iterable[Floats]]
"""Gives each of a feature's columns, with a value for each candidate of the batch."""
CatalogueScorer = Callable[[RatingMatrix], Iterable[Table]]
"""For some histories, gives tables with a row for each and a column for each of their `venues`."""


class _Model(NamedTuple):
    venues: tuple[str, ...]
    learned: Learned


class CollaborativeFeature(Feature):
    """Learns from everybody's ratings, and scores a request from its own history alone.

    So people are treated alike, whether or not they were among those ratings. The saved state is
    what `learn` gives. In a split in time that is the model of the last period, and an earlier
    period gets a model of its own past.
    """

    column_tags = (PERSONAL,)
    names: ClassVar[tuple[str, ...]]
    """The columns that its `Scorer` gives."""

    @abstractmethod
    def learn(self, ratings: RatingMatrix) -> Learned:
        """Fit the model."""

    @abstractmethod
    def scorer(self, learned: Learned) -> Scorer:
        """What scores a batch with that model."""

    def impossible(self, ratings: RatingMatrix) -> dict[str, str]:
        """The columns that these ratings cannot give, each with the reason."""
        return {}

    def fit(self, collection: Collection) -> Self:
        ratings, asked = public_ratings(collection), collection.candidates["venue"]
        rated = asked.is_in(pl.Series(ratings.venues, dtype=pl.String).implode())
        self.omitted_ = self.impossible(ratings)
        if not len(ratings) or (len(asked) and not rated.any()):
            self.omitted_ = dict.fromkeys(self.names, "nobody else rated a candidate")
        self.venues_, self.learned_ = ratings.venues, {}
        if self.gives_columns:
            self.learned_ = self._model_of(ratings).learned
        self.day_ = today(collection)
        self.earlier_: list[str] = []
        return self

    def fit_in_turn(self, collections: Sequence[Collection]) -> Self:
        *earlier, last = collections
        self.fit(last)
        others = (one for one in earlier if not one.reviews.equals(last.reviews))
        self.earlier_ = [public_ratings(one).digest for one in others]
        return self

    @property
    def gives_columns(self) -> bool:
        """Whether the ratings of `fit` allowed any."""
        return not self.omitted_.keys() >= {*self.names}

    def omissions(self) -> dict[str, str]:
        return self.omitted_

    def transform(self, collection: Collection) -> NamedArrays:
        values = np.full((len(self.names), len(collection.candidates)), np.nan, np.float32)
        if self.gives_columns and len(collection.candidates):
            model, now = self._model_for(collection), today(collection)
            asking, known, rows, columns = _asked(collection, model.venues)
            width = max(len(model.venues), len(model.learned.get("people", ())))
            score, step = self.scorer(model.learned), batch_size(width)
            with one_blas_thread():
                for start in np.unique(rows // step) * step:
                    own = slice(*np.searchsorted(rows, [start, start + step]))
                    some = asking[start : start + step]
                    batch = Batch(some, rows[own] - start, columns[own], now)
                    values[:, known[own]] = list(score(batch))
        return {n: v for n, v in zip(self.names, values, strict=True) if n not in self.omitted_}

    def set_state(self, state: dict[str, Any]) -> None:
        """A model of format 2 holds the ratings, from which it is learned again."""
        super().set_state(state)
        if state.get("ratings_"):
            ratings = RatingMatrix.of_arrays(state["ratings_"])
            self.venues_, self.learned_ = ratings.venues, self._model_of(ratings).learned
            self.day_, self.earlier_ = None, []

    def _model_for(self, collection: Collection) -> _Model:
        """The fitted model, unless it knows ratings that this collection may not see."""
        now = today(collection)
        is_before = now is not None and self.day_ is not None and now < self.day_
        if vars(self).get("follows_time_"):  # In format 2, later ratings joined the stored ones.
            ratings = updated(collection, RatingMatrix.of_arrays(vars(self)["ratings_"]))
        elif is_before or (self.earlier_ and public_ratings(collection).digest in self.earlier_):
            ratings = public_ratings(collection)
        else:
            return _Model(tuple(self.venues_.tolist()), self.learned_)
        key = type(self), repr(self.get_params()), ratings.digest
        label = type(self).__name__
        return remembered(rating_work(collection), key, label, lambda: self._model_of(ratings))

    def _model_of(self, ratings: RatingMatrix) -> _Model:
        with one_blas_thread():
            return _Model(tuple(ratings.venues.tolist()), self.learn(ratings))


class MemoryBased(CollaborativeFeature):
    """Scores from the ratings themselves, so a saved model holds them, with the people's ids."""

    def learn(self, ratings: RatingMatrix) -> Learned:
        return ratings.arrays()

    def scorer(self, learned: Learned) -> Scorer:
        return self.scorer_of(RatingMatrix.of_arrays(learned))

    @abstractmethod
    def scorer_of(self, ratings: RatingMatrix) -> Scorer:
        """What scores a batch with these ratings."""


class Retriever(CollaborativeFeature):
    """A collaborative feature that can score the whole catalogue, and so proposes candidates.

    A subclass writes `learn` and `catalogue_scorer`. By default its columns are the standard scores
    of the same tables.
    """

    rankings: ClassVar[tuple[str, ...]] = ()
    """The columns whose tables `catalogue_scorer` gives. Empty means all of `names`."""
    baselines: ClassVar[Mapping[str, str]] = {}
    """The baselines that it adds to a report, each with the one of `rankings` that it ranks by."""

    @abstractmethod
    def catalogue_scorer(self, learned: Learned) -> CatalogueScorer:
        """What scores all venues with that model. The scores of a history's own are ignored."""

    def scorer(self, learned: Learned) -> Scorer:
        tables = self.catalogue_scorer(learned)
        return lambda batch: map(batch.standardised, tables(batch.histories))

    def propose(self, search: Search) -> pl.DataFrame:
        """Each `ranking`'s best for each request, as `query` and `document`. See `Search.best`."""
        model = self._model_for(search.collection)
        tables = self.catalogue_scorer(model.learned)
        return search.best(model.venues, self.rankings or self.names, tables)


@per_collection
def _asked(
    collection: Collection, venues: tuple[str, ...]
) -> tuple[RatingMatrix, Ints, Ints, Ints]:
    """The histories, and the candidates that can be scored, with their rows and columns."""
    asking, candidates = histories(collection, venues), collection.candidates
    rows = positions(candidates["query"], collection.requests["query"])
    columns = positions(candidates["venue"], pl.Series(venues, dtype=pl.String))
    known = np.flatnonzero((rows >= 0) & (columns >= 0))
    known = known[asking.sizes[rows[known]] > 0]
    return asking, known, rows[known], columns[known]
