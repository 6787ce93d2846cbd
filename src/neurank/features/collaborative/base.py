"""What the collaborative features share: the ratings that they learn from, and folding in."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.collection import Collection
from neurank.data.lookup import positions
from neurank.features._common.arrays import Floats, Ints, ratio
from neurank.features._common.derived import per_collection
from neurank.features.collaborative.matrix import (
    RatingMatrix,
    histories,
    public_ratings,
    today,
    updated,
)
from neurank.features.feature import PERSONAL, Feature, NamedArrays
from neurank.threads import one_blas_thread

UNDATED = "the ratings have no dates"
BATCH_CELLS = 1 << 20
"""Requests are scored in batches, whose tables by venue or by person have about this many cells."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Some requests' `histories`, and the `rows` and `columns` of their candidates."""

    histories: RatingMatrix
    rows: Ints
    columns: Ints
    now: float | None
    """The day of the requests, if they have one."""

    def standardised(self, scores: NDArray[np.floating]) -> Floats:
        """The candidates' standard scores among all venues that their person has not rated.

        This takes out the scale of a person's scores, which depends on the length of their history
        and on whether the model was fitted on it. The other candidates play no part.
        """
        own, scores = (self.histories.rows, self.histories.columns), scores.astype(np.float64)
        asked, count = scores[self.rows, self.columns], scores.shape[1] - self.histories.sizes
        scores[own] = 0
        mean = ratio(scores.sum(axis=1), count)
        square = ratio(np.einsum("ij,ij->i", scores, scores), count)
        spread = np.sqrt(np.where(square > mean**2 * (1 + 1e-9), square - mean**2, 0))
        return np.arcsinh(ratio(asked - mean[self.rows], spread[self.rows]))


Scorer = Callable[[Batch], tuple[Floats, ...]]
"""Gives each of a feature's columns, with a value for each candidate of the batch."""


class CollaborativeFeature(Feature):
    """Learns from everybody's ratings, and scores a request from its own history alone.

    So people are treated alike, whether or not they were among those ratings. The saved state is
    the ratings, which are far smaller than most models, and the model is learned on first use.
    A feature that was fitted under the `time` holdout or a given split learns anew from the ratings
    that each later collection may see.
    """

    column_tags = (PERSONAL,)
    names: ClassVar[tuple[str, ...]]
    """The columns that its `Scorer` gives."""

    @abstractmethod
    def learn(self, ratings: RatingMatrix) -> Scorer:
        """Fit the model."""

    def impossible(self, ratings: RatingMatrix) -> dict[str, str]:
        """The columns that these ratings cannot give, each with the reason."""
        return {}

    def fit(self, collection: Collection) -> Self:
        ratings, asked = public_ratings(collection), collection.candidates["venue"]
        rated = asked.is_in(pl.Series(ratings.venues, dtype=pl.String).implode())
        self.omitted_ = self.impossible(ratings)
        if not len(ratings) or (len(asked) and not rated.any()):
            self.omitted_ = dict.fromkeys(self.names, "nobody else rated a candidate")
        self.ratings_ = ratings.arrays() if len(self.omitted_) < len(self.names) else {}
        self.follows_time_ = collection.role is not None
        return self

    def omissions(self) -> dict[str, str]:
        return self.omitted_

    def transform(self, collection: Collection) -> NamedArrays:
        if not self.ratings_:
            return {}
        ratings, candidates = RatingMatrix(**self.ratings_), collection.candidates
        if self.follows_time_:
            ratings = updated(collection, ratings)
        asking, known, rows, columns = _asked(collection, ratings)
        values = np.full((len(self.names), len(candidates)), np.nan, np.float32)
        step = max(1, BATCH_CELLS // max(len(ratings.venues), len(ratings), 1))
        now = today(collection)
        with one_blas_thread():
            for start in np.unique(rows // step) * step:
                own = slice(*np.searchsorted(rows, [start, start + step]))
                some = asking[start : start + step]
                batch = Batch(some, rows[own] - start, columns[own], now)
                values[:, known[own]] = self._scorer(ratings)(batch)
        return {n: v for n, v in zip(self.names, values, strict=True) if n not in self.omitted_}

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or copy leaves out the learned model."""
        return {k: v for k, v in super().__getstate__().items() if k != "_learned"}

    def _scorer(self, ratings: RatingMatrix) -> Scorer:
        key = ratings, repr(self.get_params())
        if vars(self).get("_learned", [None])[0] != key:
            self._learned = key, self.learn(ratings)
        return self._learned[1]


@per_collection
def _asked(collection: Collection, ratings: RatingMatrix) -> tuple[RatingMatrix, Ints, Ints, Ints]:
    """The histories, and the candidates that can be scored, with their rows and columns."""
    venues, candidates = pl.Series(ratings.venues, dtype=pl.String), collection.candidates
    asking = histories(collection, venues)
    rows = positions(candidates["query"], collection.requests["query"])
    columns = positions(candidates["venue"], venues)
    known = np.flatnonzero((rows >= 0) & (columns >= 0))
    known = known[asking.sizes[rows[known]] > 0]
    return asking, known, rows[known], columns[known]
