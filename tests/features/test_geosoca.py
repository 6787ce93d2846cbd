import math
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import gmean, norm
from small_collections import columns_of, one_request, table

from neurank.errors import UnsupportedError
from neurank.features.geosoca import GeoSoCa, adaptive_density

PLACES = [("g", 0, 0), ("h", 2, 2), ("x", 1, 1), ("y", 0, 0), ("z", 0, 2)]
REVIEWS = [("x", "ann", 5), ("x", "bob", 2), ("y", "ann", 1), ("y", "cy", 3), ("z", "cy", 4)]
EXAMPLE = one_request(
    {"g": 4, "h": 4},
    "xyz",
    categories={"g": ["a", "b"], "h": ["a"], "x": ["a", "b"], "y": ["b"], "z": ["c"]},
    venues=table("venues", "venue latitude longitude", PLACES),
    reviews=table("reviews", "venue person rating", REVIEWS),
    friends=table("friends", "person friend", [("me", "ann"), ("me", "bob")]),
)


def power_law(*values):
    positive = [value for value in values if value]
    exponent = 1 + len(positive) / sum(math.log(1 + value) for value in positive)
    return np.array([1 - (1 + value) ** (1 - exponent) for value in values])


def test_the_three_factors_and_their_product_on_a_worked_example():
    # Two equal places have equal pilot densities, so neither kernel is widened.
    kernel = norm(scale=1.06 * 2**-0.2).pdf
    geo = np.array([kernel(1) ** 2, (kernel(0) ** 2 + kernel(2) ** 2) / 2, kernel(0) * kernel(2)])
    social, category = power_law(5 + 2, 1, 0), power_law((8 + 4) * 7, 4 * 4, 0)
    found = columns_of(GeoSoCa(), EXAMPLE)
    assert list(found) == ["geosoca", "geosoca_geo", "geosoca_social", "geosoca_category"]
    assert_allclose(list(found.values()), [geo * social * category, geo, social, category])


def test_the_density_far_from_every_place_is_0():
    places = [*PLACES[:-1], ("z", 15, 15)]  # The kernels there are about 1e-87.
    far = replace(EXAMPLE, venues=table("venues", "venue latitude longitude", places))
    assert columns_of(GeoSoCa(), far)["geosoca_geo"][-1] == 0


@given(st.integers(0, 10**6))
def test_the_adaptive_density_equals_the_definition_in_loops(seed):
    rng = np.random.default_rng(seed)
    places, weights, point = rng.normal(size=(5, 2)), rng.integers(1, 6, 5), rng.normal(size=2)
    bandwidth = 1.06 * 5**-0.2 * np.sqrt(np.diag(np.cov(places.T, fweights=weights, ddof=0)))

    def density(at, widths):
        kernels = [
            norm.pdf(at, p, bandwidth * w).prod() for p, w in zip(places, widths, strict=True)
        ]
        return np.average(kernels, weights=weights)

    pilot = np.array([density(place, [1] * 5) for place in places])
    wanted = density(point, (pilot / gmean(pilot)) ** -0.5)
    assert_allclose(
        adaptive_density(places, weights, np.tile(point, (600, 1)), 0.5), [wanted] * 600
    )


def test_a_person_with_one_place_prefers_what_is_near_it():
    near, far = adaptive_density(
        np.zeros((1, 2)), np.ones(1), np.array([[0, 1e-3], [0, 3e-3]]), 0.5
    )
    assert np.inf > near > far > 0


def test_a_factor_without_its_input_is_left_out_and_that_is_said():
    friendless = replace(EXAMPLE, friends=pl.DataFrame())
    found = columns_of(GeoSoCa(), friendless)
    assert "needs friends" in GeoSoCa().fit(friendless).omissions()["geosoca_social"]
    assert "geosoca_social" not in found
    assert_allclose(found["geosoca"], found["geosoca_geo"] * found["geosoca_category"])
    # So it is for one person without friends, in a model that has the factor.
    assert_allclose(GeoSoCa().fit(EXAMPLE).transform(friendless)["geosoca"], found["geosoca"])


def test_without_public_ratings_popularity_comes_from_other_peoples_histories():
    collection = one_request(
        {},
        "xy",
        categories={venue: ["a"] for venue in "hxy"},
        history=table("history", "query venue rating", [("q", "h", 2), ("other", "x", 5)]),
    )
    assert_allclose(columns_of(GeoSoCa(), collection)["geosoca"], power_law(2 * 5, 0))


def test_data_with_no_factor_is_refused():
    with pytest.raises(UnsupportedError, match="needs coordinates, friends or categories"):
        GeoSoCa().check(one_request({"h": 5}, "x"))


def test_each_factor_finds_its_planted_structure(simulated, gain_over_chance):
    found = columns_of(GeoSoCa(), simulated.collections[0])
    assert min(gain_over_chance(values) for values in found.values()) > 0.02
