"""What other people's ratings say of a venue and of venues like it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from neurank.data.collection import Collection
from neurank.data.lookup import positions
from neurank.errors import UnsupportedError
from neurank.features._common.arrays import Floats, Ints
from neurank.features._common.histories import with_person
from neurank.features.embeddings.base import EmbeddingFeature, liking
from neurank.features.embeddings.encoders.cache import Vectors
from neurank.features.feature import PERSONAL, NamedArrays
from neurank.settings import Positive
from neurank.threads import one_blas_thread


@dataclass(kw_only=True, eq=False)
class Crowd(EmbeddingFeature):
    """A mixed model of all ratings but those of the request's person.

        rating = mean + the rater's offset + weights · the venue's vector + the venue's offset

    `emb_crowd_similar` is the third term, and `emb_crowd` the last two.

    It pools the histories and the reviews, with one rating per person and venue. Judgements of
    candidates are never among them, and nothing of the person's own counts, from any request or
    review. The equations are solved once and corrected for each person. No count of ratings is a
    column, because a holdout lowers the counts of the venues that it picks.

    A saved model keeps the weights and each venue's sums, and uses them on data with fewer than
    half as many ratings as it was fitted on, such as one new request. Larger data gets its own fit.

    Args:
        l2: The ridge penalty on the weights.
        venue_prior: The number of votes at which a venue's own count as much as what its vector
            predicts.
        rater_prior: The number of ratings at which a rater's offset is half of their mean's
            distance from the overall mean.
        experience: The number of ratings at which each of a rater's counts half a vote.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(Crowd().fit(venues).transform(venues))
        ['emb_crowd', 'emb_crowd_similar']
    """

    l2: Positive = 3.0
    venue_prior: Positive = 3.0
    rater_prior: Positive = 5.0
    experience: Positive = 2.0

    column_tags = (PERSONAL,)  # Each person's own ratings are left out.

    def check(self, collection: Collection) -> None:
        if not (collection.has("histories") or collection.has("review ratings")):
            raise UnsupportedError("needs people's ratings, and this collection has none")
        super().check(collection)

    def fit(self, collection: Collection) -> Self:
        """Keep what everyone says, for data with too few ratings of its own."""
        super().fit(collection)
        ratings = _ratings(collection)
        self.ratings_ = len(ratings)
        if len(ratings):
            with one_blas_thread():
                model = self._model(collection, ratings)
            centre, rated = np.array([1, -model.likings.mean()]), model.counts > 0
            self.weights_ = model.weights @ centre
            self.venues_ = collection.venues["venue"].filter(rated).to_list()
            self.said_, self.heard_ = model.sums[rated] @ centre, model.counts[rated]
        return self

    def transform(self, collection: Collection) -> NamedArrays:
        ratings = _ratings(collection)
        offered = positions(collection.candidates["venue"], collection.venues["venue"])
        vectors = self.encoder.venues(collection)
        with one_blas_thread():
            if 2 * len(ratings) < self.ratings_:
                scores = self._remembered(collection.candidates["venue"], vectors[offered])
            else:
                scores = self._from_others(collection, ratings, offered)
        scores[:, np.isnan(vectors[offered, 0])] = np.nan
        return {"emb_crowd": scores[0], "emb_crowd_similar": scores[1]}

    def _model(self, collection: Collection, ratings: pl.DataFrame) -> "_MixedModel":
        vectors = np.nan_to_num(self.encoder.venues(collection)).astype(float)
        return _MixedModel(self, vectors, ratings, collection.venues["venue"])

    def _from_others(self, collection: Collection, ratings: pl.DataFrame, offered: Ints) -> Floats:
        raters = ratings.select("person").with_row_index().drop_nulls()
        rows_of = dict(raters.group_by("person").agg("index").rows())
        asked = with_person(collection.candidates.with_row_index(), collection)
        model, scores = self._model(collection, ratings), np.full((2, len(offered)), np.nan)
        for person, rows in asked.sort("index").group_by("person").agg("index").rows():
            own = np.array(rows_of.get(person, []), np.int64)
            if len(own) < len(ratings):
                scores[:, rows] = model.without(own, offered[rows])
        return scores

    def _remembered(self, venues: pl.Series, vectors: Vectors) -> Floats:
        known, similar = positions(venues, pl.Series(self.venues_)), vectors @ self.weights_
        totals, counts = (np.append(sums, 0)[known] for sums in (self.said_, self.heard_))
        shrunk = (totals + self.venue_prior * similar) / (counts + self.venue_prior)
        return np.array([shrunk, similar])


def _ratings(collection: Collection) -> pl.DataFrame:
    """`venue`, `person` and `liking` from reviews and histories, a person's latest of a venue."""
    histories = with_person(collection.history, collection)
    parts = [
        table.select("venue", "person", "date", liking=liking(table, scale))
        for table, scale in (
            (collection.reviews.drop_nulls("rating"), collection.review_scale),
            (histories.drop_nulls("rating"), collection.scale),
        )
    ]
    return (
        pl.concat(parts)
        .filter(pl.col("venue").is_in(collection.venues["venue"].implode()))
        .sort("venue", "person", "date", "liking")
        .filter(pl.struct("venue", "person").is_last_distinct() | pl.col("person").is_null())
    )


