"""The one reader of JSON files: an object per line, an array of objects, or indented objects."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from types import NoneType
from typing import Any

import polars as pl

from neurank.errors import FileError
from neurank.io.faults import shorten
from neurank.io.files import Blocks
from neurank.io.lists import Texts
from neurank.io.table import check_size

OBJECTS_AT_ONCE = 1024

_CONSTANTS = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=_CONSTANTS.get)
_BETWEEN = re.compile(r"[\s,\[\]]*")
_REMEDY = "Mend it, or copy the file again."


Objects = Iterator[tuple[int, dict[str, Any]]]


def is_json(block: bytes) -> bool:
    """Whether a file that opens with this block holds JSON objects."""
    return bool(re.match(rb"[\s\[]*\{\s*([\"'}]|$)", block))


def read_objects(path: str | Path, blocks: Blocks) -> Objects:
    """Each object and the line on which it starts. Numbers stay text, so ids keep every digit."""
    text, line, open_arrays, awaited = "", 0, 0, 0
    for first, block in chain(blocks, [(1, b"")]):
        text, line = text + block.decode(), line or first
        if block and len(text) < awaited:
            continue
        at = counted = 0
        while gap := _BETWEEN.match(text, at):
            if (between := gap[0]) != "\n":
                open_arrays += between.count("[") - between.count("]")
            at += len(between)
            line, counted = line + text.count("\n", counted, at), at
            if at == len(text):
                break
            try:
                fields, at = _DECODER.raw_decode(text, at)
            except json.JSONDecodeError as error:
                if error.pos < len(text):
                    line += text.count("\n", at, error.pos)
                elif block:  # The object goes on in the next block.
                    break
                message = f"This is not valid JSON ({error.msg}). {_REMEDY}"
                raise FileError(path, message, line) from None
            except RecursionError:
                raise FileError(path, "The JSON nests too deeply.", line) from None
            if not isinstance(fields, dict):
                raise FileError(path, f"Expected a JSON object, not {shorten(repr(fields))}.", line)
            yield line, fields
        # Waiting for twice the text keeps the time for one huge object linear.
        text = text[at:]
        awaited = 2 * len(text)
    if open_arrays:
        raise FileError(path, f"The JSON array is not complete. {_REMEDY}")


def read_fields(path: str | Path, blocks: Blocks, fields: Sequence[str]) -> Iterator[pl.DataFrame]:
    """The `line` and the `fields`, as text, of the objects of a large file, in parts.

    While each line holds one object, polars picks the fields without making Python objects.
    `read_objects` takes over at anything else, and so reads it or names the fault.
    """
    for first, block in blocks:
        try:
            frame = pl.read_ndjson(block, schema=dict.fromkeys(fields, pl.String))
        except pl.exceptions.ComputeError:
            for lines, objects in _batches(read_objects(path, chain([(first, block)], blocks))):
                texts = [
                    json_column(path, f, [one.get(f) for one in objects], False) for f in fields
                ]
                yield pl.DataFrame([pl.Series("line", lines, pl.get_index_type()), *texts])
            return
        if len(frame) == block.count(b"\n"):
            yield frame.with_row_index("line", first)
        else:
            lines = [n for n, text in enumerate(block.split(b"\n"), first) if text.strip()]
            yield frame.insert_column(0, pl.Series("line", lines, pl.get_index_type()))


def as_columns(path: str | Path, rows: Objects) -> tuple[pl.DataFrame, pl.Series | None]:
    """A column per key, as text or as lists of text, and each row's line, if it has its own."""
    parts, lines = [], []
    for starts, objects in _batches(rows):
        names = dict.fromkeys(name for one in objects for name in one)
        check_size(path, len(objects), len(names))
        if len(objects) * len(names) > (1 << 20) + 100 * sum(map(len, objects)):
            raise FileError(path, "The objects share almost no keys. Give each the same ones.")
        parts.append(
            [json_column(path, name, [one.get(name) for one in objects]) for name in names]
        )
        lines += starts
    if not parts:
        raise FileError(path, "The file is empty.")
    check_size(path, len(lines), len({column.name for part in parts for column in part}))
    # A key that holds text anywhere holds text everywhere, with its lists as JSON.
    texts = {column.name for part in parts for column in part if column.dtype == pl.String}
    frames = (
        pl.DataFrame(
            [
                json_column(path, c.name, c.to_list(), lists=False)
                if c.name in texts and c.dtype == Texts
                else c
                for c in part
            ]
        )
        for part in parts
    )
    numbers = pl.Series(lines)
    return pl.concat(frames, how="diagonal_relaxed"), numbers if numbers.is_unique().all() else None


def _batches(rows: Objects) -> Iterator[tuple[list[int], list[dict[str, Any]]]]:
    objects = (one for one in rows if one[1])
    while batch := list(islice(objects, OBJECTS_AT_ONCE)):
        yield [line for line, _ in batch], [fields for _, fields in batch]


def json_column(path: str | Path, name: str, values: list[Any], lists: bool = True) -> pl.Series:
    """Lists of text if every value is a list, and else text, with any other value as JSON."""

    def cell(value: Any) -> str | None:
        return value if value is None or isinstance(value, str) else json.dumps(value)

    kinds = set(map(type, values)) - {NoneType}
    try:
        if lists and kinds == {list}:
            return pl.Series(name, [value and list(map(cell, value)) for value in values], Texts)
        texts = values if kinds <= {str} else list(map(cell, values))
        return pl.Series(name, texts, pl.Null if lists and not kinds else pl.String)
    except UnicodeError:
        raise FileError(path, f"{shorten(name)} holds half of an escaped character.") from None
