"""Checks that a held-out rating's review can be found, so that it is held out too.

The raters seem to be among the reviewers under other ids if:

- a review misses its rating only by letter case or leading zeros;
- no reviewer is a rater, unless both tables have ids of one form and dates that seldom coincide;
- a reviewer shares five or more visits with one rater, by venue and day or as exactly the same
  venues;
- a tenth of the reviewers with five or more reviews each keep to one rater's venues, beyond chance.
"""

import logging
from pathlib import Path

import polars as pl

from neurank.data.collection import PAIR
from neurank.data.matching import respelled
from neurank.errors import FileError
from neurank.io.faults import shorten

MIN_SHARED = 5
"""With fewer venues in common than this, a reviewer and a rater may be alike by chance."""
SAMPLE = 200
"""Ids that were assigned anew show in this many reviewers."""

log = logging.getLogger(__name__)


def check_reviewers(path: str | Path, reviews: pl.DataFrame, ratings: pl.DataFrame) -> None:
    """Refuse reviews that seem to be the raters' own, under other ids."""
    unmatched = reviews.join(ratings, on=PAIR, how="anti")
    if len(unmatched):
        unreviewed = ratings.join(reviews, on=PAIR, how="anti")
        fault = (
            _respelled(unmatched, unreviewed)
            or _strangers(reviews, ratings)
            or _same_days(unmatched, unreviewed)
            or _same_venues(unmatched, unreviewed)
            or _among_venues(unmatched, unreviewed)
        )
        if fault:
            raise FileError(
                path,
                f"{fault}, so the reviews of held-out ratings would stay in. Use the same ids in "
                "both tables (data.columns.person names their column), or give "
                "data.outside_reviews=true if these reviewers are other people.",
            )
    matched = len(reviews) - len(unmatched)
    log.info("%s: %s of %s reviews belong to a rating.", path, f"{matched:,}", f"{len(reviews):,}")


def _respelled(reviews: pl.DataFrame, ratings: pl.DataFrame) -> str | None:
    if near := respelled(reviews.select(PAIR), ratings.select(PAIR)).head(1).rows():
        theirs, ours = map(shorten, near[0])
        return f"It has the person and item '{theirs}' where the ratings have '{ours}'"
    return None


def _strangers(reviews: pl.DataFrame, ratings: pl.DataFrame) -> str | None:
    """If no reviewer is a rater, both must have ids of one form, and dates that tell them apart."""
    reviewers, raters = reviews["person"].unique().sort(), ratings["person"].unique().sort()
    if reviewers.is_in(raters.implode()).any():
        return None
    forms = [
        set(ids.str.replace_all(r"\pL", "a").str.replace_all(r"\d+", "0"))
        for ids in (reviewers, raters)
    ]
    dated = not reviews["date"].has_nulls() and not ratings["date"].has_nulls()
    coinciding = _days(reviews).join(_days(ratings), on=["venue", "day"], how="semi")
    alike = forms[0] == forms[1] and all("0" in form for form in forms[0])
    if alike and dated and len(coinciding) < 0.1 * min(len(reviews), len(ratings)):
        return None
    return (
        f"No reviewer is a rater: it has people like '{shorten(reviewers[0])}', and the ratings "
        f"like '{shorten(raters[0])}'"
    )


def _same_days(reviews: pl.DataFrame, ratings: pl.DataFrame) -> str | None:
    """A reviewer whose reviews mostly fall on the venues and days of one rater's ratings."""
    visit = ["venue", "day"]
    if _days(ratings)["day"].n_unique() < MIN_SHARED:
        return None
    twins = (
        _days(reviews)
        .with_columns(total=pl.len().over("person"))
        .join(_days(ratings).unique(visit, keep="none"), on=visit)
        .filter((pl.col("rating") == pl.col("rating_right")).fill_null(True))
        .group_by("person", "person_right")
        .agg(pl.len(), pl.first("total"))
        .filter(pl.col("len") >= MIN_SHARED, pl.col("len") >= 0.8 * pl.col("total"))
    )
    return _twin(twins, "on the same days")


def _same_venues(reviews: pl.DataFrame, ratings: pl.DataFrame) -> str | None:
    """A reviewer of exactly the venues that one rater, and only one, rated."""
    theirs, ours = (
        table.group_by("person")
        .agg(pl.col("venue").unique().sort())
        .filter(pl.col("venue").list.len() >= MIN_SHARED)
        .with_columns(pl.col("venue").list.join("\n"))
        .unique("venue", keep="none")
        for table in (reviews, ratings)
    )
    return _twin(theirs.join(ours, on="venue"), "and no others")


def _among_venues(reviews: pl.DataFrame, ratings: pl.DataFrame) -> str | None:
    """Many reviewers whose venues are nearly all one rater's, and too rarely rated for chance."""
    ratings = ratings.unique(PAIR).with_columns(
        share=pl.len().over("venue") / pl.col("person").n_unique(), rated=pl.len().over("person")
    )
    reviews = reviews.unique(PAIR).with_columns(total=pl.len().over("person"))
    sample = reviews.filter(pl.col("total") >= MIN_SHARED)["person"].unique().sort()
    sample = sample.gather_every(len(sample) // SAMPLE + 1)
    twins = (
        reviews.filter(pl.col("person").is_in(sample.implode()))
        .join(ratings, on="venue")
        .filter((pl.col("rating") == pl.col("rating_right")).fill_null(True))
        .group_by("person", "person_right")
        .agg(pl.len(), pl.first("total", "rated"), chance=pl.col("share").product())
        .filter(
            pl.col("len") >= pl.max_horizontal(0.8 * pl.col("total"), 0.2 * pl.col("rated")),
            pl.col("chance") * ratings["person"].n_unique() < 0.001,
        )
    )
    many = twins["person"].n_unique() >= max(3, 0.1 * len(sample))
    return _twin(twins, "and hardly any others") if many else None


def _days(table: pl.DataFrame) -> pl.DataFrame:
    return table.select(*PAIR, "rating", day=pl.col("date").dt.date()).drop_nulls("day")


def _twin(twins: pl.DataFrame, how: str) -> str | None:
    if twins.is_empty():
        return None
    reviewer, rater = map(shorten, twins.select("person", "person_right").sort(pl.all()).row(0))
    return f"'{reviewer}' reviews the items that '{rater}' rated, {how}"
