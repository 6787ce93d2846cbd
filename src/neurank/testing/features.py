"""The tests that every feature must pass, as a base class for pytest."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from numpy.typing import NDArray

from neurank.data.collection import SCHEMAS, Collection
from neurank.data.demo import simulate
from neurank.data.holdout import Holdout
from neurank.features.embeddings.encoders.texts import AnyCollection
from neurank.features.feature import PERSONAL, Feature

Values = dict[str, NDArray[np.float64]]


class TakesFeature:
    """A subclass's attribute `feature` becomes a fixture."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if isinstance(given := vars(cls).get("feature"), Feature):
            cls.feature = pytest.fixture(name="feature")(lambda self: given)  # type: ignore[attr-defined]


class SharedContract(TakesFeature, ABC):
    """What the features that see no label promise, on any data."""

    @abstractmethod
    def sample(self) -> AnyCollection:
        """A small simulated collection."""

    @abstractmethod
    def fresh(self) -> AnyCollection:
        """A copy of it, without the work that features have kept on it."""

    def test_it_gives_columns_with_values(self, feature: Feature) -> None:
        feature.check(self.sample())
        columns = fitted_columns(feature, self.sample())
        assert any(np.isfinite(values).any() for values in columns.values()), "All values are NaN."

    def test_a_restored_feature_gives_the_same_columns(
        self, feature: Feature, tmp_path: Path
    ) -> None:
        fitted = feature.clone().fit(self.sample())
        fitted.save(tmp_path / "feature.npz")
        restored = feature.clone().restore(tmp_path / "feature.npz")
        assert_same(checked_columns(restored, self.fresh()), checked_columns(fitted, self.sample()))


class FeatureContract(SharedContract):
    """Tests of one feature, on a small simulated collection.

    Give a subclass a name that starts with `Test`, and a `feature`: an attribute, or a fixture,
    which may have parameters. The feature itself is never fitted; its clones are.

    Example:
        >>> from neurank.features.s_cat import CategoryScore
        >>> class TestCategoryScore(FeatureContract):
        ...     feature = CategoryScore(merged=True)
    """

    def sample(self) -> Collection:
        return _whole()

    def fresh(self) -> Collection:
        return replace(_whole())

    def test_the_order_of_the_input_changes_nothing(self, feature: Feature) -> None:
        tables = {t: getattr(_whole(), t).sample(fraction=1, shuffle=True, seed=1) for t in SCHEMAS}
        tables["listings"] = tables["listings"].with_columns(
            pl.col("categories", "keywords").list.reverse()
        )
        shuffled = replace(_whole(), **tables)
        assert_same(fitted_columns(feature, shuffled), fitted_columns(feature, _whole()))

    def test_held_out_reviews_change_nothing(self, feature: Feature) -> None:
        before, after = (fitted_columns(feature, _held_out(altered)) for altered in (False, True))
        assert_same(after, before)

    def test_a_request_scores_the_same_without_the_other_requests(self, feature: Feature) -> None:
        whole = _whole()
        fitted, own = feature.clone().fit(whole), pl.col("query") == whole.requests["query"][3]
        tables = {t: getattr(whole, t).filter(own) for t in ("requests", "history", "candidates")}
        rows, expected = whole.candidates.select(own).to_series(), checked_columns(fitted, whole)
        for column, values in checked_columns(fitted, replace(whole, **tables)).items():
            # A matrix product of another shape may round differently.
            assert_allclose(values, expected[column][rows.to_numpy()], 1e-4, 1e-6, err_msg=column)

    def test_a_column_without_the_tag_personal_is_the_same_for_everyone(
        self, feature: Feature
    ) -> None:
        whole = _whole()
        venues = whole.candidates["venue"].unique().sort()[::4]
        common = whole.requests.select("query").join(venues.to_frame(), how="cross")
        asked = replace(whole, candidates=pl.concat([whole.candidates, common]).unique())
        rows = asked.candidates["venue"].is_in(venues.implode()).to_numpy()
        fitted = feature.clone().fit(whole)
        for column, values in checked_columns(fitted, asked).items():
            if PERSONAL not in fitted.column_info(column).tags:
                by_request = values[rows].reshape(-1, len(venues))
                message = f'{column} depends on the request. Set column_tags = ("{PERSONAL}",).'
                first = np.broadcast_to(by_request[0], by_request.shape)
                assert_allclose(by_request, first, 1e-4, 1e-6, err_msg=message)

    def test_one_sided_and_empty_histories_and_bare_venues_get_the_same_columns(
        self, feature: Feature
    ) -> None:
        whole = _whole()
        liking, disliking, neutral, silent, other = whole.requests["query"][:5]
        fixed = pl.col("query").replace_strict({liking: 5, disliking: 1, neutral: 3}, default=None)
        history = whole.history.filter(pl.col("query") != silent).with_columns(
            rating=pl.coalesce(fixed, "rating")
        )
        bare = pl.DataFrame({"query": [liking, other], "venue": "bare", "rating": 4.0})
        awkward = replace(
            whole,
            history=pl.concat([history, bare[:1]], how="diagonal"),
            candidates=pl.concat([whole.candidates, bare[1:].drop("rating")]),
        )
        fitted = feature.clone().fit(whole)
        assert list(checked_columns(fitted, awkward)) == list(checked_columns(fitted, whole))
        assert fitted_columns(feature, awkward), "Fitted on these, it gives no column."

    def test_nothing_but_ids_gets_the_same_columns_and_no_made_up_value(
        self, feature: Feature
    ) -> None:
        whole = _whole()
        ids_only = Collection(
            requests=whole.requests.select("query"),
            candidates=whole.candidates.with_columns(venue="new " + pl.col("venue")),
        )
        fitted = feature.clone().fit(whole)
        found = checked_columns(fitted, ids_only)
        assert list(found) == list(checked_columns(fitted, whole))
        made_up = [column for column, values in found.items() if not np.isnan(values).all()]
        assert not made_up, f"{made_up} must be NaN where there is nothing to compute them from."


