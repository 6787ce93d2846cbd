"""Dates as people spell them. One spelling must fit a whole column, and only one reading."""

import re
from datetime import datetime

import polars as pl

_TIME = (
    r"(?i)[T\s,]+(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:\.\d+)?))?"
    r"\s*(?<half>[AP]M)?\s*(?:Z|UTC|GMT)?(?:(?<sign>[-+])(?<hours>\d\d):?(?<minutes>\d\d)?)?$"
)
_CLEAR = ["%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y"]
_RIVALS = ["%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d"]
_COUNTS = {
    r"^\d{5}(\.\d+)?$": (86_400e6, datetime(1899, 12, 30)),
    r"^\d{9,10}(\.\d+)?$": (1e6, datetime(1970, 1, 1)),
    r"^\d{12,13}(\.0)?$": (1e3, datetime(1970, 1, 1)),
}
"""A spreadsheet's days, and Unix seconds and milliseconds: microseconds a unit, and the origin."""


class AmbiguousDateError(ValueError):
    """Several `formats` fit every date, and they disagree on `rows`."""

    def __init__(self, formats: list[str], rows: pl.Series) -> None:
        self.formats, self.rows = formats, rows


def parse_dates(text: pl.Series, date_format: str | None = None) -> pl.Series:
    """Times, null where `text` is none. `date_format` is for strptime, with or without the time."""
    days = text.str.replace(_TIME, "")
    dates = _days(days, date_format) + _times(text)
    cell = pl.lit(text)
    counted = (
        pl.when(cell.str.contains(pattern)).then(
            origin + pl.duration(microseconds=(cell.cast(pl.Float64, strict=False) * unit).round())
        )
        for pattern, (unit, origin) in _COUNTS.items()
    )
    dates = pl.select(pl.coalesce(dates, *counted).alias(text.name)).to_series()
    if date_format and dates.null_count() > text.null_count():
        return dates.fill_null(_read(text, [date_format], spaced=False))
    return dates


def _days(days: pl.Series, date_format: str | None) -> pl.Series:
    if date_format:
        day_format = re.sub(r"[T\s]*%[HI].*", "", date_format)
        return _read(days, [_spaced(day_format), *_CLEAR])
    clear = _read(days, _CLEAR)
    rest = days.set(clear.is_not_null(), None)
    readings = {form: _read(rest, [form]) for form in _RIVALS}
    fewest = min(reading.null_count() for reading in readings.values())
    first, *others = (form for form in _RIVALS if readings[form].null_count() == fewest)
    for other in others:
        if (differ := readings[first] != readings[other]).any():
            mark = re.findall(r"\D", rest.filter(differ)[0])[0]
            raise AmbiguousDateError([form.replace(" ", mark) for form in (first, other)], differ)
    return clear.fill_null(readings[first])


def _read(text: pl.Series, formats: list[str], spaced: bool = True) -> pl.Series:
    """Each distinct value by the first format that fits it."""
    distinct = text.filter(text.str.contains(r"\D.*\d.*\D|\d\D+\d|^\d{8}$")).unique()
    dates = [_strptime(_spaced(value) if spaced else value, formats) for value in distinct]
    kind = pl.Datetime("us")
    return text.replace_strict(distinct, pl.Series(dates, dtype=kind), default=None).cast(kind)


def _strptime(value: str, formats: list[str]) -> datetime | None:
    for form in formats:
        try:
            return datetime.strptime(value, form)
        except (ValueError, re.error):
            continue
    return None


def _spaced(text: str) -> str:
    return re.sub(r"[-./,\s]+", " ", text).strip()


def _times(text: pl.Series) -> pl.Series:
    """The time of day in UTC, which is zero where none is given."""
    hour, minute, second, hours, minutes = (
        pl.col(name).cast(pl.Float64, strict=False).fill_null(0)
        for name in ("hour", "minute", "second", "hours", "minutes")
    )
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    ahead = (hours * 60 + minutes) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    seconds = (hour * 60 + minute - ahead) * 60 + second
    parts = text.str.extract_groups(_TIME).struct.unnest()
    return parts.select(pl.duration(microseconds=(seconds * 1e6).round())).to_series()
