"""Tests for columns that must not be features: ids, row numbers, time stamps and the label."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.ranking_set import RankingSet
from neurank.errors import listing

Numbers = NDArray[np.floating[Any]]

MIN_ROWS = 10
"""In fewer rows than this, a pattern may be chance."""
SAMPLE = 1_000
"""Each test first looks at this many rows, which rules out nearly every column."""
MAX_GRADES = 20
"""A label with more values than this may tell documents apart, and so fix all their features."""

_COPY = re.compile(r"(\.\d+|_(x|y|left|right|copy|dup|duplicated_\d+)|:\d+| \(\d+\))+$")
_ENTITY = "query|doc|document|user|item|place|venue|person"
_ITEM = f"{_ENTITY}|movie|film|product|article|book|song|track|video|listing|hotel|business|session"
_THING = f"{_ITEM}|customer|visitor|member|request|search|topic|impression|record|row|line|sample"
_PERSON = (
    "user|usr|person|customer|cust|visitor|member|account|anon|cookie|participant|subject"
    "|respondent|reviewer|rater|searcher|shopper|buyer|listener|player|student|patient"
)
_MEASURE = re.compile(r"^(n|num) |\b(count|overlap|length|since|until|per)\b")
_LABEL = "label|relevance|judge?ment"
_QUALIFIER = r"true|gold|gt|raw|orig|original|old|new|final|binary|bin|graded|human|is|\d+"
_WORDS_IN_ID = re.compile(
    r".*(paid|laid|valid|grid|hybrid)|(max|min|avg|mean|top)?bid|kid|acid|solid|liquid|fluid|rapid"
    r"|rigid|humid|covid|android|a?void|lipid|vivid|said|raid|madrid|pyramid|centroid|sigmoid"
)

log = logging.getLogger(__name__)


def original_name(column: str) -> str:
    """A name without the suffix that a merge or a repeated header adds: `label.1` is `label`."""
    return _COPY.sub("", column) or column


def _words(column: str) -> str:
    """`movieID` and `Movie-Id` are both `movie id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z\d])|[\W_]+", " ", column)
    return spaced.strip().lower()


def is_id_name(column: str) -> bool:
    """Whether the name alone shows a column to hold ids."""
    pattern = rf"(.* )?(id|uuid|guid)|[qu]id|({_THING}) ?(id|no|nr|key|idx)"
    return bool(re.fullmatch(pattern, _words(column)))


def is_entity_name(column: str) -> bool:
    """Whether a column is named after what a table ranks or ranks for, such as `user`."""
    return bool(re.fullmatch(_ENTITY, _words(column)))


def may_name_id(column: str) -> bool:
    """Whether a column of whole numbers with this name holds ids: `imdbid` does, `bid` not."""
    words = _words(column)
    last = words.rpartition(" ")[2]
    pattern = rf"id .*|(.* )?(ids|idx|sku|isbn|pk)|{_ITEM}|({_THING}) ?(number|num|code|index|hash)"
    glued = last.endswith("id") and not _WORDS_IN_ID.fullmatch(last)
    return bool(glued or re.fullmatch(pattern, words)) and not _MEASURE.search(words)


def may_name_person(column: str) -> bool:
    """Whether a column with one value per query and this name holds users, as `AnonID` does."""
    key = "( ?(id|uuid|guid|no|num|number|code|idx|index|key|hash|name))+"
    pattern = rf"((hashed|anon\w*) )?({_PERSON})( pseudo)?{key}|usr|participant|respondent|reviewer"
    return bool(re.fullmatch(pattern, _words(column)))


def is_label_name(column: str) -> bool:
    """Whether the name alone shows a column to hold labels."""
    words = _words(original_name(column))
    return bool(re.fullmatch(_LABEL, words) or re.fullmatch("rel|grade|target", _words(column)))


def may_name_label(column: str) -> bool:
    """Whether a column of whole numbers with this name holds labels, as `true_label` does."""
    stem = rf"({_LABEL}|labels|relevant|qrels?)"
    pattern = rf"(({_QUALIFIER}) )*{stem}( ({_QUALIFIER}|{stem}|grade))*|y true|ground truth"
    return bool(re.fullmatch(pattern, _words(column)))


def is_index_name(column: str) -> bool:
    """Whether a column is named as pandas names its index."""
    return bool(re.fullmatch(r"index|level \d|unnamed( \d+)+|index level \d+", _words(column)))


def is_row_number_name(column: str) -> bool:
    """Whether the name alone shows a column to number the rows."""
    pattern = r"row ?(n|no|nr|num|number|index|idx|names?)"
    return is_index_name(column) or bool(re.fullmatch(pattern, _words(column)))


def is_time_name(column: str) -> bool:
    """Whether the name alone shows a column to hold points in time."""
    pattern = r"(.* )?(time ?stamp|date ?time|unix ?time)( (s|ms|us|ns|utc))?|date|\w+ed at"
    return bool(re.fullmatch(pattern, _words(column))) and not _MEASURE.search(_words(column))


def may_name_time(column: str) -> bool:
    """Whether a name speaks of time, be it a point in time or a duration."""
    pattern = r"(time|stamp|date|\b(ts|dt|at|on|day|epoch|when|created|updated))\b"
    return bool(re.search(pattern, _words(column))) and not _MEASURE.search(_words(column))


def is_whole(values: Numbers) -> bool:
    """Whether a column has values, and only whole numbers."""
    fractions = any((part - np.floor(part) > 0).any() for part in (values[:SAMPLE], values))
    return not fractions and not np.isnan(values).all()


def is_time_stamp(column: str, values: Numbers) -> bool:
    """Whether numbers are Unix times, dates such as 20240131, or a spreadsheet's dates.

    Under a name that does not speak of time, all values must fall in the years 2001 to 2039,
    which amounts of money or bytes hardly ever do.
    """
    sample = values[:: len(values) // SAMPLE + 1].astype(np.float64)
    sample = sample[sample > 0]
    if not len(sample) or sample.min() < 20_000:
        return False
    low, high, words = sample.min(), sample.max(), _words(column)
    if re.search(r"(date|^day|\bdt)$", words) and high < 60_000:
        return True
    if may_name_time(column):
        spans = [(3e8 * unit, 2.5e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]
        spans += [(1900e4 * unit, 2100e4 * unit) for unit in (1, 1e2, 1e4, 1e6)]
    elif len(sample) >= MIN_ROWS:
        spans = [(1e9 * unit, 2.2e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]
        if (sample % 10_000 <= 1232).all() or low > 1e9:  # Months and days, if they are exact.
            spans += [(2001e4 * unit, 2040e4 * unit) for unit in (1, 1e4, 1e6)]
    else:
        return False
    return any(start <= low and high <= end for start, end in spans)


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

    def numbers_rows(self, column: str, values: Numbers) -> bool:
        """Whether whole numbers count the rows, in this order or in one that they once had."""
        if len(values) < MIN_ROWS or np.isnan(values).any():
            return False
        counts = bool((np.diff(values) == 1).all())
        if self.queries is None:
            return counts and values[0] in (0, 1) and "rank" not in column.lower()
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
    values, labels = values[known], labels[known].astype(np.float32)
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


def log_perfect_columns(path: str | Path, data: RankingSet, first: int = 0) -> None:
    """Name the `perfect_columns`. They stay, as only the user knows how they were made."""
    if data.judged and (names := perfect_columns(data, first)):
        log.warning(
            "%s: %s ranks perfectly on its own. If it was made from the labels, "
            "leave it out with columns.drop=[%s].",
            path,
            f"column '{names[0]}'" if len(names) == 1 else f"each of {listing(names)}",
            ",".join(names[:40]),
        )
