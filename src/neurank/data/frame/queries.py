"""The columns that say something of each query: its weight, time, split and group."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.frame.roles import owner_of_each_row, tells_lists_apart
from neurank.data.groups import (
    brings_back_candidates,
    repeats_labels,
    same_text,
    with_copies_together,
    with_repeats_together,
)
from neurank.data.ranking_set import SPLIT_WORDS, RankingSet, Role
from neurank.data.roles import REPEATS, cells, has_name, hints_at, original_name
from neurank.data.split_columns import parts_of
from neurank.errors import FileError
from neurank.io.table import Table

log = logging.getLogger(__name__)


def with_query_columns(data: RankingSet, table: Table, found: Mapping[str, str]) -> RankingSet:
    """The data with what the table's columns of weights, times, groups and splits say."""
    rows, query = _first_rows(data), found["query"]
    if "weight" in found:
        data = replace(data, weights=_weights(table, query, found["weight"])[rows])
    if "time" in found:
        data = replace(data, times=_times(table, query, found["time"])[rows])
    if "group" in found:
        remedy = "Give data.group a column that has one value in all rows of a list."
        groups = owner_of_each_row(table, found["group"], query, "is in two groups", remedy)
        data = replace(data, grouping=groups.gather(rows))
    if "split" in found and found["split"] == found.get("randomised"):  # Those lists are the test.
        is_test = table.numbers(found["split"]).to_numpy()[rows, None] > 0
        data = replace(data, roles=np.where(is_test, Role.TEST, Role.TRAIN).astype(np.int8))
    elif "split" in found and data.judged:
        data = replace(data, roles=_fold_roles(table, query, found["split"])[rows])
    return data


def with_repeated_queries(
    data: RankingSet, table: Table, query: str, others: Collection[str]
) -> RankingSet:
    """Group the lists that a column such as `query_text`, or their rows, show to be one query.

    Args:
        data: The table's rows.
        table: The table.
        query: Its column of list ids.
        others: Its columns that have no role. One whose lists hold the same candidates is a query
            if a word of its name says so. If not, it is asked about before folds are drawn.
    """
    keys = {
        column: same_text(cells(table, column).gather(_first_rows(data)))
        for column in others
        if tells_lists_apart(table, column, query)
    }
    certain = {
        column: values
        for column, values in keys.items()
        if has_name(original_name(column), REPEATS)
        or (hints_at(column, "query") and brings_back_candidates(data, values))
    }
    data = with_copies_together(with_repeats_together(data, certain))
    if data.group_question or data.roles is not None or data.times is not None:
        return data
    for column, values in keys.items():
        if brings_back_candidates(data, values) and repeats_labels(data, values):
            question = (
                f"{table.path}: Lists with the same '{column}' hold the same candidates. If it "
                f"names their query, give data.group={column}. If not, give data.group=false."
            )
            return replace(data, group_question=question)
    return data


def log_divided_groups(data: RankingSet, table: Table, split: str) -> None:
    """A given split is the user's protocol, so it stands even if it divides a group."""
    if data.roles is None:
        return
    tested = data.groups.filter(data.roles[:, 0] == Role.TEST)
    trained = data.groups.filter(data.roles[:, 0] == Role.TRAIN)
    if shared := len(set(tested) & set(trained)):
        log.warning(
            "%s: '%s' both trains and tests on %d %s. To test on new ones only, "
            "give data.split=false.",
            *(table.path, split, shared, data.group_unit),
        )


def _first_rows(data: RankingSet) -> NDArray[np.int64]:
    """For each query, one of its rows in the table."""
    return data.positions[data.offsets[:-1]]


def _weights(table: Table, query: str, column: str) -> NDArray[np.float64]:
    weights = table.numbers(column)
    table.refuse((weights < 0).fill_null(True), column, "is not a weight", "Give 0 or more.")
    refuse_divided(table, query, weights, "has two weights")
    return weights.to_numpy()


def _times(table: Table, query: str, column: str) -> NDArray[np.float64]:
    """For each row, the time of its query's last row, so that no later label trains early."""
    times = table.times(column)
    remedy = "Give each row its time. If 0 is a time, give data.date_format=%s."
    table.refuse(times.is_null(), column, "is missing", remedy)
    rows = pl.DataFrame({"query": table.ids(query), "time": times})
    return rows.select(pl.max("time").over("query")).to_series().to_numpy()


def _fold_roles(table: Table, query: str, split: str) -> NDArray[np.int8]:
    """Each row's `Role` in each fold, from split names or the number of its test fold."""
    values = parts_of(table, split).fill_null(table.ids(split).str.to_lowercase())
    numbers = values.str.strip_prefix("fold").str.strip_chars(" _").cast(pl.Int64, strict=False)
    if not numbers.has_nulls():
        refuse_divided(table, query, numbers, "is in two folds")
        if not 3 <= (count := numbers.n_unique()) <= 100:
            message = f"'{split}' numbers {count} folds. Give 3 to 100, or data.split=false."
            raise FileError(table.path, message)
        test_fold = numbers.rank("dense").to_numpy().astype(int) - 1
        after = (test_fold[:, None] - np.arange(count)) % count
        by_fold = np.select([after == 0, after == 1], [Role.TEST, Role.VALIDATION], Role.TRAIN)
        return by_fold.astype(np.int8)
    roles = values.replace_strict(
        {word: int(role) for word, role in SPLIT_WORDS.items()}, default=None
    )
    table.refuse(roles.is_null(), split, "is not train, validation or test")
    refuse_divided(table, query, roles, "is in two splits")
    return roles.to_numpy().astype(np.int8)[:, None]


def refuse_divided(table: Table, query: str, values: pl.Series, problem: str) -> None:
    """Raise unless all rows of a query have one of the `values`."""
    rows = pl.DataFrame({"query": table.ids(query), "value": values})
    differs = rows.select(pl.col("value") != pl.col("value").first().over("query")).to_series()
    table.refuse(differs, query, problem, f"Give all its rows the same {values.name}.")