class _MixedModel:
    """The normal equations over everyone, from which one person is taken out exactly.

    A rating less its rater's offset and the overall mean is linear in that mean. Its two `terms`
    are summed apart, as the mean too must be that of the other people.
    """

    def __init__(self, settings: Crowd, vectors: Floats, ratings: pl.DataFrame, ids: pl.Series):
        self.prior, self.vectors = settings.venue_prior, vectors
        self.venues, self.likings = positions(ratings["venue"], ids), ratings["liking"].to_numpy()
        self.total = self.likings.sum()
        # An anonymous rating is its author's only one.
        rater = pl.col("person").rank("dense").fill_null(pl.len() + 1 + pl.row_index())
        raters = ratings.select(rater).to_series().to_numpy()
        given, summed = np.bincount(raters)[raters], np.bincount(raters, self.likings)[raters]
        room = given + settings.rater_prior
        self.votes = given / (given + settings.experience)
        self.terms = self.votes[:, None] * np.c_[self.likings - summed / room, 1 - given / room]
        self.counts = np.bincount(self.venues, self.votes, len(ids)).astype(float)
        self.sums = np.column_stack([np.bincount(self.venues, t, len(ids)) for t in self.terms.T])
        scales = self._scale(self.counts)
        gram = (vectors.T * (scales * self.counts)) @ vectors
        self.solved = np.linalg.solve(gram + settings.l2 * np.eye(len(gram)), vectors.T).T.copy()
        self.weights = self.solved.T @ (scales[:, None] * self.sums)

    def without(self, own: Ints, venues: Ints) -> tuple[Floats, Floats]:
        """Both scores of `venues`, as if the ratings numbered `own` had never been given."""
        mean = (self.total - self.likings[own].sum()) / (len(self.likings) - len(own))
        centre, rated = np.array([1, -mean]), self.venues[own]
        counts, votes = self.counts[rated], self.votes[own]
        sums, terms = self.sums[rated] @ centre, self.terms[own] @ centre
        before, after = self._scale(counts), self._scale(counts - votes)
        vectors, solved = self.vectors[rated], self.solved[rated]
        weights = self.weights @ centre - solved.T @ (before * sums - after * (sums - terms))
        # Woodbury's identity, for the venues whose weight in the Gram matrix falls by `lost`.
        lost = before * counts - after * (counts - votes)
        inner = np.eye(len(own)) - (lost[:, None] * vectors) @ solved.T
        weights += solved.T @ np.linalg.solve(inner, lost * (vectors @ weights))
        similar, mine = self.vectors[venues] @ weights, venues[:, None] == rated
        others_total = self.sums[venues] @ centre - mine @ terms
        others_count = self.counts[venues] - mine @ votes
        return (others_total + self.prior * similar) / (others_count + self.prior), similar

    def _scale(self, counts: Floats) -> Floats:
        """What one of a venue's votes tells the weights, given that they share its offset."""
        return self.prior / (counts + self.prior)
