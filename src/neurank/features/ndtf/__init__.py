"""nDTF: a Tucker factorisation of the ratings tensor (Karatzoglou and others, RecSys 2010)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from neurank.data.collection import Collection
from neurank.data.lookup import positions
from neurank.errors import UnsupportedError
from neurank.features._common.arrays import Floats, Grouping, run_slices
from neurank.features._common.histories import pooled_histories
from neurank.features._common.sources import listed_items, merged_categories
from neurank.features.feature import Feature, NamedArrays
from neurank.features.ratings import rating_count, rating_mean
from neurank.settings import Count, Positive, Seed

BANDED = ("rating", "popularity", "age", "gender")
"""Modes with a handful of values, for which one factor is enough."""

Modes = dict[str, pl.DataFrame]
"""For each mode, the `item`s that each `id` has."""


@dataclass(kw_only=True, eq=False)
class TensorFactorisation(Feature):
    """A candidate's predicted rating, in standard deviations from the mean.

        ndtf(u, v) = kron(the person's factors) @ core @ kron(the venue's factors)

    kron is the Kronecker product over the modes, each factor vector led by a constant 1. `fit`
    learns the core and the factors that all people share. A person's own factors follow from
    their history by ridge regression, so people who were not fitted are scored alike.

    This is a Tucker factorisation (Karatzoglou and others, RecSys 2010) of the histories' ratings,
    trained by squared error. Person, venue, category and listed keyword have `rank` factors each,
    and a venue takes the mean over its categories and keywords. The mean rating in eighths of the
    scale, the rating count in powers of two, age in decades and gender have one each. So a venue
    that nobody rated is scored by its other modes. The `city` holdout leaves no rating to learn
    from, and is refused.

    Args:
        rank: Factors for each person, venue, category and keyword.
        penalty: The weight of the squared parameters is this times the root of the number of
            ratings, phased in over the first half of the steps. The default was chosen by the error
            on held-back history ratings.
        steps: Steps of Adam, each over all ratings.
        learning_rate: Adam's step size.
        seed: Seeds the starting values.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(TensorFactorisation(steps=5).fit(venues).transform(venues))
        ['ndtf']
    """

    rank: Count = 3
    penalty: Positive = 1
    steps: Count = 200
    learning_rate: Positive = 0.03
    seed: Seed = 0

    needs = ("histories",)

    def fit(self, collection: Collection) -> Self:
        from neurank.features.ndtf.tucker import Side, fit_tucker

        history = pooled_histories(collection)
        if history.is_empty():
            raise UnsupportedError(
                "nDTF learns from ratings that no request holds out, and there are none. "
                "Use features=full, or the random holdout."
            )
        ratings = collection.scale.fraction(history["rating"].to_numpy())
        self.ridge_ = self.penalty * len(ratings) ** 0.5
        self.mean_, self.deviation_ = float(ratings.mean()), float(ratings.std()) or 1.0
        people, venues = history["person"].unique().sort(), history["venue"].unique().sort()
        person_modes, venue_modes = (
            _person_modes(collection, people),
            _venue_modes(collection, venues),
        )
        self.items_ = {
            mode: table["item"].unique().sort().to_list()
            for mode, table in (person_modes | venue_modes).items()
            if len(table)
        }
        own = {"person": sparse.eye_array(len(people), format="csr")}
        self.core_, self.factors_ = fit_tucker(
            Side(own | self._members(person_modes, people), positions(history["person"], people)),
            Side(self._members(venue_modes, venues), positions(history["venue"], venues)),
            (ratings - self.mean_) / self.deviation_,
            ranks={mode: 1 if mode in BANDED else self.rank for mode in [*own, *self.items_]},
            penalty=self.ridge_,
            steps=self.steps,
            learning_rate=self.learning_rate,
            seed=self.seed,
        )
        del self.factors_["person"]
        return self

    def transform(self, collection: Collection) -> NamedArrays:
        history, candidates = collection.history, collection.candidates
        venues = collection.requested_venues.unique().sort()
        members = self._members(_venue_modes(collection, venues), venues)
        known = np.any([np.diff(member.indptr) for member in members.values()], axis=0)
        # Venues by the person's own factors (the constant first) by the person's other modes.
        core = self.core_.reshape(self.rank + 1, -1, self.core_.shape[1])
        loadings = np.einsum("vj,pkj->vpk", self._joint(members, len(venues)), core)

        queries = Grouping.of(candidates["query"]).ids
        requests = queries.to_frame().join(
            collection.requests, on="query", how="left", maintain_order="left"
        )
        people = requests["person"].fill_null(queries)
        traits = self._joint(self._members(_person_modes(collection, people), people), len(people))
        rated, asked = positions(history["venue"], venues), positions(candidates["venue"], venues)
        ratings = collection.scale.fraction(history["rating"].to_numpy())
        targets = (ratings - self.mean_) / self.deviation_
        scores = np.full(len(candidates), np.nan)
        own_rows, asked_rows = (run_slices(queries, t["query"]) for t in (history, candidates))
        for trait, own, at in zip(traits, own_rows, asked_rows, strict=True):
            factors = self._fold_in(loadings[rated[own]] @ trait, targets[own])
            scores[at] = loadings[asked[at]] @ trait @ factors
        return {"ndtf": np.where(known[asked], scores, np.nan)}

    def _fold_in(self, loadings: Floats, targets: Floats) -> Floats:
        """The person's factors, after the constant 1, that best explain their ratings."""
        base, design = loadings[:, 0], loadings[:, 1:]
        gram = design.T @ design + self.ridge_ * np.eye(self.rank)
        return np.append(1, np.linalg.solve(gram, design.T @ (targets - base)))

    def _members(self, modes: Modes, ids: pl.Series) -> dict[str, sparse.csr_array]:
        """For each fitted mode, `ids` by its items. A row shares 1 among the items that it has."""
        members = {}
        for mode in [mode for mode in modes if mode in self.items_]:
            items = pl.Series("item", self.items_[mode]).to_frame().with_row_index("column")
            pairs = (
                pl.DataFrame({"id": ids})
                .with_row_index("row")
                .join(modes[mode].unique(), on="id")
                .join(items, on="item")
                .with_columns(weight=1 / pl.len().over("row"))
            )
            rows, columns, weights = map(pl.Series.to_numpy, pairs["row", "column", "weight"])
            members[mode] = sparse.csr_array((weights, (rows, columns)), (len(ids), len(items)))
        return members

    def _joint(self, members: dict[str, sparse.csr_array], size: int) -> Floats:
        """Row by row, the Kronecker product of the modes' factors, each after a constant 1."""
        joint = np.ones((size, 1))
        for mode, member in members.items():
            factors = np.column_stack([np.ones(size), member @ self.factors_[mode]])
            joint = (joint[:, :, None] * factors[:, None, :]).reshape(size, -1)
        return joint


def _venue_modes(collection: Collection, venues: pl.Series) -> Modes:
    ids = venues.to_frame("id")
    mean = collection.review_scale.fraction(rating_mean(collection, venues))
    described = {
        "category": merged_categories(collection),
        "keyword": listed_items(collection, "keywords"),
    }
    return {
        "venue": ids.with_columns(item="id"),
        **{
            mode: items.rename({"venue": "id"}).join(ids, on="id", how="semi")
            for mode, items in described.items()
        },
        "rating": _bands(venues, np.round(8 * mean)),
        "popularity": _bands(venues, np.log2(1 + rating_count(collection, venues))),
    }


def _person_modes(collection: Collection, people: pl.Series) -> Modes:
    known = collection.people.filter(pl.col("person").is_in(people.implode()))
    return {
        "age": _bands(known["person"], known["age"].to_numpy() / 10),
        "gender": known.select(id="person", item="gender").drop_nulls(),
    }


def _bands(ids: pl.Series, values: Floats) -> pl.DataFrame:
    """Each id with its value's whole part."""
    bands = pl.Series(np.floor(values), nan_to_null=True).cast(pl.Int64).cast(pl.String)
    return pl.DataFrame({"id": ids, "item": bands}).drop_nulls()
