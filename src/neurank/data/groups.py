"""Which queries stay together in folds and tests: a person's, and those that are repeated.

A model that has trained on a query can learn its answers by heart, so a test on another list of the
same query says nothing about new queries.
"""

import logging
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.ranking_set import RankingSet

LARGEST_SHARE = 1 / 3
"""A group with more of the queries than this leaves too little for the other folds."""
FEWEST_LISTS = 10
"""Fewer different lists than this are a fixed set of candidates, and no repeated queries."""
ROWS, TEXT = UNNAMED = ("their rows", "a query's text")
"""The keys that are no column of the user's."""
LEAST_AGREEMENT = 0.1
"""The correlation between a label and the other labels of its candidate."""
SAMPLE = 1000
CELLS_AT_ONCE = 1 << 20

log = logging.getLogger(__name__)


def with_repeats_together(data: RankingSet, keys: Mapping[str, pl.Series]) -> RankingSet:
    """Join the groups of queries that share a value of any key, unless `data.group` is given.

    Args:
        data: The queries, whose groups are kept or merged.
        keys: By column name, a value for each query. A null joins nothing.

    Returns:
        The data with its new groups. If most queries would end in one group, it keeps the old ones
        and holds a question, which is asked only if folds are to be drawn.
    """
    keys = {name: values for name, values in keys.items() if _repeats(values)}
    if not keys or "group" in data.id_columns or data.group_question:
        return data
    groups = _connected([data.groups, *keys.values()])
    if groups.equals(data.groups):
        return data
    largest = _largest(groups)
    if largest > max(LARGEST_SHARE * len(data), *map(_largest, [data.groups, *keys.values()])):
        return replace(data, group_question=_question(data, [*keys], largest))
    log.info(
        "Lists that share %s stay together in folds and tests: %s lists in %s groups.",
        *(" or ".join(keys), f"{len(data):,}", f"{groups.n_unique():,}"),
    )
    return replace(data, grouping=groups)


def with_copies_together(data: RankingSet) -> RankingSet:
    """Join the lists whose features are the same in every row.

    Data that is split by the user or in time is left as it is.
    """
    if data.roles is not None or data.times is not None or not data.columns:
        return data
    copies = pl.Series(np.add.reduceat(row_hashes(data.matrix), data.offsets[:-1]))
    copies = copies.set(pl.Series(data.sizes < 2), None)
    if copies.n_unique() < FEWEST_LISTS or _largest(copies) > LARGEST_SHARE * len(data):
        return data
    return with_repeats_together(data, {ROWS: copies})


def same_text(texts: pl.Series) -> pl.Series:
    """Texts as keys, without regard to letter case and spacing."""
    words = texts.str.to_lowercase().str.extract_all(r"\S+")
    return words.list.join(" ").replace("", None)


def brings_back_candidates(data: RankingSet, key: pl.Series) -> bool:
    """Whether a key acts as a repeated query does: its lists hold the same candidates again.

    That must hold for half of the rows whose key is repeated, and twice as often as by chance.
    """
    if key.n_unique() < FEWEST_LISTS:
        return False
    by_chance = key.gather(np.random.default_rng(0).permutation(len(key)))
    for candidates in _identities(data):
        share = _recurring_share(data, key, candidates)
        if share >= 0.5 and share >= 2 * _recurring_share(data, by_chance, candidates):
            return True
    return False


def repeats_labels(data: RankingSet, key: pl.Series) -> bool:
    """Whether a candidate's labels under a key predict its next one, so that they can be learned.

    Hotels recur under a destination too, but what one guest clicks says little about the next.
    """
    for candidates in _identities(data):
        rows = _rows(data, key, candidates).with_columns(label=data.labels).drop_nulls()
        count, total = (one.over("key", "candidate") for one in (pl.len(), pl.sum("label")))
        rows = rows.with_columns(others=(total - pl.col("label")) / (count - 1)).filter(count > 1)
        if np.nan_to_num(rows.select(pl.corr("label", "others")).item() or 0) >= LEAST_AGREEMENT:
            return True
    return False


def _rows(data: RankingSet, key: pl.Series, candidates: pl.Series) -> pl.DataFrame:
    per_query = pl.DataFrame({"key": key, "group": data.groups})
    return per_query[data.query_index].with_columns(candidate=candidates)


def _identities(data: RankingSet) -> list[pl.Series]:
    """What tells candidates apart: their ids, or else the columns that vary most in a list."""
    if data.id_columns.get("document"):
        return [data.documents]
    rows = min(len(data.labels), SAMPLE)
    sample = pl.from_numpy(data.matrix[:rows], orient="row")
    variety = sample.group_by(pl.Series(data.query_index[:rows])).n_unique().sum().row(0)[1:]
    return [pl.Series(data.matrix[:, place]) for place in np.argsort(variety)[-5:]]


def _recurring_share(data: RankingSet, key: pl.Series, candidates: pl.Series) -> float:
    """Of the rows whose key is in several groups, the share whose candidate is too."""
    rows = _rows(data, key, candidates)
    groups = pl.col("group").n_unique()
    repeated = rows.drop_nulls().filter(groups.over("key") > 1)
    return repeated.select((groups.over("key", "candidate") > 1).mean()).item() or 0


def row_hashes(matrix: NDArray[np.float32]) -> NDArray[np.uint64]:
    """A hash of each row's values. A sum of them is a hash of a list, in any order."""
    weights = np.random.default_rng(0).integers(2**63, size=matrix.shape[1], dtype=np.uint64) | 1
    blocks = np.array_split(matrix, matrix.size // CELLS_AT_ONCE + 1)
    sums = np.concatenate([block.view(np.uint32) @ weights for block in blocks])
    return (sums ^ (sums >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)


def _repeats(values: pl.Series) -> bool:
    """Whether some queries share a value, though not all."""
    return 1 < values.drop_nulls().n_unique() < values.count()


def _largest(groups: pl.Series) -> int:
    return int(groups.drop_nulls().unique_counts().to_numpy().max(initial=0))


def _connected(keys: list[pl.Series]) -> pl.Series:
    """Each query's connected component, named by the first of its values of the first key."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = len(keys[0])
    own = np.tile(np.arange(count), len(keys))
    earliest = np.concatenate([_first_with_same_value(key) for key in keys])
    links = coo_array((np.ones(len(own)), (own, earliest)), shape=(count, count))
    components = connected_components(links, directed=False)[1]
    queries = pl.DataFrame({"name": keys[0], "component": components})
    return queries.select(pl.min("name").over("component")).to_series()


def _first_with_same_value(key: pl.Series) -> NDArray[np.uint32]:
    queries = key.to_frame("key").with_row_index()
    first = pl.when(pl.col("key").is_null()).then("index").otherwise(pl.min("index").over("key"))
    return queries.select(first).to_series().to_numpy()


def _question(data: RankingSet, keys: list[str], largest: int) -> str:
    linking = [name for name in (*keys, data.id_columns.get("person")) if name]
    choices = [f"data.group={'COLUMN' if name in UNNAMED else name}" for name in linking]
    return (
        f"Lists that share {' or '.join(linking)} should be in one fold, but that would join "
        f"{largest:,} of the {len(data):,} lists. Say what the test must not have met, "
        f"with {' or '.join(choices)}. "
        "To test on later lists instead, give data.time=COLUMN."
    )
