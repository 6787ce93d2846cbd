"""The one table of column names, and how a column of a user's table gets its role from it.

A column is found by its setting or else by its name. Names are exact, apart from letter case and
punctuation: `movieId` is `movie_id`. Where two names fit one role and their values disagree, the
reader stops and asks for the setting. `neurank.data.feature_columns` sorts the remaining columns.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

import polars as pl

from neurank.data import leaks
from neurank.errors import FileError
from neurank.io.ids import RoundedIdError, parse_ids
from neurank.io.table import Table, named, normal_name


def _ids_of(things: str) -> str:
    """The usual names for ids: `user` gives `user_id`, `user_no` and so on, and `id_user`."""
    endings = ("id", "uuid", "guid", "no", "nr", "number", "idx", "index", "key", "code", "hash")
    names = [f"{thing}_{ending}" for thing in things.split() for ending in endings]
    return " ".join([*names, *(f"id_{thing}" for thing in things.split())])


FRAME_NAMES = {
    "query": "query_id qid > query topic_id request_id > topic",
    "document": "document_id doc_id docno venue_id item_id place_id business_id "
    "> document doc venue item",
    "label": "label relevance rel grade judgement judgment target > y",
    "split": "split fold > data_split split_id fold_id kfold cv_fold",
    "person": "person_id user_id uid customer_id visitor_id member_id client_id participant_id "
    "id_user user_idx user_no user_key user_hash user_uuid person user username customer visitor",
    "position": "display_position displayed_position shown_position serp_position "
    "impression_position display_rank displayed_rank shown_rank serp_rank > position pos slot",
}
"""The names under which a feature table's columns are found without a setting.

Names before a `>` win over those after it. Within such a tier the first name counts, if the columns
agree.
"""

KEY_NAMES = {
    "query": FRAME_NAMES["query"] + " > queries query_ids qids",
    "person": FRAME_NAMES["person"] + " > people users user_ids",
    "document": FRAME_NAMES["document"] + " > documents document_ids doc_ids venues venue_ids",
}
"""The same for the keys of a joined file, which may be the arrays of an `.npz` file."""

TEXT_NAMES = {
    "query": "query_id qid topic_id > id topic > query",
    "document": "document_id doc_id docno corpus_id pid item_id > id > document doc item",
}
"""The same for the ids in a file of queries, and in a corpus."""

PAIR_NAMES = {
    "query": "query_id qid topic_id question_id query topic question user_id",
    "document": "docno document_id doc_id corpus_id passage_id pid did item_id product_id "
    "document doc item",
}
"""The ids in qrels and runs, in order of preference: PyTerrier's `docno` before its `docid`."""

OTHER_PEOPLE = (
    "usr participant respondent reviewer user_pseudo_id hashed_user_id anon_user_id anonymous_id "
    "customer_name reviewer_name "
) + _ids_of(
    "user usr person customer cust visitor member account anon cookie participant subject "
    "respondent reviewer rater searcher shopper buyer listener player student patient"
)
"""The person, in a table that has none of the usual names, if each list has only one value."""

QUERY_TEXTS = (
    "query query_text query_string raw_query normalized_query normalised_query user_query "
    "search_query search_term search_terms search_text question_text"
)
"""The words of a query, beside its id."""

REPEATS = f"{QUERY_TEXTS} query_id qid question_id session_id"
"""What stands behind several lists, so that folds and tests keep those together."""

NO_FEATURES = {
    "id": "id uuid guid qid uid query doc document user item place venue person sku isbn asin "
    + _ids_of("query doc document user item venue person movie product customer session")
    + " imdb_id tmdb_id place_id film_id article_id book_id song_id track_id video_id listing_id "
    "hotel_id business_id visitor_id member_id request_id search_id topic_id impression_id row_id",
    "label": "label relevance judgement judgment true_label gold_label relevance_label is_relevant "
    "y_true ground_truth",
    "row number": "index row_n row_no row_nr row_num row_number row_index row_idx row_names",
    "time": "date datetime timestamp unix_time created_at updated_at",
    "split": FRAME_NAMES["split"],
}
"""Names that leave no doubt that a column is no feature."""

OUTCOMES = (
    "rel grade target relevant labels qrel click clicked is_click is_clicked was_clicked "
    "click_bool click_flag purchase purchased is_purchased bought booked booking is_booking "
    "booking_bool converted conversion ordered liked chosen selected watched visited "
    "add_to_cart added_to_cart"
)
"""Names that may belong to another label or to a feature."""

