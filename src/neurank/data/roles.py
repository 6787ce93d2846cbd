"""The one place that gives each column of a user's table its role.

A column is found by its setting or else by its name. Where two names fit one role and their
values disagree, the reader stops and asks for the setting. `neurank.data.feature_columns` sorts
the remaining columns into features and the rest.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl

from neurank.data import leaks
from neurank.errors import FileError
from neurank.io.ids import RoundedIdError, parse_ids
from neurank.io.table import Table, named

FRAME_NAMES = {
    "query": "query_id qid > query topic_id request_id > topic",
    "document": "document_id doc_id docno venue_id item_id place_id business_id "
    "> document doc venue item",
    "label": "label relevance rel grade judgement judgment target > y",
    "split": "split fold",
    "person": "person_id user_id uid customer_id visitor_id member_id client_id participant_id "
    "id_user user_idx user_no user_key user_hash user_uuid person user username customer visitor",
}
"""The names under which a feature table's columns are found without a setting.

Names before a `>` win over those after it. Within such a tier the first name counts, if the columns
agree.
"""

VENUE_NAMES = {
    "person": "person_id user_id uid reviewer_id customer_id person user reviewer "
    "> author_id author",
    "venue": "venue_id place_id business_id item_id poi_id restaurant_id "
    "venue place business item poi restaurant > location_id "
    "> movie_id film_id book_id product_id track_id song_id artist_id game_id asin isbn movie",
    "rating": "rating stars score user_rating > value count visits",
    "date": "date datetime timestamp created_at rated_at visited_at > time",
    "text": "text > review_text > review > comment > body > content",
    "name": "name > title > venue_name > movie_title",
    "url": "url > website",
    "description": "description",
    "city": "city > town",
    "state": "state > region > province",
    "latitude": "latitude lat",
    "longitude": "longitude lon lng long",
    "categories": "categories > category > cuisines > cuisine > types > type "
    "> genres > genre > class",
    "keywords": "keywords > keyword > tags",
    "source": "source",
    "photos": "photos > photo_count",
    "age": "age",
    "birth_year": "birth_year year_of_birth",
    "gender": "gender > sex",
    "friend": "friend_id friend user2 person2",
}
"""The same for the tables of `data=tables`."""


def all_names(names: str) -> list[str]:
    """The names of one entry of `FRAME_NAMES` or `VENUE_NAMES`."""
    return names.replace(">", " ").split()


def candidates(columns: Collection[str], names: str) -> list[str]:
    """The columns whose names are in the first tier of `names` that matches any column."""
    return next(filter(None, (named(columns, tier.split()) for tier in names.split(">"))), [])


def choose(
    table: Table,
    columns: Sequence[str],
    setting: str,
    agree: Callable[[Table, str, str], bool] | None = None,
) -> str | None:
    """The first of the columns that fit one role, provided that the others `agree` with it."""
    for rival in columns[1:]:
        if not (agree or same_values)(table, columns[0], rival):
            raise ambiguous(table, [columns[0], rival], setting)
    return columns[0] if columns else None


def ambiguous(table: Table, columns: Sequence[str], setting: str) -> FileError:
    """The error for columns that fit one role and disagree."""
    both = " and ".join(f"'{column}'" for column in columns)
    choices = " or ".join(f"{setting}={column}" for column in columns)
    role = setting.rpartition(".")[2]
    return FileError(table.path, f"{both} could each be the {role}, and differ. Give {choices}.")


def cells(table: Table, column: str) -> pl.Series:
    """A column as text that can be compared, null where it is empty. Nothing is refused."""
    values = table.rows[column]
    if values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Object, pl.Duration):
        return pl.repeat(None, len(table), dtype=pl.String, eager=True).alias(column)
    text = table.texts(column)
    with suppress(RoundedIdError):
        return parse_ids(text)
    return text


def holds_dates(table: Table, column: str) -> bool:
    """Whether a column's first values are dates. Bare numbers also need a name that says so."""
    if table.rows[column].dtype in (pl.Date, pl.Datetime):
        return bool(table.rows[column].count())
    text = cells(replace(table, rows=table.rows.head(leaks.SAMPLE)), column).drop_nulls()
    numbers = text.cast(pl.Float64, strict=False)
    if not numbers.has_nulls():
        return leaks.may_name_time(column) and leaks.is_time_stamp(column, numbers.to_numpy())
    date = r"^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T]|$)"
    year = r"\b(19|20)\d\d\b|^\d\d?/\d\d?/\d\d\b"
    return bool(text.str.contains(year if leaks.may_name_time(column) else date).all())


def determines(one: pl.Series, other: pl.Series) -> bool:
    """Whether rows that share a value of `one` also share that of `other`."""
    return pl.DataFrame({"one": one, "other": other}).n_unique() == one.n_unique()


def same_values(table: Table, one: str, other: str) -> bool:
    """Whether two columns are equal in every row."""
    return bool(cells(table, one).eq_missing(cells(table, other)).all())


def same_ids(table: Table, one: str, other: str) -> bool:
    """Whether `other` repeats the ids of `one` or only names them, as `venue` does `venue_id`."""
    describes = leaks.is_id_name(one) and not leaks.is_id_name(other)
    return same_values(table, one, other) or (
        describes and determines(cells(table, one), cells(table, other))
    )


def same_groups(table: Table, one: str, other: str) -> bool:
    """Whether two columns group the rows alike, or `other` only names the ids of `one`."""
    first, second = cells(table, one), cells(table, other)
    return (determines(first, second) and determines(second, first)) or same_ids(table, one, other)


def describe(found: Mapping[str, str]) -> str:
    """Roles and their columns, for the log."""
    return ", ".join(f"{role}={column}" for role, column in found.items())
