"""GeoSoCa: geographical, social and categorical correlations (Zhang and Chow, SIGIR 2015)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from neurank.compiled import compiled
from neurank.data.collection import Collection, RatingScale
from neurank.data.lookup import positions
from neurank.errors import UnsupportedError
from neurank.features._common.arrays import Floats, Grouping, mean_by, pick, run_slices
from neurank.features._common.derived import per_collection
from neurank.features._common.histories import pooled_histories
from neurank.features._common.sources import merged_categories
from neurank.features.feature import Feature, NamedArrays
from neurank.features.ratings import rated_reviews
from neurank.settings import Amount

MIN_BANDWIDTH = 0.001
"""In degrees, about 100 m: the places of a person who keeps to one spot have no spread."""
MIN_DENSITY = 1e-25
"""A lower density, many bandwidths from every place, counts as 0, so 32-bit floats suffice."""
INPUTS = {
    "geo": "coordinates of the rated items",
    "social": "friends and their ratings",
    "category": "categories and other people's ratings of the candidates",
}


@dataclass(kw_only=True, eq=False)
class GeoSoCa(Feature):
    """The product of a geographical, a social and a categorical factor, and each factor.

        geosoca = density(v) * F(friends' ratings of v) * F(category bias * popularity of v)
        F(x) = 1 - (1 + x) ** (1 - beta)

    This is Zhang and Chow's score (SIGIR 2015). We compared the formulas with public
    implementations, not with the paper's text. Ratings count from 1, whatever the scale.

    `geosoca_geo` is a normal kernel density over the person's places, weighted by rating. The
    bandwidth on each axis is 1.06 n^(-1/5) standard deviations, and at least 0.001°. Each place's
    kernel is then widened by (g / f)^sensitivity, where f is the density there and g the geometric
    mean of those. In `geosoca_social`, x is the sum of the friends' ratings of v. In
    `geosoca_category`, it is the sum of the person's ratings in v's categories, times the sum of
    everyone's ratings of v. Everyone's ratings are the reviews, or else the fitted histories. Each
    beta is 1 + 1 / mean(ln(1 + x)), over the fitted candidates with x above 0.

    A factor that the data or the person lacks is left out. The product is 0 for every venue that no
    friend rated, so it has many ties. It predicts visits, not ratings: a disliked place also
    attracts. A density below 1e-25 counts as 0.

    Args:
        sensitivity: How far a place's bandwidth follows the density around it; 0 is a fixed
            bandwidth.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(GeoSoCa().fit(venues).transform(venues))[:2]
        ['geosoca', 'geosoca_geo']
    """

    sensitivity: Amount = 0.5

    needs = ("histories",)

    def check(self, collection: Collection) -> None:
        super().check(collection)
        if not any(collection.has(need) for need in ("coordinates", "friends", "categories")):
            raise UnsupportedError(
                "needs coordinates, friends or categories, and this collection has none"
            )

    def fit(self, collection: Collection) -> Self:
        if not collection.has("histories"):
            raise UnsupportedError(
                "GeoSoCa is fitted on histories, and the city holdout leaves none that is not "
                "some request's answer. Use data.holdout.kind=last or random."
            )
        self.totals_: dict[str, Any] = {}
        if not collection.has("review ratings"):
            history = pooled_histories(collection)
            venues, groups = Grouping.of(history["venue"])
            totals = np.bincount(groups, _weights(history, collection.scale))
            self.totals_ = {"venues": venues.to_list(), "totals": totals}
        self.exponents_ = {
            name: float(1 + 1 / np.log1p(values[values > 0]).mean())
            for name, values in self._strengths(collection).items()
            if (values > 0).any()
        }
        located = len(_located(collection, collection.history)) > 0
        self.factors_ = ["geo"] * located + list(self.exponents_)
        if not self.factors_:
            raise UnsupportedError(
                "GeoSoCa needs coordinates, or other people's ratings of the candidates with "
                "friends or categories, and this collection has none. Use features=full."
            )
        return self

    def omissions(self) -> dict[str, str]:
        return {
            f"geosoca_{name}": f"this factor needs {need}"
            for name, need in INPUTS.items()
            if name not in self.factors_
        }

    def transform(self, collection: Collection) -> NamedArrays:
        strengths = self._strengths(collection)
        factors = {
            name: self._geographical(collection)
            if name == "geo"
            else 1 - (1 + strengths[name]) ** (1 - self.exponents_[name])
            for name in self.factors_
        }
        # A factor that none of a request's candidates has is left out of that request's product.
        requests = Grouping.of(collection.candidates["query"]).groups
        absent = np.array([np.isnan(mean_by(requests, f))[requests] for f in factors.values()])
        product = np.where(absent, 1, list(factors.values())).prod(axis=0)
        return {
            "geosoca": np.where(absent.all(axis=0), np.nan, product),
            **{f"geosoca_{name}": values for name, values in factors.items()},
        }

    def _strengths(self, collection: Collection) -> dict[str, Floats]:
        """The quantities that are taken to follow power laws."""
        venues = collection.candidates["venue"]
        reviews, by_venue = rated_reviews(collection)
        if self.totals_:
            rated = pl.Series(self.totals_["venues"], dtype=pl.String)
            popularity = np.nan_to_num(pick(self.totals_["totals"], positions(venues, rated)))
        elif len(reviews):
            totals = np.bincount(by_venue.groups, _weights(reviews, collection.review_scale))
            popularity = np.nan_to_num(by_venue.read(totals, venues))
        else:
            popularity = np.full(len(venues), np.nan)
        return {"social": _friends_ratings(collection), "category": _bias(collection) * popularity}

    def _geographical(self, collection: Collection) -> Floats:
        visited = _located(collection, collection.history)
        asked = _located(collection, collection.candidates.with_row_index())
        places, points = (
            t.select("latitude", "longitude").to_numpy(order="c") for t in (visited, asked)
        )
        weights, rows = _weights(visited, collection.scale), asked["index"].to_numpy()
        queries = asked["query"].unique(maintain_order=True)
        density = np.full(len(collection.candidates), np.nan)
        own_rows, asked_rows = (run_slices(queries, t["query"]) for t in (visited, asked))
        for own, at in zip(own_rows, asked_rows, strict=True):
            if own.stop > own.start:
                estimate = adaptive_density(places[own], weights[own], points[at], self.sensitivity)
                density[rows[at]] = np.where(estimate < MIN_DENSITY, 0, estimate)
        return density


@compiled()
def adaptive_density(places: Floats, weights: Floats, points: Floats, sensitivity: float) -> Floats:
    """At `points`, a normal kernel density of `places` whose kernels widen where those are few."""
    masses, bandwidth = weights / weights.sum(), np.empty(2)
    for axis in range(2):
        deviations = places[:, axis] - (masses * places[:, axis]).sum()
        spread = np.sqrt((masses * deviations**2).sum())
        bandwidth[axis] = max(1.06 * len(places) ** -0.2 * spread, MIN_BANDWIDTH)
    places, heights = places / bandwidth, masses / (2 * np.pi * bandwidth.prod())
    log_pilot = np.log(_density(places, places, heights, np.ones(len(places))))
    widths = np.exp(sensitivity * (log_pilot.mean() - log_pilot))
    return _density(points / bandwidth, places, heights, widths)


@compiled()
def _density(points: Floats, places: Floats, heights: Floats, widths: Floats) -> Floats:
    density = np.zeros(len(points))
    for j in range(len(places)):
        precision = 1 / widths[j] ** 2
        for i in range(len(points)):
            squared = (points[i, 0] - places[j, 0]) ** 2 + (points[i, 1] - places[j, 1]) ** 2
            density[i] += heights[j] * precision * np.exp(-squared * precision / 2)
    return density


def _weights(ratings: pl.DataFrame, scale: RatingScale) -> Floats:
    """Ratings counted from 1, as each represents a visit."""
    return ratings["rating"].to_numpy() - scale.low + 1


def _located(collection: Collection, table: pl.DataFrame) -> pl.DataFrame:
    """The rows whose venue has coordinates, with these."""
    places = collection.venues.select("venue", "latitude", "longitude").drop_nulls()
    return table.join(places, on="venue", maintain_order="left")


@per_collection
def _friends_ratings(collection: Collection) -> Floats:
    """The sum of the person's friends' ratings of a candidate; NaN if no friend rated anything."""
    reviews, by_venue = rated_reviews(collection)
    candidates = collection.candidates
    people, queries = collection.friends["friend"].unique().sort(), collection.requests["query"]
    ties = collection.requests.join(collection.friends.unique(), on="person")
    ties = ties.filter(pl.col("friend") != pl.col("person")).sort("query", "friend")
    # Row and column -1, of ids that are not found, are the matrices' spare last ones.
    authors = positions(reviews["person"], people)
    weights, by_friend = _weights(reviews, collection.review_scale), authors >= 0
    ratings = sparse.csr_array(
        (weights[by_friend], (authors[by_friend], by_venue.groups[by_friend])),
        (len(people), len(by_venue.ids) + 1),
    )
    pairs = positions(ties["query"], queries), positions(ties["friend"], people)
    friends = sparse.csr_array((np.ones(len(ties)), pairs), (len(queries) + 1, len(people)))
    sums = friends @ ratings
    sums.sort_indices()
    rows = positions(candidates["query"], queries)
    columns = positions(candidates["venue"], by_venue.ids)
    return np.where(np.diff(sums.indptr)[rows] > 0, sums[rows, columns], np.nan)


@per_collection
def _bias(collection: Collection) -> Floats:
    """The sum, over a candidate's categories, of the person's ratings in each."""
    categories = merged_categories(collection)
    rated = collection.history.select("query", "venue", "rating").join(categories, on="venue")
    rated = rated.sort("query", "item", "rating")
    keys, groups = Grouping.of(rated.select("query", "item").to_struct())
    biases = keys.struct.unnest().with_columns(
        bias=np.bincount(groups, _weights(rated, collection.scale))
    )
    candidates = collection.candidates.with_row_index()
    found = (
        candidates.join(biases, on="query", how="semi")
        .join(categories, on="venue")
        .join(biases, on=["query", "item"], how="left")
        .sort("index", "item")
    )
    by_row = Grouping.of(found["index"])
    return by_row.read(np.bincount(by_row.groups, found["bias"].fill_null(0)), candidates["index"])
