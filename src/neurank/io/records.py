"""Nested JSON objects, read with checked types and errors that name the file and line."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from neurank.errors import FileError
from neurank.io.faults import shorten
from neurank.io.files import Blocks, blocks
from neurank.io.ids import ROUNDED, ROUNDED_REMEDY, parse_id
from neurank.io.json_file import read_objects
from neurank.io.lists import split_cell
from neurank.io.missing import MISSING

MAX_BYTES = 1 << 29
"""All that these files hold is kept in memory."""

_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")
_GROUPED = re.compile(r"\d{1,3}(,\d{3})+")
_MISSING = [*MISSING, "unknown"]


class Record:
    """A JSON object. Keys match in any letter case, and an absent key is the same as null."""

    def __init__(self, fields: dict[str, Any], path: Path, line: int) -> None:
        self.fields = {key.strip().lower(): value for key, value in fields.items()}
        self.path, self.line = path, line

    def error(self, message: str) -> FileError:
        return FileError(self.path, message, self.line)

    def get(self, key: str) -> Any:
        return self.fields.get(key.lower())

    def id(self, key: str) -> str:
        """An id that must be there."""
        if (text := self.optional_id(key)) is None:
            found = shorten(", ".join(self.fields)) or "nothing"
            raise self.error(f"'{key}' is missing from an object that has: {found}. Add it.")
        return text

    def optional_id(self, key: str) -> str | None:
        """An id as `parse_id` reads it: 7, 7.0 and "7" are the same."""
        if (text := self.text(key)) is None:
            return None
        if (plain := parse_id(text)) is None:
            raise self.error(f"'{key}' {shorten(text)} {ROUNDED}. {ROUNDED_REMEDY}")
        return plain

    def text(self, key: str) -> str | None:
        """Text, or a number as it is written."""
        return self._text(key, self.get(key))

    def texts(self, key: str) -> list[str]:
        """A list of texts, or one text that holds such a list or has commas between them."""
        value = self.get(key)
        items = split_cell(value) if isinstance(value, str) else self._list(key)
        if items is None:
            raise self._wrong(key, value, "a whole list")
        return list(dict.fromkeys(filter(None, (self._text(key, item) for item in items))))

    def number(self, key: str, low: float = -math.inf, high: float = math.inf) -> float | None:
        """A number from `low` to `high`, which may be written as text."""
        text = self.text(key)
        if text is None or text.lower() in _MISSING:
            return None
        try:
            number = float(text.replace(",", "") if _GROUPED.fullmatch(text) else text)
        except ValueError:
            raise self._wrong(key, text, "a number") from None
        if not (math.isfinite(number) and low <= number <= high):
            limits = (
                f"from {low:g} to {high:g}" if high < math.inf else f"finite and {low:g} or more"
            )
            raise self._wrong(key, text, limits)
        return number

    def flag(self, key: str) -> float | None:
        """True as 1 and false as 0."""
        word = str(self.get(key)).lower()
        return float(word == "true") if word in ("true", "false") else self.number(key, 0)

    def date(self, key: str) -> dict[str, Any]:
        """The `date` as text, with its `file` and `line`, for `Table.dates` to parse in bulk."""
        return {"date": self.text(key), "file": str(self.path), "line": self.line}

    def child(self, key: str) -> "Record":
        """A nested object, empty if it is absent."""
        value = self.get(key) or {}
        if not isinstance(value, dict):
            raise self._wrong(key, value, "an object")
        return Record(value, self.path, self.line)

    def children(self, key: str, bare: str) -> list["Record"]:
        """A list of objects, in which a bare value is short for the object `{bare: value}`."""
        return [
            Record(item if isinstance(item, dict) else {bare: item}, self.path, self.line)
            for item in self._list(key)
        ]

    def _list(self, key: str) -> list[Any]:
        value = self.get(key) or []
        if not isinstance(value, list):
            raise self._wrong(key, value, "a list")
        return value

    def _text(self, key: str, value: Any) -> str | None:
        if value is None:
            return None
        if isinstance(value, list | dict):
            raise self._wrong(key, value, "text or a number")
        text = str(value).strip()
        if not text.isascii() and _HALF_CHARACTER.search(text):
            raise self.error(f"'{shorten(key)}' holds half of an escaped character. Remove it.")
        return text or None

    def _wrong(self, key: str, value: Any, expected: str) -> FileError:
        return self.error(f"'{shorten(key)}' should be {expected}, not {shorten(repr(value))}.")


def read_records(path: Path) -> Iterator[Record]:
    """The objects of a JSON file, of which there must be one at least."""
    line = 0
    for line, fields in read_objects(path, _limited(path)):
        yield Record(fields, path, line)
    if not line:
        raise FileError(path, "The file holds no JSON object.")


def _limited(path: Path) -> Blocks:
    size = 0
    for line, block in blocks(path):
        if (size := size + len(block)) > MAX_BYTES:
            raise FileError(path, f"It holds over {MAX_BYTES >> 20} MiB, the limit. Split it.")
        yield line, block
