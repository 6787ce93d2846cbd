"""The Yelp Open Dataset. A business's `stars` and `review_count` hold the answer: never read."""

import logging
import tarfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from neurank.data.collection import Collection, Texts, Time, VenueData
from neurank.data.holdout import Holdout
from neurank.data.yelp.files import YelpFile, find, opened
from neurank.errors import FileError, unknown
from neurank.io.dates import AmbiguousDateError, parse_dates
from neurank.io.faults import refuse

_NO_USERS = pl.DataFrame(), pl.DataFrame()

log = logging.getLogger(__name__)


def read_yelp(
    path: str | Path,
    city: str | None = None,
    state: str | None = None,
    holdout: Holdout | None = None,
) -> VenueData:
    """Read a folder of Yelp's files, or its tar archive, and hold out ratings as requests.

    `city` and `state` keep only the businesses there. Other reviews are never held in memory.
    """
    path = Path(path).expanduser()
    with opened(path) as source:
        venues = _businesses(_required(source, path, "business"))
        kept = _within(_within(venues, "state", state), "city", city)
        reviews = _reviews(_required(source, path, "review"), venues["venue"], kept["venue"])
        users = find(source, "user")
        people, friends = _users(users, reviews["person"].unique()) if users else _NO_USERS
    yelp = pl.lit("yelp")
    return (holdout or Holdout()).split(
        Collection(
            venues=kept,
            listings=kept.with_columns(source=yelp),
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


def _within(venues: pl.DataFrame, column: str, name: str | None) -> pl.DataFrame:
    if name is None:
        return venues
    kept = venues.filter(pl.col(column).str.to_lowercase() == str(name).strip().lower())
    if kept.is_empty():
        counts = venues.drop_nulls(column).group_by(column).len()
        raise unknown(column, name, counts.sort("len", column, descending=[True, False])[column])
    if len(states := kept["state"].drop_nulls().str.to_uppercase().unique().sort()) > 1:
        log.warning("%s is in %s. data.state keeps one of them.", name, " and ".join(states))
    return kept


def _reviews(file: YelpFile, known: pl.Series, kept: pl.Series) -> pl.DataFrame:
    is_known, is_kept = _among("business_id", known), _among("business_id", kept)
    parts, strays = [], []
    for rows in _rows(file, ["user_id", "business_id", "stars"], ["date", "text"]):
        strays.append(rows.filter(~is_known)["line"])
        parts.append(_compact(rows.filter(is_kept)))
    rows = _stack(file, parts)
    if len(lines := pl.concat(strays)):
        message = "%s: %d reviews of unknown businesses are left out, the first on line %d."
        log.warning(message, file.path, len(lines), lines[0])
    return rows.select(
        venue="business_id",
        person="user_id",
        date=_dates(file, rows),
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
        listed = rows.select(person="user_id", user_id=_lists(file, rows, "friends"))
        pairs.append(_compact(listed.explode("user_id").filter(is_reviewer)))
    if not people:
        return _NO_USERS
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
        yield rows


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
    is_list = text.str.starts_with("[")
    try:
        listed = pl.select(pl.when(is_list).then(text).str.json_decode(Texts)).to_series()
    except pl.exceptions.PolarsError:
        raise FileError(file.path, f"'{field}' should be a list of texts, or one text.") from None
    item = pl.element().str.strip_chars()
    items = pl.coalesce(listed, text.str.split(","))
    cleaned = items.list.eval(item.filter(item != "", item != "None")).fill_null([])
    return pl.select(cleaned.alias(field)).to_series()


def _dates(file: YelpFile, rows: pl.DataFrame) -> pl.Series:
    """Yelp's own spelling is read at speed, and any other as in a user's table."""
    dates = rows["date"].str.strptime(Time, "%Y-%m-%d %H:%M:%S", strict=False, cache=False)
    if not dates.has_nulls() and (dates.dt.year() > 1000).all():
        return dates
    try:
        dates = parse_dates(rows["date"].str.strip_chars())
        faulty = rows.filter(dates.is_null(), pl.col("date") != "")
    except AmbiguousDateError as error:
        faulty = rows.filter(error.rows)
    refuse(file.path, faulty, "'{date}' is no date, or an ambiguous one. Write it like 2018-07-31.")
    return dates
