"""The rows' means and tests on parts of the test queries, such as the short and the long ones."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.roles import TEXT_NAMES, candidates
from neurank.errors import FileError, NeurankError, listing, unknown
from neurank.io.ids import refuse_near_misses
from neurank.io.table import Table
from neurank.io.table_file import read_table
from neurank.report.lineup import SEEN, Lineup
from neurank.report.rows import Contrast, Pair, Row, contrasts

BUILT_IN = {
    "query_length": "the number of words in the query",
    "history_length": "the number of ratings in the history",
    "relevant": "the number of relevant documents",
    "query_seen": "whether the query was seen in training",
    "document_seen": "which relevant documents were seen in training",
    "popularity": "the mean number of raters of the relevant items",
}
SEEN_NAMES = {
    "query_seen": ("no", "in some seeds", "yes"),
    "document_seen": ("none", "some", "all"),
}
MOST_NUMBERS, MOST_CATEGORIES = 5, 7
"""With more values than these, numbers are cut at their quartiles, and categories pooled."""
QUARTILES = (0.25, 0.5, 0.75)
LEAST_GROUPS = 10
"""A few equal differences, which P@K often gives by chance, would have a t-test's p of 0."""


class Slice(NamedTuple):
    """Some of the queries, with each row on only those, and its test against the baseline."""

    name: str
    size: int
    rows: dict[Row, Row]
    tests: dict[Row, Contrast]


@dataclass(frozen=True, eq=False)
class Slicing:
    """A lineup's queries, divided by one thing that is known of them."""

    lineup: Lineup
    by: str
    slices: list[Slice]

    @property
    def meaning(self) -> str:
        return BUILT_IN.get(self.by, self.by)


class Division(NamedTuple):
    """What to slice a lineup by: a value for each query, and any cuts that the user gave."""

    lineup: Lineup
    values: pl.Series
    cuts: Sequence[float] = ()


def slicings(lineups: Sequence[Lineup], requests: Sequence[str]) -> list[Slicing]:
    """The slices that each `NAME`, `NAME=CUT,CUT` or table asks for, of each lineup that has it."""
    return _sliced([each for request in requests for each in _divisions(lineups, request)])


def usual_slicings(lineups: Sequence[Lineup]) -> list[Slicing]:
    """Those by a built-in name that divide the queries."""
    known = (
        Division(lineup, lineup.queries[name])
        for lineup in lineups
        for name in BUILT_IN
        if name in lineup.queries
    )
    return _sliced([each for each in known if len(_parts(each.values.drop_nulls(), ())) > 1])


def _divisions(lineups: Sequence[Lineup], request: str) -> list[Division]:
    name, cuts = request, []
    if "=" in request and not any(_values(lineup, request) for lineup in lineups):
        name, _, numbers = request.rpartition("=")
        cuts = _cuts(request, numbers)
    found = [Division(one, values, cuts) for one in lineups for values in _values(one, name)]
    if found:
        return found
    if os.path.isfile(name):
        raise FileError(
            name, "It must have the ids of test queries, and a column to slice them by."
        )
    known = list(dict.fromkeys(each for lineup in lineups for each in choices(lineup)))
    reasons = " ".join(dict.fromkeys(lineup.lacking for lineup in lineups))
    if name in BUILT_IN:
        others = f" You can slice by: {listing(known)}." if known else ""
        raise NeurankError(f"The results do not record {BUILT_IN[name]}. {reasons}{others}")
    raise NeurankError(f"{unknown('slice or file', name, known)} {reasons}")


def choices(lineup: Lineup) -> dict[str, str]:
    """The column of `lineup.queries` behind each name to slice by."""
    columns = [name for name in BUILT_IN if name in lineup.queries]
    columns += [name for name in lineup.queries.columns if "/" in name]
    found: dict[str, str] = {}
    for column in columns:
        short = column.partition("/")[2] or column
        found[column if short in found else short] = column
    return found


def _sliced(divisions: Sequence[Division]) -> list[Slicing]:
    """One Holm correction spans every row in every slice of all the divisions."""
    if not divisions:
        return []
    parts = [
        [_Part.of(lineup, name, kept) for name, kept in _parts(values, cuts)]
        for lineup, values, cuts in divisions
    ]
    pairs = [each for own in parts for part in own for each in part.pairs.items()]
    unlisted = {row for division in divisions for row in division.lineup.on_request}
    on_request = {pair for row, pair in pairs if row in unlisted}
    tested = contrasts([pair for _, pair in pairs], divisions[0].lineup.test, on_request)
    return [
        Slicing(division.lineup, division.values.name, [part.slice(tested) for part in own])
        for division, own in zip(divisions, parts, strict=True)
    ]