WORDS = {
    "id": {"id", "ids", "uuid", "guid", "idx", "key", "pk", "sku", "isbn", "hash"},
    "label": {"label", "relevance", "relevant", "judgement", "judgment", "qrel", "qrels"},
    "query": {"query", "search", "question", "keyword", "keywords", "topic", "q"},
    "time": {"time", "timestamp", "datetime", "date", "day", "ts", "dt", "at", "epoch", "when"},
    "position": {"position", "pos", "slot", "shown", "display", "displayed", "serp"},
    "shown rank": {"impression", "page"},
}
"""Whole words of a name that hint at a role. Alone they never take a column out."""

VENUE_NAMES = {
    "person": "person_id user_id uid reviewer_id customer_id person user reviewer "
    "> author_id author",
    "venue": "venue_id place_id business_id item_id poi_id restaurant_id "
    "venue place business item poi restaurant > location_id "
    "> movie_id film_id book_id product_id track_id song_id artist_id game_id "
    "parent_asin asin isbn movie",
    "rating": "rating stars score user_rating > overall > value count visits",
    "date": "date datetime timestamp created_at rated_at visited_at unix_review_time > time",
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


_COPY = re.compile(r"(\.\d+|_(x|y|left|right|copy|dup|duplicated_\d+)|:\d+| \(\d+\))+$")


def original_name(column: str) -> str:
    """A name without the suffix that a merge or a repeated header adds: `label.1` is `label`."""
    return _COPY.sub("", column) or column


def words(column: str) -> list[str]:
    """The words of a name: `movieID` and `Movie-Id` both have `movie` and `id`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z\d])|[\W_]+", " ", column).lower().split()


def has_name(column: str, names: str) -> bool:
    """Whether a column has one of the names of an entry of this module's tables."""
    return normal_name(column) in _normal_names(names)


@cache
def _normal_names(names: str) -> frozenset[str]:
    return frozenset(map(normal_name, all_names(names)))


def hints_at(column: str, role: str) -> bool:
    """Whether a word of a column's name is among the `WORDS` of a role."""
    return not WORDS[role].isdisjoint(words(column))


def is_kind_of(column: str, role: str) -> bool:
    """Whether the last word of a name hints at a role, as in `shop_key` but not `key_terms`.

    The role's own name also counts as the first word, as in `id_shop` or `label_binary`.
    """
    own = words(column) or [""]
    return own[-1] in WORDS[role] or (own[0] == role and own[-1] != "count")


def is_id_name(column: str) -> bool:
    """Whether a column is named as ids are, as `item_no` and `shop_id` are and `item` is not."""
    *first, last = words(column) or [""]
    if has_name(column, NO_FEATURES["id"]):
        return bool(first) or last.endswith(("id", "no"))
    return last in ("id", "uuid", "guid")


def may_hold_ids(column: str) -> bool:
    """Whether a column is worth trying as a key."""
    return is_id_name(column) or hints_at(column, "id") or has_name(column, NO_FEATURES["id"])


def is_index_name(column: str) -> bool:
    """Whether a column is named as pandas names its index."""
    return bool(re.fullmatch(r"index|(index)?level\d|unnamed\d+", normal_name(column)))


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
        return is_time_stamp(column, numbers.to_numpy())
    date = r"^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T]|$)"
    year = r"\b(19|20)\d\d\b|^\d\d?/\d\d?/\d\d\b"
    return bool(text.str.contains(year if hints_at(column, "time") else date).all())


def is_time_stamp(column: str, values: leaks.Numbers) -> bool:
    """Whether both the name and the values show numbers to be points in time."""
    last = "".join(words(column)[-1:])
    if last in ("date", "dt") and leaks.may_be_spreadsheet_days(values):
        return True
    speaks_of_time = hints_at(column, "time") or last.endswith(("time", "timestamp", "date"))
    return speaks_of_time and leaks.may_be_times(values, first_year=1980, last_year=2049)


def determines(one: pl.Series, other: pl.Series) -> bool:
    """Whether rows that share a value of `one` also share that of `other`."""
    return pl.DataFrame({"one": one, "other": other}).n_unique() == one.n_unique()


def same_values(table: Table, one: str, other: str) -> bool:
    """Whether two columns are equal in every row."""
    return bool(cells(table, one).eq_missing(cells(table, other)).all())


def same_ids(table: Table, one: str, other: str) -> bool:
    """Whether `other` repeats the ids of `one` or only names them, as `venue` does `venue_id`."""
    describes = is_id_name(one) and not is_id_name(other)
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
