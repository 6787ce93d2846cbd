"""Sum the sessions of each query into one list, which holds each distinct row once."""

from dataclasses import replace

import numpy as np
import polars as pl

from neurank.data.clicks.impressions import Impressions, Ints, impressions_per_row, was_shown
from neurank.data.groups import row_hashes
from neurank.data.means import mean_per_key
from neurank.data.ranking_set import RankingSet, shuffle_keys
from neurank.io.mapped import row_blocks

AVERAGED = ("propensity", "teacher")
"""The role columns of which a pooled row gets the mean over its impressions."""


def row_keys(data: RankingSet) -> np.ndarray:
    """A hash that rows share if they have one group, one document and the same inputs."""
    keys = shuffle_keys(data.groups).repeat(data.sizes)
    if data.columns:
        keys += np.concatenate([row_hashes(block) for block in row_blocks(data.matrix)])
    if data.collection is not None:
        keys += shuffle_keys(pl.Series(data.collection.query_texts()), seed=1)
    if data.id_columns.get("document", "") is not None:  # Otherwise it is only the row's place.
        keys += shuffle_keys(data.documents, seed=2)
    return keys


def distinct(keys: np.ndarray) -> tuple[Ints, Ints]:
    """The place of each distinct key, in the keys' order, and each key's number among those."""
    numbers = pl.Series(keys).rank("dense").to_numpy().astype(np.int64) - 1
    places = np.empty(numbers.max(initial=-1) + 1, np.int64)
    places[numbers] = np.arange(len(keys))
    return places, numbers


def pooled(log: RankingSet) -> tuple[RankingSet, Ints]:
    """The log as an aggregated one, and for each of its rows the pooled row that stands for it.

    Lists that share a row are one query's. The result does not depend on the names or the order of
    the sessions, nor on whether they were summed before. A list's weight multiplies its counts.
    """
    # A graded list that was never shown stands apart from its query's sessions.
    samples, numbers = distinct(row_keys(log) + was_shown(log).repeat(log.sizes))
    lists = _lists_of_distinct_rows(log, numbers)
    order = np.argsort(lists, kind="stable")
    rows, new_rows = samples[order], np.argsort(order)[numbers]
    offsets = np.concatenate([[0], np.bincount(lists).cumsum()])

    entries = Impressions.of(log)
    if log.row_weights is not None:
        weights = log.row_weights[entries.rows]
        entries = entries._replace(counts=entries.counts * weights, clicks=entries.clicks * weights)
    entries = entries.summed(new_rows)
    shown = impressions_per_row(log)
    averages = {
        role: mean_per_key(log.role_columns[role], new_rows, shown)
        for role in AVERAGED
        if role in log.role_columns
    }
    sums = log.rearranged(log.query_index[rows[offsets[:-1]]], rows, offsets)
    return replace(
        sums,
        queries=pl.int_range(len(sums), eager=True).cast(pl.String).str.zfill(10),
        people=sums.groups,
        labels=entries.rates(len(rows)),
        raw_labels=None,
        unranked=sums.unranked.clear(),
        weights=None,
        role_columns=entries.as_role_columns(len(rows)) | averages,
    ), new_rows


def _lists_of_distinct_rows(log: RankingSet, numbers: Ints) -> Ints:
    """Rows are in one list if a chain of sessions joins them. Lists follow their first rows."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count, first_in_session = numbers.max() + 1, numbers[log.offsets[:-1]].repeat(log.sizes)
    links = coo_array((np.ones(len(numbers), bool), (numbers, first_in_session)), (count, count))
    return np.asarray(connected_components(links, directed=False)[1], np.int64)