class _Part(NamedTuple):
    """A slice before its tests."""

    name: str
    size: int
    rows: dict[Row, Row]
    pairs: dict[Row, Pair]

    @classmethod
    def of(cls, lineup: Lineup, name: str, kept: NDArray[np.bool_]) -> Self:
        rows = {row: _on(row, kept) for row in lineup.rows}
        groups, pairs = lineup.groups[kept], {}
        if lineup.baseline and len(np.unique(groups)) >= LEAST_GROUPS:
            baseline = _on(lineup.baseline, kept)
            others = (row for row in rows if row is not lineup.baseline)
            pairs = {row: Pair(rows[row], baseline, lineup.metric, groups) for row in others}
        return cls(name, int(kept.sum()), rows, pairs)

    def slice(self, tested: Mapping[Pair, Contrast]) -> Slice:
        tests = {row: tested[pair] for row, pair in self.pairs.items()}
        return Slice(self.name, self.size, self.rows, tests)


def _on(row: Row, kept: NDArray[np.bool_]) -> Row:
    return replace(row, repeats=[repeat.tested_on(kept) for repeat in row.repeats])


def _values(lineup: Lineup, name: str) -> list[pl.Series]:
    """What a name or a table says of each query. A table may say several things."""
    if column := choices(lineup).get(name):
        return [lineup.queries[column].alias(column if column in BUILT_IN else name)]
    if not os.path.isfile(name):
        return []
    table = read_table(name)
    keys = candidates(table.rows.columns, TEXT_NAMES["query"])
    if len(keys) != 1:
        raise FileError(name, "One column must have the queries' ids. Call that one query_id.")
    key = keys[0]
    ids = table.ids(key)
    table.refuse(~ids.is_first_distinct(), key, "is there twice", "Give each query one row.")
    queries = lineup.queries["query"]
    refuse_near_misses(name, "query", ids, queries)
    places = queries.replace_strict(ids, pl.int_range(len(ids), eager=True), default=None)
    columns = (_column(table, other) for other in table.rows.columns if other != key)
    return [values.gather(places) for values in columns] if places.count() else []


def _column(table: Table, name: str) -> pl.Series:
    if table.is_numeric(name):
        return table.numbers(name).alias(name)
    return table.texts(name).str.replace_all(r"\s+", " ").alias(name)


def _cuts(request: str, numbers: str) -> list[float]:
    with suppress(ValueError):
        cuts = sorted(map(float, numbers.split(",")))
        if np.isfinite(cuts).all():
            return cuts
    raise NeurankError(f"In '{request}', numbers must follow the =, as in query_length=2,5.")


def _parts(values: pl.Series, cuts: Sequence[float]) -> list[tuple[str, NDArray[np.bool_]]]:
    """Each slice's name and queries. Every query is in exactly one, and none is empty."""
    if not values.dtype.is_numeric():
        if cuts:
            raise NeurankError(f"{values.name} holds no numbers to cut. Leave out the =.")
        parts = _categories(values.cast(pl.String))
    else:
        values = values.cast(pl.Float64).fill_nan(None)
        numbers = values.to_numpy()
        if values.name in SEEN and not cuts:
            shares = numbers == 0, (numbers > 0) & (numbers < 1), numbers == 1
            parts = list(zip(SEEN_NAMES[values.name], shares, strict=True))
        else:
            parts = _ranges(numbers, cuts)
    parts.append(("no value", values.is_null().to_numpy()))
    return [(name, kept) for name, kept in parts if kept.any()]


def _categories(values: pl.Series) -> list[tuple[str, NDArray[np.bool_]]]:
    counts = values.drop_nulls().alias("value").value_counts()
    common = counts.sort("count", "value", descending=[True, False])["value"].head(MOST_CATEGORIES)
    parts = [(value, values.eq_missing(value).to_numpy()) for value in common]
    others = ~values.is_in(common.implode()) & values.is_not_null()
    return [*parts, ("all others", others.to_numpy())]


def _ranges(
    numbers: NDArray[np.float64], cuts: Sequence[float]
) -> list[tuple[str, NDArray[np.bool_]]]:
    """A cut is the highest value of its slice, so equal values stay together."""
    known = ~np.isnan(numbers)
    ends = np.array(cuts) if cuts else np.unique(numbers[known])
    if not cuts and len(ends) > MOST_NUMBERS:
        quartiles = np.quantile(numbers[known], QUARTILES, method="inverted_cdf")
        # If the highest value fills a quarter, it gets a slice of its own.
        ends = quartiles.clip(max=ends[-2])
    places = np.searchsorted(ends, numbers)
    slices = [known & (places == place) for place in np.unique(places[known])]
    names = _spans([(numbers[kept].min(), numbers[kept].max()) for kept in slices])
    return list(zip(names, slices, strict=True))


def _spans(ends: Sequence[tuple[float, float]]) -> list[str]:
    """Each slice's lowest and highest value, with enough digits to tell all of them apart."""
    numbers = {end for pair in ends for end in pair}
    for digits in range(3, 18):
        texts = {n: f"{n:.0f}" if n.is_integer() else f"{n:.{digits}g}" for n in numbers}
        if len(set(texts.values())) == len(texts) and "e+" not in "".join(texts.values()):
            break
    return [" to ".join(dict.fromkeys(texts[end] for end in pair)) for pair in ends]
