"""Qrels and runs with named columns, or as nested JSON."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

import polars as pl

from neurank.data.formats.pairs.names import DOCUMENT, IDS, QUERY, Layout, column_of, value_field
from neurank.data.formats.pairs.ranks import with_value
from neurank.data.roles import is_index_name
from neurank.errors import FileError, listing
from neurank.io.faults import refuse, shorten
from neurank.io.files import Blocks
from neurank.io.json_file import Objects, as_columns, json_column, read_objects
from neurank.io.table import Table, named

Json = dict[str, Any]

log = logging.getLogger(__name__)


def from_table(table: Table, layout: Layout) -> pl.DataFrame:
    """The rows of a table whose columns have the usual names.

    In qrels, a pair with a blank label is unjudged. If they have only ids, every pair is relevant.
    """
    are_qrels = layout.value == "label"
    ids = named(table.rows.columns, (*QUERY, *DOCUMENT))
    row_numbers = takewhile(is_index_name, table.rows.columns)  # A later one may be the labels.
    if are_qrels and {*ids, *row_numbers} == set(table.rows.columns):
        log.info("%s has no labels, so each of its pairs is relevant.", table.path)
        table = replace(table, rows=table.rows.with_columns(label=1))
    columns = table.rows.columns
    field = value_field(columns, layout)
    for usual in IDS.values():
        table.need(*usual)
    if field is None:
        names = listing(map(shorten, columns))
        message = f"There is no column '{layout.value}'. Found: {names}. Rename one of them."
        raise FileError(table.path, message)
    query, document, column = (column_of(table.path, columns, f, layout) for f in (*IDS, field))
    values = table.grades(column, layout.label_map) if are_qrels else table.numbers(column)
    if are_qrels and 0 < values.null_count() < len(values):
        log.info("%s: %d rows without a label are unjudged.", table.path, values.null_count())
        table, values = table.take(values.is_not_null().arg_true()), values.drop_nulls()
    table.refuse(values.is_null(), column, "is missing", "Fill it in, or remove the row.")
    rows = pl.DataFrame({"query": table.ids(query), "document": table.ids(document), field: values})
    if table.lines is not None:
        rows = rows.with_columns(line=table.lines)
    if tag := table.find("tag"):
        rows = rows.with_columns(tag=table.texts(tag).cast(pl.Categorical))
    return with_value(table.path, rows, field, layout)


def from_json(path: str | Path, text: Blocks, layout: Layout) -> pl.DataFrame:
    """The rows of `{query: {document: value}}`, or of objects with named fields."""
    objects: Objects = (one for one in read_objects(path, text) if one[1])
    first = next(objects, None)
    if first is None:
        raise FileError(path, "The file is empty.")
    objects, keys = chain([first], objects), first[1]
    if not all(isinstance(one, dict) for one in keys.values()):
        rows = ((line, row) for line, fields in objects for row in _records(fields, {}))
        return from_table(Table(path, *as_columns(path, rows)), layout)
    if named(keys, QUERY) and named(keys, DOCUMENT):  # As pandas writes a frame, by column.
        index = list(dict.fromkeys(chain.from_iterable(keys.values())))
        columns = {name: [cells.get(i) for i in index] for name, cells in keys.items()}
    else:
        columns = {"query": [], "document": [], layout.value: []}
        for line, queries in objects:
            for query, values in queries.items():
                if not isinstance(values, dict):
                    message = f"Query '{shorten(query)}' should have {{document: {layout.value}}}."
                    raise FileError(path, message, line)
                columns["query"] += [query] * len(values)
                columns["document"] += values
                columns[layout.value] += values.values()
    series = [json_column(path, name, cells, lists=False) for name, cells in columns.items()]
    pairs = pl.DataFrame(series)
    # There is no line to name.
    if pairs.columns == ["query", "document", layout.value] and not layout.label_map:
        value = pl.col(layout.value)
        faulty = value.is_not_null() & value.cast(pl.Float64, strict=False).is_null()
        message = f"Query '{{query}}' gives '{{document}}' the {layout.value} '{{{layout.value}}}'."
        refuse(path, pairs.filter(faulty), f"{message} Write a number.")
    return from_table(Table(path, pairs), layout)


def _records(fields: Json, outer: Json) -> Iterator[Json]:
    """An object, or those listed in it, as in `{"id": "q", "ratings": [{"_id": "d", ...}]}`.

    Quepid writes `{"query": "q", "ratings": {"d": 3}}`.
    """
    query = dict(zip(["query_id"], _values(fields, *QUERY, "id"), strict=False))
    ratings = [one for one in _values(fields, "ratings") if isinstance(one, dict)]
    lists = [one for one in fields.values() if isinstance(one, list)]
    lists = [one for one in lists if all(isinstance(item, dict) for item in one)]
    if named(fields, DOCUMENT):
        yield outer | fields
    elif ratings:
        for document, rating in ratings[0].items():
            yield outer | query | {"docno": document, "rating": rating}
    elif not lists:
        yield outer | fields | dict(zip(["docno"], _values(fields, "id"), strict=False))
    else:
        for item in chain.from_iterable(lists):
            yield from _records(item, outer | query)


def _values(fields: Json, *names: str) -> list[Any]:
    return [fields[name] for name in named(fields, names)]
