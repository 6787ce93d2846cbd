"""The one reader of JSON files: an object per line, an array of objects, or indented objects."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from neurank.errors import FileError
from neurank.io.faults import shorten
from neurank.io.files import Blocks

_CONSTANTS = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=_CONSTANTS.get)
_BETWEEN = re.compile(r"[\s,\[\]]*")
_REMEDY = "Mend it, or copy the file again."


def read_objects(path: str | Path, blocks: Blocks) -> Iterator[tuple[int, dict[str, Any]]]:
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
            at = gap.end()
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
    """The `line` and the `fields`, as text, of a large file with an object per line, in parts.

    polars picks the fields without making Python objects. `read_objects` names what it refuses.
    """
    for first, block in blocks:
        try:
            frame = pl.read_ndjson(block, schema=dict.fromkeys(fields, pl.String))
        except pl.exceptions.ComputeError as error:
            for line, text in enumerate(block.splitlines(keepends=True), first):
                if len(list(read_objects(path, iter([(line, text)])))) != bool(text.strip()):
                    raise FileError(path, "Each line must hold one JSON object.", line) from None
            message = f"The JSON from here on cannot be read ({shorten(str(error))})."
            raise FileError(path, f"{message} Each line must hold one object.", first) from None
        if len(frame) == block.count(b"\n"):
            yield frame.with_row_index("line", first)
        else:
            lines = [n for n, text in enumerate(block.split(b"\n"), first) if text.strip()]
            yield frame.insert_column(0, pl.Series("line", lines, pl.get_index_type()))
