"""What a column's values show: a time stamp, a row number, an id, or something of the label."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.ranking_set import RankingSet
from neurank.io.mapped import by_column
from neurank.io.spill import read_rows

Numbers = NDArray[np.floating[Any]]

MIN_ROWS = 10
"""In fewer rows than this, a pattern may be chance."""
SAMPLE = 1_000
"""Each test first looks at this many rows, which rules out nearly every column."""
MAX_GRADES = 20
"""A label with more values than this may tell documents apart, and so fix all their features."""
CHANCE = 1e-9
"""A column follows from the label only if an unrelated one would do so more seldom than this."""
SECONDS_PER_YEAR = 365.25 * 86_400


def is_whole(values: Numbers) -> bool:
    """Whether a column has values, and only whole numbers."""
    fractions = any((part - np.floor(part) > 0).any() for part in (values[:SAMPLE], values))
    return not fractions and not np.isnan(values).all()


def distinct_count(values: Numbers) -> int:
    """The number of different values, not counting NaN."""
    return len(np.unique(values[~np.isnan(values)]))


def _positive_sample(values: Numbers) -> NDArray[np.float64]:
    sample = values[:: len(values) // SAMPLE + 1].astype(np.float64)
    return sample[sample > 0]


def may_be_spreadsheet_days(values: Numbers) -> bool:
    """Whether numbers could count the days since 1900, as a spreadsheet's dates do."""
    sample = _positive_sample(values)
    return len(sample) > 0 and bool(((sample >= 20_000) & (sample < 60_000)).all())


