"""The Yelp Open Dataset. A business's `stars` and `review_count` hold the answer: never read."""

import logging
import tarfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from neurank.data.collection import Collection, VenueData
from neurank.data.holdout import Holdout
from neurank.data.yelp.files import YelpFile, find, opened
from neurank.errors import FileError, unknown
from neurank.io.faults import refuse, shorten
from neurank.io.ids import with_ids
from neurank.io.lists import parse_lists
from neurank.io.table import Table
from neurank.settings import InputFile, Name, checked

_NO_USERS = pl.DataFrame(), pl.DataFrame()

log = logging.getLogger(__name__)


@checked("data")
def read_yelp(
    path: InputFile,
    city: Name | None = None,
    state: Name | None = None,
    holdout: Holdout | None = None,
) -> VenueData:
    """Read the Yelp Open Dataset, and hold out some of each person's ratings as a request.

    Args:
        path: The folder of Yelp's files, or its tar archive.
        city: Keep only the businesses in this city. Other reviews are never held in memory.
        state: Keep only the businesses in this state.
        holdout: Which ratings to hold out. By default, each person's latest.

    Returns:
        The collection without the held-out reviews, and their labels.

    Example:
        >>> data = read_yelp("yelp_dataset.tar", city="Tucson")  # doctest: +SKIP
    """
    path = Path(path).expanduser()
    with opened(path) as source:
        venues = _businesses(_required(source, path, "business"))
        chosen = _within(_within(venues, "state", state), "city", city)
        reviews = _reviews(_required(source, path, "review"), venues["venue"], chosen["venue"])
        users = find(source, "user")
        people, friends = _users(users, reviews["person"].unique()) if users else _NO_USERS
    yelp = pl.lit("yelp")
    return (holdout or Holdout()).split(
        Collection(
            venues=chosen,
            listings=chosen.with_columns(source=yelp),
            reviews=reviews.with_columns(source=yelp),
            people=people,
            friends=friends,
        )
    )


def _required(source: Path | tarfile.TarFile, path: Path, kind: str) -> YelpFile:
    if file := find(source, kind):
        return file
    message = f"It holds neither yelp_academic_dataset_{kind}.json nor {kind}.json."
    raise FileError(path, f"{message} Name the folder of Yelp's files, or its tar archive.")


def _businesses(file: YelpFile) -> pl.DataFrame:
    texts, numbers = ("name", "city", "state"), ("latitude", "longitude")
    rows = _stack(file, list(_rows(file, ["business_id"], [*texts, *numbers, "categories"])))
    twice = rows.filter(~pl.col("business_id").is_first_distinct())
    refuse(file.path, twice, "Business '{business_id}' appears twice. Keep one of the two lines.")
    return rows.select(
        pl.col("business_id").alias("venue"),
        pl.col(texts).str.strip_chars().replace("", None),
        _numbers(file, rows, "latitude", -90, 90),
        _numbers(file, rows, "longitude", -180, 180),
        _lists(file, rows, "categories"),
    )


def _within(venues: pl.DataFrame, column: str, name: Name | None) -> pl.DataFrame:
    if name is None:
        return venues
    chosen = venues.filter(pl.col(column).str.to_lowercase() == str(name).strip().lower())
    if chosen.is_empty():
        counts = venues.drop_nulls(column).group_by(column).len()
        raise unknown(column, name, counts.sort("len", column, descending=[True, False])[column])
    if len(states := chosen["state"].drop_nulls().str.to_uppercase().unique().sort()) > 1:
        log.warning("%s is in %s. data.state keeps one of them.", name, " and ".join(states))
    return chosen


