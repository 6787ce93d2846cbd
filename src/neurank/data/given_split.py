"""Ratings whose column `split` says which of them train, validate and test."""

import logging

import polars as pl

from neurank.data.collection import PAIR
from neurank.errors import NeurankError

log = logging.getLogger(__name__)


def divide(ratings: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The training, validation and test ratings. A pair that is in several stays in the last."""
    test = ratings.filter(split="test")
    if test.is_empty():
        raise NeurankError(
            "The given split has no test ratings. Mark some, or ignore it with data.split=false."
        )
    others = ratings.join(test, on=PAIR, how="anti")
    validation = others.filter(split="validation")
    train = others.filter(split="train").join(validation, on=PAIR, how="anti")
    if repeated := len(ratings) - len(train) - len(validation) - len(test):
        log.warning(
            "%s ratings are left out, as a later part of the split has the same person and item.",
            f"{repeated:,}",
        )
    if train.is_empty():
        raise NeurankError(
            "The given split has no training ratings. Mark some, or ignore it with "
            "data.split=false."
        )
    return train, validation, test


def follows(test: pl.DataFrame, train: pl.DataFrame) -> bool:
    """Whether nine in ten test ratings are no earlier than all of their person's training ones."""
    moment = "date" if train["date"].count() else "order"
    last = train.group_by("person").agg(last=pl.max(moment))
    is_later = pl.col(moment) >= pl.col("last")
    share: float | None = test.join(last, on="person").select(is_later.mean()).item()
    return share is not None and share >= 0.9


def check_rankable(held: pl.DataFrame, part: str) -> None:
    """Refuse ratings that are to be ranked among themselves, if most people have only one."""
    counts = held.group_by("person").agg(pl.col("venue").n_unique())["venue"]
    if 2 * (counts == 1).sum() > len(counts):
        raise NeurankError(
            f"Most people have one {part} rating, which any model ranks first. Rank it among "
            "unrated items with data.holdout.negatives=all, or a number such as 100."
        )
