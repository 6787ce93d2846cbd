"""Dates as people spell them. One spelling must fit a whole column, and only one reading."""

import re
from datetime import UTC, datetime, timedelta

import polars as pl

_TIMES = pl.Datetime("us")
_TIME = (
    r"(?i)[T\s,]+(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:\.\d+)?))?"
    r"\s*(?<half>[AP]M)?\s*(?:Z|UTC|GMT)?(?:(?<sign>[-+])(?<hours>\d\d):?(?<minutes>\d\d)?)?$"
)
_CLEAR = ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y"]
_MARKS = r"[-./,\s]+"
_RIVALS = ["%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d"]
_MONTH_DAY, _HOUR = r"(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])", r"([01]\d|2[0-3])"
_CLOCK = rf"{_HOUR}(?::?([0-5]\d)(?::?([0-5]\d)\.?(\d{{1,6}})?)?)?"
_COMPACT = rf"^((?:19|20)\d\d){_MONTH_DAY}(?:[T _-]?{_CLOCK})?(?:\.0)?(Z|[-+]\d\d:?\d\d)?$"
_SHORT_COMPACT = rf"^\d\d{_MONTH_DAY}{_HOUR}[0-5]\d$"
_UNIX = datetime(1970, 1, 1)
_COUNTS = {
    r"^\d{5}(\.\d+)?$": (86_400e6, datetime(1899, 12, 30)),
    r"^(\d|1\d|2[01])\d{8}(\.\d+)?$": (1e6, _UNIX),
    r"^([6-9]|1\d|2[01])\d{11}(\.\d+)?$": (1e3, _UNIX),
    r"^([6-9]|1\d|2[01])\d{14}(\.0)?$": (1, _UNIX),
    r"^([6-9]|1\d|2[01])\d{17}$": (1e-3, _UNIX),
}
"""A spreadsheet's days, and Unix seconds to nanoseconds: microseconds per unit, and the origin.

A Unix time must be before 2040 and, in units below the second, after 1988. Other runs of digits
are more likely dates without separators, such as 310120241830.
"""
_UNIX_TIME = r"^([6-9]|1\d|2[01])\d{8}(\d{3}){0,3}(\.\d+)?$"
"""From 1989 to 2039, in any of those units."""
_DIGIT_FORMATS = [
    *("%Y%m", "%m%Y"),
    *(day.replace(" ", "") + clock for day in _RIVALS for clock in ("", "%H", "%H%M", "%H%M%S")),
]
"""The dates without separators that cannot be told from other numbers."""
_LOOSE_FORMATS = ["%m.%Y", "%Y.%m", "%d.%m", "%m.%d", "%Y%m%d", "%d%m%Y", "%m%d%Y"]
"""Those that look like fractions, or that lack their leading zeros, as 2023115 does."""


class AmbiguousDateError(ValueError):
    """Several `formats` fit every date, and they disagree on `rows`."""

    def __init__(self, formats: list[str], rows: pl.Series) -> None:
        self.formats, self.rows = formats, rows


def parse_dates(text: pl.Series, date_format: str | None = None) -> pl.Series:
    """The one parser of dates.

    Args:
        text: The dates, stripped.
        date_format: A format for `strptime`, with or without the time, or `%s` for Unix times.

    Returns:
        Times, in UTC if they have a zone, and null where `text` is no date.

    Raises:
        AmbiguousDateError: If two formats fit every date and disagree on some.

    >>> str(parse_dates(pl.Series(["202401311830"]))[0])
    '2024-01-31 18:30:00'
    """
    if date_format == "%s":
        return _counted(text, {r"^-?\d{1,11}(\.\d+)?$": (1e6, _UNIX)})
    if not date_format and text.str.contains(r"^[12]\d{3}-").all():  # A fast path for ISO dates.
        dates = text.str.strptime(_TIMES, "%Y-%m-%d %H:%M:%S", strict=False, cache=False)
        if dates.null_count() == text.null_count():
            return dates
    distinct = text.drop_nulls().unique(maintain_order=True)
    try:
        dates = _parse_distinct(distinct, date_format)
    except AmbiguousDateError as error:
        rows = text.is_in(distinct.filter(error.rows).implode())
        raise AmbiguousDateError(error.formats, rows) from None
    return text.replace_strict(distinct, dates, default=None).cast(_TIMES)


def is_counter(text: pl.Series) -> bool:
    """Whether a column of numbers counts something, such as days or steps, and spells no dates.

    Raises:
        AmbiguousDateError: If the digits may all be dates, which would be in another order.

    >>> is_counter(pl.Series(["1", "90"])), is_counter(pl.Series(["20240131", "202401311830"]))
    (True, False)
    """
    distinct = text.drop_nulls().unique()
    numbers = distinct.cast(pl.Float64)
    ascending = distinct.filter(numbers > 0).gather(numbers.filter(numbers > 0).arg_sort())
    most = 0.9 * len(ascending)
    if ascending.str.contains(_COMPACT).sum() > most:
        return False
    digits = ascending.str.strip_suffix(".0")
    fitting = [form for form in _DIGIT_FORMATS if all(_is_recent(one, form) for one in digits)]
    if not all(_read(digits, [form]).is_sorted() for form in fitting):
        raise AmbiguousDateError([*fitting, "%s"], text.is_not_null())
    if disordering := [form for form in _LOOSE_FORMATS if _gives_another_order(digits, form)]:
        raise AmbiguousDateError([*disordering, "%s"], text.is_not_null())
    return ascending.str.contains(f"{_COMPACT}|{_UNIX_TIME}").sum() <= most