@cache
def _whole() -> Collection:
    return simulate(people=8, venues=80, history=12, candidates=5, reviews=4).collections[0]


@cache
def _held_out(altered: bool) -> Collection:
    """The reviews under a holdout; if `altered`, with other stars and text in the held-out ones."""
    nothing = pl.DataFrame()
    source = replace(_whole(), requests=nothing, history=nothing, candidates=nothing)
    if altered:
        hidden = _held_out(False).candidates.select(person="query", venue="venue", hide=True)
        reviews = source.reviews.join(hidden, on=["person", "venue"], how="left")
        assert reviews["hide"].any()
        reviews = reviews.with_columns(
            rating=pl.when("hide").then(pl.col("rating") % 5 + 1).otherwise("rating"),
            text=pl.when("hide").then(pl.lit("Dreadful tacos, rude staff.")).otherwise("text"),
        )
        source = replace(source, reviews=reviews)
    asked = Holdout(size=3, min_ratings=8).split(source).collections[0]
    tags = asked.listings.filter(source="yelp").select("venue", tags="categories")
    return replace(asked, history=asked.history.drop("tags").join(tags, on="venue", how="left"))


def fitted_columns(feature: Feature, collection: AnyCollection) -> Values:
    """The columns of a clone that is fitted on the collection."""
    return checked_columns(feature.clone().fit(collection), collection)


def checked_columns(feature: Feature, collection: AnyCollection) -> Values:
    """A fitted feature's columns, which must have the right length and no infinite value."""
    found = {k: np.asarray(v, np.float64) for k, v in feature.transform(collection).items()}
    for column, values in found.items():
        assert values.shape == (len(collection.candidates),), f"{column}: one value per candidate."
        assert not np.isinf(values).any(), f"{column} must be finite or NaN."
    return found


def assert_same(found: Values, expected: Values) -> None:
    assert list(found) == list(expected)
    for column in expected:
        assert_array_equal(found[column], expected[column], err_msg=column)
