"""Tables of people, and of their friends. Their ids are checked against the raters'."""

import logging

import polars as pl

from neurank.data.collection import SCHEMAS
from neurank.data.matching import check_match
from neurank.data.tables.folder import Folder
from neurank.data.trec.requests import GENDERS, MAX_AGE
from neurank.io.table import Table

log = logging.getLogger(__name__)


def read_people(folder: Folder, raters: pl.DataFrame, year: int | None) -> pl.DataFrame:
    """A collection's `people`, with birth years as ages in `year`."""
    parts = [pl.DataFrame(schema=SCHEMAS["people"])]
    for table in folder.tables("people"):
        person = folder.need(table, "person", "id")
        columns = folder.optional(table, age="numbers", birth_year="numbers", gender="texts")
        if (born := columns.pop("birth_year", None)) is not None and "age" not in columns:
            if year is None:
                log.warning("%s: give data.year to turn birth years into ages.", table.path)
            else:
                columns["age"] = year - born
        if count := table.find("review_count"):
            columns["review_count"] = table.numbers(count)
        rows = pl.DataFrame({"person": table.ids(person), **columns})
        differs = ~rows["person"].is_first_distinct() & rows.hash_rows().is_first_distinct()
        table.refuse(differs, person, "has two different rows", "Keep one of them.")
        rows = table.usable(rows)
        _check_people(table, rows["person"], raters)
        parts.append(rows)
    return (
        pl.concat(parts, how="diagonal")
        .unique("person", keep="first")
        .with_columns(
            pl.when(pl.col("age").is_between(1, MAX_AGE)).then("age"),
            pl.col("gender").str.to_lowercase().replace_strict(GENDERS, default=None),
        )
    )


def read_friends(folder: Folder, raters: pl.DataFrame) -> pl.DataFrame:
    """A collection's `friends`, each pair in both directions."""
    parts = [pl.DataFrame(schema=SCHEMAS["friends"])]
    for table in folder.tables("friends"):
        one = table.ids(folder.need(table, "person", "user1", "person1"))
        other = table.ids(folder.need(table, "friend"))
        one, other = table.usable(pl.DataFrame({"one": one, "other": other}))
        check_match(table.path, other.to_frame("person"), raters, "the ratings table")
        _check_people(table, pl.concat([one, other]), raters)
        parts += [pl.DataFrame({"person": a, "friend": b}) for a, b in ((one, other), (other, one))]
    return pl.concat(parts).filter(pl.col("person") != pl.col("friend")).unique()


def _check_people(table: Table, ids: pl.Series, raters: pl.DataFrame) -> None:
    matched = check_match(table.path, ids.to_frame("person"), raters, "the ratings table")
    log.info("%s covers %s of %s people.", table.path, f"{matched:,}", f"{len(raters):,}")
