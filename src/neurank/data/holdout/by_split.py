"""Ratings that train, validate and test: by a given split, or by leaving one out."""

import logging

import numpy as np
import polars as pl

from neurank.data.collection import PAIR, Collection
from neurank.data.holdout.areas import areas_of
from neurank.data.holdout.by_person import in_known_order, of_active_people
from neurank.data.holdout.parts import (
    Part,
    at_home,
    distinct,
    hide,
    oldest_first,
    shuffled,
    split_off_last,
)
from neurank.data.ranking_set import Role, shuffle_keys
from neurank.errors import NeurankError

LEAVE_ONE_OUT_RATINGS = 3
"""One to test, one to validate, and a history."""

log = logging.getLogger(__name__)


def leave_one_out(
    collection: Collection,
    ratings: pl.DataFrame,
    is_asked: pl.Expr,
    min_ratings: int,
    most_training: int,
    seed: int,
) -> list[Part]:
    """Each person's last item tests, and the one before it is the ranker's label.

    Both are hidden for those who are not asked too, so that a sample estimates the whole figure.
    """
    needs = (
        "leave_one_out needs one to test, one to train and one as history. Give longer histories."
    )
    ratings = of_active_people(distinct(ratings.drop("split")), LEAVE_ONE_OUT_RATINGS, needs)
    test, known = split_off_last(in_known_order(ratings), 1)
    validation, train = split_off_last(known, 1)
    visible = hide(collection, pl.concat([validation, test]), PAIR)
    asked = of_active_people(
        ratings.filter(is_asked), min_ratings, "Lower data.holdout.min_ratings."
    )
    validation, test = (held.join(asked, "person", "semi") for held in (validation, test))
    keys = shuffle_keys(validation["person"], validation["person"], seed=seed)
    validation = validation[np.sort(np.argsort(keys, kind="stable")[:most_training])]
    log.info(
        "The last item of %s people tests, and the ranker learns from the one before it%s.",
        f"{len(test):,}",
        f", of {len(validation):,} of them" * (len(validation) < len(test)),
    )
    areas = areas_of(collection)
    return [
        at_home(visible, *_of_queries(validation, train, "@train"), areas, Role.TRAIN),
        at_home(visible, *_of_queries(test, known), areas, Role.TEST),
    ]


def by_given_split(
    collection: Collection,
    ratings: pl.DataFrame,
    is_asked: pl.Expr,
    size: int,
    min_held: int,
    seed: int,
) -> list[Part]:
    """A part that trains the ranker without any test rating, and a part that tests it.

    Features learn from the training ratings alone. The validation ratings are the first part's
    labels, and history in the second.
    """
    train, validation, test = divide(ratings)
    visible = hide(collection, pl.concat([validation, test]), PAIR)
    train, validation, test = (distinct(r.filter(is_asked)) for r in (train, validation, test))
    if min_held > 1:
        check_rankable(test, "test")
        check_rankable(validation, "validation")
    if len(validation):
        answers, history, learning = validation, train, visible
        source = "validation ratings"
    else:
        latest = follows(test, train)
        in_turn = oldest_first(train) if latest else shuffled(train, seed)
        answers, history = _inner_holdout(in_turn, size, min_held)
        learning = hide(visible, answers, PAIR)
        source = "latest training ratings" if latest else "training ratings that are drawn"
    log.info(
        "The given split tests %s ratings of %s people. The ranker learns from %s %s.",
        *(f"{len(test):,}", f"{test['person'].n_unique():,}", f"{len(answers):,}", source),
    )
    if new := test.join(train, on="person", how="anti")["person"].n_unique():
        log.info("%s of the tested people have no training rating.", f"{new:,}")
    areas, known = areas_of(collection), pl.concat([train, validation])
    return [
        at_home(learning, *_of_queries(answers, history, "@train"), areas, Role.TRAIN),
        at_home(visible, *_of_queries(test, known), areas, Role.TEST),
    ]


def _of_queries(
    held: pl.DataFrame, history: pl.DataFrame, suffix: str = ""
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Both with a `query`, which is the person's id and `suffix`."""
    query = pl.col("person") + suffix
    history = history.filter(pl.col("person").is_in(held["person"].unique().implode()))
    return held.with_columns(query=query), history.with_columns(query=query)


def _inner_holdout(
    train: pl.DataFrame, size: int, min_held: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The last fifth of each person's training ratings, up to `size`; and the rest."""
    count = pl.len().over("person")
    active = train.filter(count > min_held)
    if active.is_empty():
        raise NeurankError(
            f"Nobody has {min_held + 1} training ratings, so the ranker has nothing to learn "
            "from. Give the split validation ratings."
        )
    return split_off_last(active, (count // 5).clip(min_held, size))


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
