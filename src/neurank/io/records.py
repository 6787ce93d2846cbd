"""Nested JSON objects, read with checked types and errors that name the file and line."""

import json
import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from neurank.errors import FileError
from neurank.io.faults import shorten
from neurank.io.files import blocks
from neurank.io.missing import MISSING

MAX_BYTES = 1 << 29
"""These files are held in memory whole."""

_BETWEEN = re.compile(r"[\s,\[\]\ufeff]*")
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
        """Text that must be there."""
        if (text := self.text(key)) is None:
            found = shorten(", ".join(self.fields)) or "nothing"
            raise self.error(f"'{key}' is missing from an object that has: {found}. Add it.")
        return text

    def text(self, key: str) -> str | None:
        """Text, or a number as text: 7, 7.0 and "7" are the same."""
        return self._text(key, self.get(key))

    def texts(self, key: str) -> list[str]:
        """A list of texts, or one text with commas between them."""
        value = self.get(key)
        items = value.split(",") if isinstance(value, str) else self._list(key)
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

    def date(self, key: str, other_format: str | None = None) -> datetime | None:
        """An ISO 8601 date, or one with slashes in `other_format`. A zoned time becomes UTC."""
        if (text := self.text(key)) is None:
            return None
        try:
            if other_format and "/" in text:
                return datetime.strptime(text, other_format)
            date = datetime.fromisoformat(text)
            return date.astimezone(UTC).replace(tzinfo=None) if date.tzinfo else date
        except (ValueError, OverflowError):
            raise self._wrong(key, text, "a date such as 2015-07-31") from None

    def child(self, key: str) -> "Record":
        """A nested object, empty if it is absent."""
        value = self.get(key) or {}
        if not isinstance(value, dict):
            raise self._wrong(key, value, "an object")
        return Record(value, self.path, self.line)

    def children(self, key: str, bare: str) -> list["Record"]:
        """A list of objects, in which a bare value stands for the object `{bare: value}`."""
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
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        # JSON can spell half of a surrogate pair, which no UTF-8 text may hold.
        return str(value).strip().encode(errors="replace").decode() or None

    def _wrong(self, key: str, value: Any, expected: str) -> FileError:
        return self.error(f"'{shorten(key)}' should be {expected}, not {shorten(repr(value))}.")


def read_records(path: Path) -> Iterator[Record]:
    """The objects of a JSON file: one a line, in an array, or spread over many lines."""
    content = bytearray()
    for _, block in blocks(path):
        content += block
        if len(content) > MAX_BYTES:
            raise FileError(path, f"It holds over {MAX_BYTES >> 20} MiB, the limit. Split it.")
    text, decoder = content.decode(), json.JSONDecoder()
    line, start, end = 1, 0, 0
    while (gap := _BETWEEN.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            fields, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            message = f"This is not valid JSON ({error.msg}). Mend it, or copy the file again."
            raise FileError(
                path, message, line if error.pos == len(text) else error.lineno
            ) from None
        except (RecursionError, ValueError):
            raise FileError(
                path, "The JSON nests too deeply, or a number is too long.", line
            ) from None
        if not isinstance(fields, dict):
            raise FileError(path, f"Expected a JSON object, not {shorten(repr(fields))}.", line)
        yield Record(fields, path, line)
    if not end:
        raise FileError(path, "The file holds no JSON object.")