def may_be_times(values: Numbers, first_year: int, last_year: int) -> bool:
    """Whether all numbers could be Unix times, or dates such as 20240131, within these years."""
    sample = _positive_sample(values)
    if not len(sample):
        return False
    ends = np.array([sample.min(), sample.max()])
    years = [1970 + ends / unit / SECONDS_PER_YEAR for unit in (1, 1e3, 1e6, 1e9)]
    for unit in (1, 1e2, 1e4, 1e6):  # A date, and then its hour, minute and second.
        if (sample / unit % 10_000 <= 1233).all():
            years.append(ends / unit / 10_000)
    return any(first_year <= first and last < last_year + 1 for first, last in years)


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a table's columns are compared with."""

    labels: Sequence[Numbers] = ()
    """The candidates' labels, from each source that gives some."""
    rows: NDArray[np.integer[Any]] | None = None
    """For each label, its row in the table, if the table is not one row per candidate."""
    queries: pl.Series | None = None
    """Each row's query, if the table has one row per candidate."""
    ids: Sequence[pl.Series] = ()
    positions: Numbers | None = None
    """Where each row was shown."""

    def copies_label(self, values: Numbers) -> bool:
        """Whether a column holds the labels, as they are, recoded or cut into fewer grades."""
        step = len(values if self.rows is None else self.rows) // SAMPLE + 1

        def at(part: slice) -> Numbers:
            return values[part] if self.rows is None else values[self.rows[part]]

        sample, whole = slice(None, None, step), slice(None)
        return any(
            _recodes(at(sample), labels[sample], proof=False) and _recodes(at(whole), labels)
            for labels in self.labels
        )

    def follows_label(self, codes: Numbers) -> bool:
        """Whether a category is a function of the label, as "relevant" or "bad" would be."""
        codes = np.nan_to_num(codes if self.rows is None else codes[self.rows], nan=-1)
        return any(_follows(codes, labels) for labels in self.labels)

    def follows_position(self, values: Numbers) -> bool:
        """Whether the display position fixes a column, as it does a page number."""
        if self.positions is None:
            return False
        return _recodes(values[:SAMPLE], self.positions[:SAMPLE], proof=False) and _recodes(
            values, self.positions
        )

    def orders_lists(self, values: Numbers) -> bool:
        """Whether a column gives the rows of each list different places, but for a few slips."""
        if self.queries is None or not len(values) >= 2 * self._query_count >= 2 * MIN_ROWS:
            return False
        for rows in (slice(SAMPLE), slice(None)):
            places = pl.DataFrame({"query": self.queries[rows], "place": values[rows]}).drop_nans()
            if places.n_unique() < 0.9 * len(places) or places.is_empty():
                return False
        return True

    def numbers_each_list(self, values: Numbers) -> bool:
        """Whether, moreover, they run from 0 or 1 to no further than the longest list's end."""
        if self.queries is None or np.nanmin(values) not in (0, 1):
            return False
        if np.nanmax(values) > self._longest_list or not self.orders_lists(values):
            return False
        # Any small count passes so far, if most lists are much shorter than the longest.
        ends = pl.DataFrame({"query": self.queries, "place": values}).drop_nans()
        lists = ends.group_by("query").agg(full=pl.max("place") <= pl.len() + 1)
        return bool(lists["full"].to_numpy().mean() >= 0.5)

    def pairs_with_id(self, values: pl.Series) -> bool:
        """Whether a column has one value for each query, document or person, and no two alike."""
        count = values.drop_nulls().n_unique()
        return count >= MIN_ROWS and any(
            ids.n_unique() == count == pl.DataFrame({"id": ids, "value": values}).n_unique()
            for ids in self.ids
        )

    def numbers_rows(self, values: Numbers) -> bool:
        """Whether whole numbers count the rows, in this order or in one that they once had."""
        if len(values) < MIN_ROWS or np.isnan(values).any():
            return False
        counts = bool((np.diff(values) == 1).all())
        if self.queries is None:
            return counts and values[0] in (0, 1)
        if len(np.unique(values[:SAMPLE])) < len(values[:SAMPLE]):
            return self._numbers_sorted_lists(values)
        if counts:
            return self._query_count > 1
        # A real feature does not sort the rows into their queries.
        grouped = self.queries.gather(np.argsort(values)).rle().len() == self._query_count
        enough = MIN_ROWS <= self._query_count <= len(values) // 2
        return grouped and enough and len(np.unique(values)) == len(values)

    def copies_id(self, values: Numbers) -> bool:
        """Whether whole numbers repeat a column of ids."""
        return any(
            np.array_equal(ids.head(SAMPLE).cast(pl.Float64, strict=False), values[:SAMPLE])
            and np.array_equal(ids.cast(pl.Float64, strict=False), values)
            and ids.n_unique() >= MIN_ROWS
            and not self._numbers_lists(values)
            for ids in self.ids
        )

    @cached_property
    def _query_count(self) -> int:
        return 0 if self.queries is None else self.queries.n_unique()

    def _numbers_lists(self, values: Numbers) -> bool:
        """Whether a column counts each query's rows, as a first-stage rank does."""
        if self.queries is None or values[0] not in (0, 1) or values.max() > self._longest_list:
            return False
        return bool((values - self._places == values[0]).all())

    def _numbers_sorted_lists(self, values: Numbers) -> bool:
        """Whether a column counts each query's rows, and those are sorted by their labels."""
        if not self.labels or self._query_count < MIN_ROWS or not self._numbers_lists(values):
            return False
        rows = pl.DataFrame({"query": self.queries, "label": self.labels[-1]})
        steps = rows.select(pl.col("label").diff().over("query").sign()).to_series()
        return steps.filter(steps != 0).n_unique() == 1 and (steps != 0).sum() >= MIN_ROWS

    @cached_property
    def _places(self) -> NDArray[np.int64]:
        place = pl.int_range(pl.len()).over("query")
        return pl.DataFrame({"query": self.queries}).select(place).to_series().to_numpy()

    @cached_property
    def _longest_list(self) -> int:
        return int(self._places.max()) + 1


def _recodes(values: Numbers, labels: Numbers, proof: bool = True) -> bool:
    """Whether values equal or follow the labels. With `proof`, on too many rows to be chance."""
    known = ~np.isnan(values) & ~np.isnan(labels)
    values, labels = values[known].astype(np.float32), labels[known].astype(np.float32)
    if np.array_equal(values.clip(min=0), labels.clip(min=0)):
        return not proof or bool(len(labels) >= MIN_ROWS and np.ptp(labels) > 0)
    return _follows(values, labels, proof)


