"""For the libraries' settings that read the order of the rows, which in a RankingSet is random."""

import numpy as np

from neurank.data.ranking_set import RankingSet
from neurank.errors import UnsupportedError
from neurank.evaluation.kernels import Ints


def display_positions(train: RankingSet, setting: str) -> Ints:
    """Where each row was shown, from 1. `setting` is the one that needs to know."""
    if "position" not in train.role_columns:
        raise UnsupportedError(
            f"ranker.{setting} needs the order in which the results were shown. Name that column "
            "with data.position=COLUMN, or with position= for a frame in Python."
        )
    if "impressions" in train.role_columns:
        raise UnsupportedError(f"ranker.{setting} needs sessions, and this log is aggregated.")
    return train.role_columns["position"]


def in_shown_order(train: RankingSet, setting: str) -> RankingSet:
    """`train` with each query's rows as they were shown."""
    shown = display_positions(train, setting)
    rows = np.lexsort((shown, train.query_index))
    return train.rearranged(np.arange(len(train)), rows, train.offsets)


def in_time_order(train: RankingSet, setting: str) -> RankingSet:
    """`train` with its queries as they were asked."""
    if train.times is None:
        raise UnsupportedError(
            f"ranker.{setting} needs the order in which the queries were asked. Name that column "
            "with data.time=COLUMN, or with time= for a frame in Python."
        )
    return train.take(np.argsort(train.times, kind="stable"))
