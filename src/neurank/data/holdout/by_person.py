"""Hold out each person's latest ratings, or a random draw of them."""

import logging

import polars as pl

from neurank.data.collection import PAIR, Collection
from neurank.data.holdout.areas import areas_of
from neurank.data.holdout.parts import (
    Part,
    at_home,
    distinct,
    hide,
    is_ordered,
    oldest_first,
    shuffled,
    split_off_last,
)
from neurank.errors import NeurankError

log = logging.getLogger(__name__)


def by_person(
    collection: Collection,
    ratings: pl.DataFrame,
    kind: str | None,
    size: int,
    min_ratings: int,
    seed: int,
) -> list[Part]:
    """One part, with a request for each person. Its folds are drawn later."""
    if kind is None and not is_ordered(ratings):
        log.warning(
            "No dates were found, so a random draw is held out, not the latest ratings. "
            "If a table has dates, name their column in data.columns.date."
        )
        kind = "random"
    remedy = "Lower data.holdout.min_ratings and data.holdout.size."
    active = of_active_people(distinct(ratings), min_ratings, remedy).with_columns(query="person")
    in_turn = shuffled(active, seed) if kind == "random" else in_known_order(active)
    held, history = split_off_last(in_turn, size)
    return [at_home(hide(collection, held, PAIR), held, history, areas_of(collection))]


def of_active_people(ratings: pl.DataFrame, min_ratings: int, remedy: str) -> pl.DataFrame:
    """The ratings of those who have at least `min_ratings`. If nobody has, it refuses."""
    count = pl.len().over("person")
    active = ratings.filter(count >= min_ratings)
    if active.is_empty():
        most = ratings.select(count.max()).item() or 0
        raise NeurankError(f"Nobody rated {min_ratings} items; the most is {most}. {remedy}")
    return active


def in_known_order(ratings: pl.DataFrame) -> pl.DataFrame:
    """`oldest_first`, or a refusal if nothing says which are the oldest."""
    if not is_ordered(ratings):
        raise NeurankError(
            "These ratings have no dates. Name the column that orders each person's with "
            "data.columns.order=COLUMN, or use data.holdout.kind=random."
        )
    moment = "date" if ratings["date"].count() else "order"
    if lacking := ratings[moment].null_count():
        log.warning("%d ratings have no %s, and count as the oldest.", lacking, moment)
    return oldest_first(ratings)