def _reviews(file: YelpFile, known: pl.Series, chosen: pl.Series) -> pl.DataFrame:
    is_known, is_kept = _among("business_id", known), _among("business_id", chosen)
    parts, strays, total = [], [], 0
    for rows in _rows(file, ["user_id", "business_id", "stars"], ["date", "text"]):
        total += len(rows)
        strays.append(_compact(rows.filter(~is_known).select("line", "business_id")))
        parts.append(_compact(rows.filter(is_kept)))
    if strays and len(lost := pl.concat(strays)):
        line, business = lost.row(0)
        if len(lost) == total:
            raise FileError(
                file.path,
                f"No review is of a business in the business file: '{shorten(business)}' is not. "
                "Use the files of one release.",
                line,
            )
        message = "%s: %d reviews of unknown businesses are left out, the first on line %d."
        log.warning(message, file.path, len(lost), line)
    rows = _stack(file, parts)
    return rows.select(
        venue="business_id",
        person="user_id",
        date=Table(file.path, rows, rows["line"]).dates("date"),
        rating=_numbers(file, rows, "stars", 1, 5),
        text="text",
    )


def _users(file: YelpFile, reviewers: pl.Series) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The `people` who wrote a kept review, and the `friends` among them."""
    is_reviewer, people, pairs = _among("user_id", reviewers), [], []
    for block in _rows(file, ["user_id"], ["review_count", "friends"]):
        rows = block.filter(is_reviewer)
        count = _numbers(file, rows, "review_count", 0, 10**9)
        people.append(_compact(rows.select(count, person="user_id")))
        listed = rows.select("line", person="user_id", user_id=_lists(file, rows, "friends"))
        listed = with_ids(file.path, listed.explode("user_id"), "user_id")
        pairs.append(_compact(listed.filter(is_reviewer).drop("line")))
    if not people:
        return _NO_USERS
    if not (found := pl.concat(people)["person"].n_unique()):
        raise FileError(
            file.path,
            f"It has none of the reviewers, such as '{shorten(reviewers.sort()[0])}'. "
            "Use the files of one release, or remove this one.",
        )
    if found < len(reviewers):
        log.warning("%s has %d of the %d reviewers.", file.path, found, len(reviewers))
    friends = (
        pl.concat(pairs).rename({"user_id": "friend"}).filter(pl.col("person") != pl.col("friend"))
    )
    both_ways = pl.concat([friends, friends.select(person="friend", friend="person")])
    return pl.concat(people).group_by("person").max(), both_ways.unique()


def _rows(file: YelpFile, required: list[str], optional: list[str]) -> Iterator[pl.DataFrame]:
    for rows in file.frames(required + optional):
        for field in required:
            lacking = rows.filter(pl.col(field).fill_null("") == "")
            refuse(file.path, lacking, f"'{field}' is missing. Add it, or remove the line.")
        yield with_ids(file.path, rows, *(field for field in required if field.endswith("_id")))


def _stack(file: YelpFile, parts: list[pl.DataFrame]) -> pl.DataFrame:
    if not sum(map(len, parts)):
        raise FileError(
            file.path, "It has no line to use. Check the file, data.city and data.state."
        )
    return pl.concat(parts)


def _among(column: str, ids: pl.Series) -> pl.Expr:
    """Like `is_in`, which would build its table of the ids anew for every block."""
    return pl.col(column).cast(pl.Enum(ids), strict=False).is_not_null()


def _compact(rows: pl.DataFrame) -> pl.DataFrame:
    """Copy the text of filtered rows, which would otherwise keep their whole block in memory."""
    return rows.with_columns(pl.col(pl.String) + "")


def _numbers(file: YelpFile, rows: pl.DataFrame, field: str, low: int, high: int) -> pl.Series:
    text = rows[field].str.strip_chars().replace("", None)
    numbers = text.cast(pl.Float64, strict=False)
    faulty = rows.filter(text.is_not_null() & ~numbers.is_between(low, high).fill_null(False))
    refuse(file.path, faulty, f"'{field}' should be from {low} to {high:,}, not {{{field}}}.")
    return numbers


def _lists(file: YelpFile, rows: pl.DataFrame, field: str) -> pl.Series:
    """Releases differ: a JSON list, one text with commas, "None" or null."""
    text = rows[field].str.strip_chars()
    lists = parse_lists(text.replace("None", None), ",")
    faulty = rows.filter(lists.is_null() & (text != "None"))
    refuse(file.path, faulty, f"'{field}' should be a list of texts, or one text.")
    return lists.fill_null([]).alias(field)
