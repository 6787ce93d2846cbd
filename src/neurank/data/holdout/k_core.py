"""Keep a ranker from learning how the data was filtered.

In k-core data every item has k ratings or more, so one with fewer visible ratings must be
somebody's answer. Nearly any feature reveals that count. So the answers that such items have in
excess are marked, and rankers take them as not relevant. No candidate or test label changes.

Such items keep as many answers per visible rating as items with k to 2k ratings have, by a seeded
draw. k is the commonest count among the least rated tenth of the file's items.
"""

import polars as pl

from neurank.data.collection import Collection
from neurank.data.holdout.areas import hashed


def rater_counts(collection: Collection) -> pl.DataFrame:
    """Each rated `venue`, with the `count` of people who rated it."""
    rated = collection.reviews.drop_nulls(["person", "rating"])
    return rated.group_by("venue").agg(count=pl.col("person").n_unique().cast(pl.Int64))


def core_of(whole: Collection) -> int:
    """The k of the data: the commonest count among the least rated tenth of the items.

    The lowest count would be wrong where people were filtered after the items.
    """
    count = pl.col("count")
    lowest = rater_counts(whole).filter(count <= count.quantile(0.1, "lower"))
    return int(lowest.select(count.mode().min()).item())


def surplus_answers(
    answers: pl.DataFrame, venues: pl.DataFrame, core: int, seed: int
) -> pl.DataFrame:
    """The `query` and `venue` of the answers that items with fewer than `core` ratings owe to that.

    Such items keep as many answers per visible rating as those with `core` to twice as many
    ratings have. The surplus is a seeded draw.

    Args:
        answers: The relevant pairs of `query` and `venue`.
        venues: Each `venue` that may be a candidate, with its `count` of visible ratings.
        core: The k of the data.
        seed: Seeds the draw.
    """
    count = pl.col("count")
    answers = answers.join(venues, on="venue").with_columns(person="query")
    is_usual = count.is_between(core, 2 * core, "left")
    if answers.filter(is_usual).is_empty():
        is_usual = pl.lit(True)
    rate = len(answers.filter(is_usual)) / max(venues.filter(is_usual)["count"].sum(), 1)
    allowed = venues.filter(count < core).group_by("count").agg(allowed=rate * count.sum())
    drawn = answers.sort(hashed(answers, seed), "query", "venue")
    drawn = drawn.join(allowed, on="count", maintain_order="left")
    is_surplus = pl.int_range(pl.len()).over("count") >= pl.col("allowed").round()
    return drawn.filter(is_surplus).select("query", "venue")
