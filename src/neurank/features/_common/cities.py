"""Whether a trip goes to a metropolis, by GeoNames' populations."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from neurank.data.collection import Collection
from neurank.data.geography import EARTH_RADIUS_KM, on_sphere
from neurank.data.lookup import positions
from neurank.features._common.arrays import Floats

METROPOLIS_POPULATION = 500_000
RADIUS_KM = 15
TABLE = Path(__file__).with_name("metropolises.json")
"""From GeoNames, under CC BY 4.0. `scripts/make_metropolises.py` writes it."""

Metropolises = dict[str, Any]
"""A table of the large cities. Models save it, so that a newer table changes no flag."""


@cache
def metropolises() -> Metropolises:
    table = json.loads(TABLE.read_bytes())
    states, cities = table["states"], table["cities"]
    return {
        "names": [name for name, *_ in cities],
        "states": [state for _, state, *_ in cities],
        "coordinates": np.array([place for _, _, *place in cities]),
        "state_codes": {
            spelling.lower(): c for c, name in states.items() for spelling in (c, name)
        },
    }


def destinations(collection: Collection) -> pl.DataFrame:
    """The place of each candidate's request or, if that names none, of the venue itself."""
    place = ["city", "state", "latitude", "longitude"]
    asked, own = (
        collection.candidates.join(table, on=key, how="left", maintain_order="left").select(place)
        for key, table in (("query", collection.requests), ("venue", collection.venues))
    )
    stated = asked["city"].is_not_null() | asked["latitude"].is_not_null()
    return pl.DataFrame([asked[name].zip_with(stated, own[name]) for name in place])


def in_metropolis(places: pl.DataFrame, cities: Metropolises) -> Floats:
    """1 for a place near a large city's centre or with its name, 0 for others, NaN if unknown.

    A place in a US state has only that state's names. Any other name yields to coordinates.
    """
    from scipy.spatial import KDTree

    points = places.select("latitude", "longitude").to_numpy()
    located = np.isfinite(points).all(axis=1)
    near = np.zeros(len(places), bool)
    chords, _ = KDTree(on_sphere(cities["coordinates"])).query(on_sphere(points[located]))
    near[located] = chords * EARTH_RADIUS_KM <= RADIUS_KM

    names, large = _comparable(places["city"]), _comparable(pl.Series(cities["names"]))
    states = _comparable(places["state"]).replace_strict(cities["state_codes"], default=None)
    in_state = positions(names + "," + states, large + "," + pl.Series(cities["states"])) >= 0
    anywhere = (positions(names, large) >= 0) & states.is_null().to_numpy() & ~located
    return np.where(located | names.is_not_null().to_numpy(), near | in_state | anywhere, np.nan)


def _comparable(names: pl.Series) -> pl.Series:
    """Names as compared: GeoNames' "New York City" is most people's "New York"."""
    return names.str.strip_chars().str.to_lowercase().str.strip_suffix(" city")