def _follows(values: Numbers, labels: Numbers, proof: bool = True) -> bool:
    """Whether the label fixes the value, as it does that of `label > 0` or of `2 * label`."""
    grades, first, index = np.unique(labels, return_index=True, return_inverse=True)
    if not np.array_equal(values[first][index], values):
        return False
    if not proof:
        return True
    if len(labels) < 2 * MIN_ROWS + 4 * len(grades):
        return False
    steps = np.diff(values[first])
    unusual = len(values) - np.unique(values, return_counts=True)[1].max()
    in_order = (steps >= 0).all() or (steps <= 0).all()
    return bool(unusual >= MIN_ROWS // 2 and (in_order or len(grades) <= MAX_GRADES))


def perfect_columns(data: RankingSet, first: int = 0) -> list[str]:
    """The columns, from index `first` on, that put every query's labels in order on their own."""
    columns = np.arange(first, len(data.columns))
    signs = np.repeat(np.array([1, -1], np.float32), len(columns))
    columns, start, comparisons = np.tile(columns, 2), 0, 0
    while start < len(data) and len(columns):  # In growing steps, as most columns fail at once.
        stop = min(2 * start + 4, len(data))
        rows = np.arange(data.offsets[start], data.offsets[stop])
        queries = np.repeat(np.arange(start, stop), data.sizes[start:stop])
        rows = rows[np.lexsort((data.labels[rows], queries))]
        new_query = np.diff(queries, prepend=-1) != 0
        grades = np.flatnonzero(new_query | (np.diff(data.labels[rows], prepend=-1) != 0))
        scores = np.nan_to_num(data.matrix[np.ix_(rows, columns)] * signs, nan=-np.inf)
        above = np.minimum.reduceat(scores, grades)[1:] > np.maximum.reduceat(scores, grades)[:-1]
        above = above[~new_query[grades[1:]]]
        ordered = above.all(axis=0)
        columns, signs = columns[ordered], signs[ordered]
        start, comparisons = stop, comparisons + len(above)
    return [data.columns[i] for i in np.unique(columns)] if comparisons >= MIN_ROWS // 2 else []


def outcome_columns(data: RankingSet, first: int = 0) -> dict[str, str]:
    """The columns, from index `first` on, that seem to record what a user did, with the evidence.

    A booking's price is set only for clicked results. The other way round, where the label is the
    booking, the click is set for all positive rows and for few others.
    """
    suspects: list[tuple[int, float, list[float]]] = []
    for threshold in np.unique(data.labels)[1:6]:
        positive = data.labels >= threshold
        low, high = (_sample(data, rows)[:, first:].T for rows in (~positive, positive))
        for index, (in_low, in_high) in enumerate(zip(low, high, strict=True), first):
            for blank in _blanks(in_low):
                set_low, set_high = (~_is_among(cells, blank) for cells in (in_low, in_high))
                if set_low.sum() < MIN_ROWS or set_high.mean() >= 2 * set_low.mean():
                    suspects.append((index, threshold, blank))  # The samples do not rule it out.

    found: dict[str, str] = {}
    places = sorted({index for index, _, _ in suspects})
    columns = dict(zip(places, by_column(data.matrix, places), strict=True))
    for index, threshold, blank in suspects:
        positive = data.labels >= threshold
        if evidence := _tied_to_label(~_is_among(columns[index], blank), positive):
            where = "positive" if data.labels.min() == 0 == data.labels[~positive].max() else "high"
            found.setdefault(data.columns[index], evidence.format(where))
    return found


def _sample(data: RankingSet, among: NDArray[np.bool_]) -> NDArray[np.float32]:
    rows = np.flatnonzero(among)
    return read_rows(data.matrix, rows[:: len(rows) // SAMPLE + 1])


def _blanks(cells: Numbers) -> list[list[float]]:
    """What may stand for "not set" in rows without a click: NaN, alone or with the usual value."""
    known = cells[~np.isnan(cells)]
    usual = np.sort(known)[len(known) // 2 :][:1].tolist()
    options: list[list[float]] = [[], usual] if usual else [[]]
    return [blank for blank in options if _is_among(cells, blank).mean() >= 0.7]


def _is_among(values: Numbers, blank: list[float]) -> NDArray[np.bool_]:
    return np.isnan(values) | np.isin(values, blank)


def _tied_to_label(is_set: NDArray[np.bool_], positive: NDArray[np.bool_]) -> str | None:
    """How being set goes with a positive label, if too closely to be a feature's doing.

    A few stray rows are allowed for, as logs lose some events.
    """
    both = int((is_set & positive).sum())
    set_count, positive_count = int(is_set.sum()), int(positive.sum())
    set_among_others = (set_count - both) / (len(positive) - positive_count)
    set_among_positives = both / positive_count
    nearly_all = both >= 0.98 * set_count or set_among_positives >= 0.5
    only_there = nearly_all and set_among_positives >= 40 * set_among_others
    if only_there and _by_chance(both, set_count, positive.mean()) < CHANCE:
        return "set only where the label is {}"
    always_there = both >= 0.99 * positive_count and set_among_others <= 0.25
    if always_there and _by_chance(both, positive_count, is_set.mean()) < CHANCE:
        return "set wherever the label is {}, and seldom elsewhere"
    return None


def _by_chance(hits: int, draws: int, rate: float) -> float:
    """The chance of at least so many hits."""
    from scipy.special import bdtrc

    return float(bdtrc(hits - 1, draws, rate))
