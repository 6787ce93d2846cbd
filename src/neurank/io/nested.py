"""Records inside a table: their fields as columns, and their lists as rows.

Parquet has a type for a record. In JSON and CSV a record is a cell of JSON text.
"""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import polars as pl

from neurank.errors import FileError
from neurank.io.table import Table, check_size

_OBJECT = r'^\s*\{\s*["}]'


def with_named_fields(table: Table, names: Iterable[str]) -> Table:
    """The table with a column for each of `names` that is the path of a field, as `user.age` is."""
    columns = []
    for name in dict.fromkeys(names):
        column, *keys = name.split(".")
        if keys and name not in table.rows.columns and column in table.rows.columns:
            values = _field(table.rows[column], keys)
            columns += [values.alias(name)] if values.count() else []
    return replace(table, rows=table.rows.with_columns(columns))


def flattened(table: Table, kept: Collection[str] = ()) -> Table:
    """The table with the fields of its records as columns, named by their paths.

    The columns that are to be `kept` stay as they are.
    """
    while any(is_record(column) for column in table.rows if column.name not in kept):
        columns: dict[str, pl.Series] = {}
        for column in table.rows:
            records = None if column.name in kept else _records(column)
            if records is None:
                columns[column.name] = column
                kept = {*kept, column.name}
            else:
                fields = records.struct.unnest()
                columns |= {f"{column.name}.{field.name}": field for field in fields}
        check_size(table.path, len(table), len(columns))
        table = replace(table, rows=pl.DataFrame(columns))
    return table


def exploded(table: Table, columns: Sequence[str]) -> Table:
    """A row for each item of the lists in `columns`, which must be of one length in each row.

    The fields of items that are records become columns. One whose name is taken gets its path.
    """
    lists = [as_lists(table, column) for column in columns]
    lengths = lists[0].list.len().fill_null(0)
    for other in lists[1:]:
        problem = f"is not as long as {columns[0]}"
        table.refuse(other.list.len().fill_null(0) != lengths, other.name, problem)
    if not lengths.sum():
        raise FileError(table.path, f"Every list of '{columns[0]}' is empty.")
    rows = pl.select(pl.int_range(len(table)).repeat_by(lengths).filter(lengths > 0).explode())
    outer = replace(table, rows=table.rows.drop(columns)).take(rows.to_series())
    items = {column.name: column for column in outer.rows}
    for values in lists:
        values = values.filter(lengths > 0).explode()
        if (records := _records(values)) is None:
            items[values.name] = values
            continue
        for field in records.struct.unnest():
            items[f"{values.name}.{field.name}" if field.name in items else field.name] = field
    return replace(outer, rows=pl.DataFrame(items))


def as_lists(table: Table, column: str) -> pl.Series:
    """A column as lists, whose items keep their type and their places."""
    values = table.rows[column]
    if isinstance(values.dtype, pl.List | pl.Array):
        return values.cast(pl.List(values.dtype.inner))
    return table.lists(column).alias(column)


def is_record(values: pl.Series) -> bool:
    """Whether a column holds records, to judge by its type or its first value."""
    if values.dtype != pl.String:
        return values.dtype == pl.Struct
    first = values.first(ignore_nulls=True)
    return str(first).startswith("{") and bool(values.str.contains(_OBJECT).all())


def _records(values: pl.Series) -> pl.Series | None:
    """A column as a struct. None if it holds something else, or records without fields."""
    if not is_record(values):
        return None
    if values.dtype == pl.String:
        try:
            values = values.str.json_decode(infer_schema_length=None)
        except pl.exceptions.PolarsError:
            return None
    return values if values.struct.fields else None


def _field(values: pl.Series, keys: Sequence[str]) -> pl.Series:
    """What lies at a path in each record, null where there is nothing."""
    for key in keys:
        if values.dtype == pl.String:
            values = values.str.json_path_match(f"$[{json.dumps(key, ensure_ascii=False)}]")
        elif values.dtype == pl.Struct and key in values.struct.fields:
            values = values.struct.field(key)
        else:
            return values.clear(len(values))
    return values