def without_placeholders(dates: pl.Series) -> pl.Series:
    """The Unix time 0 stands for an unknown date, unless other dates lie within a year of it."""
    zero = (dates == _UNIX).fill_null(False)
    near = dates.is_between(_UNIX - timedelta(365), _UNIX + timedelta(365))
    return dates if (near & ~zero).any() else dates.set(zero, None)


def _parse_distinct(text: pl.Series, date_format: str | None) -> pl.Series:
    dates = _days(text.str.replace(_TIME, ""), date_format) + _times(text)
    if date_format:
        dates = dates.fill_null(_read(text.set(dates.is_not_null(), None), [date_format]))
    if dates.null_count() > text.null_count():
        dates = dates.fill_null(_from_digits(text.set(dates.is_not_null(), None), date_format))
    return dates


def _from_digits(text: pl.Series, date_format: str | None) -> pl.Series:
    """Dates without separators if most of `text` are such, and else counts of days or seconds."""
    if date_format and not re.search(r"[^\w%]", date_format):
        # These digits do not fit the format that was given for them.
        return _counted(text.clear(len(text)), _COUNTS)
    compact = text.str.contains(_COMPACT)
    if 2 * compact.sum() >= text.count():
        parts = text.str.extract_groups(_COMPACT).struct.unnest()
        year, month, day, hour, minute, second, fraction, zone = (pl.nth(i) for i in range(8))
        clock = (part.fill_null("00") for part in (hour, minute, second, fraction))
        spelled = pl.format("{}-{}-{} {}:{}:{}.{}{}", year, month, day, *clock, zone.fill_null(""))
        return parse_dates(parts.select(spelled).to_series())
    short = text.str.contains(_SHORT_COMPACT)
    if not date_format and short.all() and text.drop_nulls().n_unique() > 2:
        raise AmbiguousDateError(["%y%m%d%H%M", "%s"], short.fill_null(False))
    return _counted(text, _COUNTS)


def _counted(text: pl.Series, counts: dict[str, tuple[float, datetime]]) -> pl.Series:
    count = pl.lit(text).cast(pl.Float64, strict=False)
    readings = (
        pl.when(text.str.contains(pattern)).then(origin + _duration(count, unit))
        for pattern, (unit, origin) in counts.items()
    )
    return pl.select(pl.coalesce(readings).alias(text.name)).to_series()


def _duration(count: pl.Expr, unit: float) -> pl.Expr:
    """A spreadsheet rounds its fractions of a day, so they are good only to the millisecond."""
    step = 1000 if unit > 1e6 else 1
    steps = (count * (unit / step)).round().cast(pl.Int64, strict=False)
    return pl.duration(microseconds=steps * step)


def _days(days: pl.Series, date_format: str | None) -> pl.Series:
    # Runs of digits are left to the whole format, or to `_from_digits`.
    spaced = days.set(days.str.contains(r"^\d*(\.\d+)?$|^\d{8}").fill_null(False), None)
    spaced = spaced.str.replace_all(_MARKS, " ").str.strip_chars()
    if date_format:
        day_format = re.sub(_MARKS, " ", re.sub(r"[T\s]*%[HI].*", "", date_format)).strip()
        return _read(spaced, [day_format, *_CLEAR])
    clear = _read(spaced, _CLEAR)
    rest = spaced.set(clear.is_not_null(), None)
    readings = {form: _read(rest, [form]) for form in _RIVALS}
    fewest = min(reading.null_count() for reading in readings.values())
    first, *others = (form for form in _RIVALS if readings[form].null_count() == fewest)
    for other in others:
        if (differ := readings[first] != readings[other]).any():
            mark = re.findall(r"\D", days.filter(differ)[0])[0]
            raise AmbiguousDateError([form.replace(" ", mark) for form in (first, other)], differ)
    return clear.fill_null(readings[first])


def _read(text: pl.Series, formats: list[str]) -> pl.Series:
    """Each distinct value by the first format that fits it."""
    distinct = text.drop_nulls().unique()
    dates = pl.Series([_strptime(value, formats) for value in distinct], dtype=_TIMES)
    return text.replace_strict(distinct, dates, default=None).cast(_TIMES)


def _strptime(value: str, formats: list[str]) -> datetime | None:
    for form in formats:
        try:
            date = datetime.strptime(_padded(value, form), form)
            return date.astimezone(UTC).replace(tzinfo=None) if date.tzinfo else date
        except (ValueError, OverflowError, re.error):
            continue
    return None


def _padded(value: str, form: str) -> str:
    """Digits at the full width of their format, as `strptime` takes 1092023 for 10 September."""
    if not re.fullmatch(r"(%[YymdHMS])+", form):
        return value
    width = len(_UNIX.strftime(form))
    digits = value.removesuffix(".0")
    if len(digits) < width - 1:  # A number drops one leading zero at most.
        raise ValueError(value)
    return digits.zfill(width)


def _gives_another_order(ascending: pl.Series, form: str) -> bool:
    try:
        # Without a year, the 29th of February would be no date.
        pattern, year = (form, "") if "%Y" in form else (f"{form} %Y", " 2000")
        dates = [datetime.strptime(digits + year, pattern) for digits in ascending]
    except ValueError:
        return False
    return all(1900 <= date.year < 2100 for date in dates) and dates != sorted(dates)


def _is_recent(digits: str, form: str) -> bool:
    date = _strptime(digits, [form])
    return date is not None and 1900 <= date.year < 2100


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
