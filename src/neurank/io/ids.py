"""The one way in which ids are read, whatever format or tool they came through.

An id is text, so `007` is not `7` and `1.10` is not `1.1`. Only the spellings that tools give to a
whole number are undone: pandas' `12.0`, R's `1e+05` and NumPy's `1.200000000000000000e+01`. An id
that has lost digits is refused, because different ids may have become one.
"""

import re
from decimal import Decimal
from pathlib import Path

import polars as pl

from neurank.errors import FileError
from neurank.io.faults import refuse, shorten

ROUNDED = "has been rounded, as a spreadsheet or a column of floats does to long ids"
ROUNDED_REMEDY = "Different ids may have become one. Export the ids again, as text or integers."

_POINTED = r"-?(?:0|[1-9][0-9]*)\.00?"
_SCIENTIFIC = r"-?[0-9](?:\.[0-9]+)?[eE]\+[0-9]{1,3}"
_FLOAT = re.compile(rf"{_POINTED}|{_SCIENTIFIC}")
_FRACTION = r"^-?[0-9]+\.[0-9]*[1-9][0-9]*$"
_EXACT_BELOW: dict[type, int] = {pl.Float16: 2**11, pl.Float32: 2**24, pl.Float64: 2**53}
_SPREADSHEET_DIGITS = 15


class RoundedIdError(ValueError):
    """The ids in `rows` have lost digits."""

    def __init__(self, rows: pl.Series) -> None:
        self.rows = rows


def parse_id(text: str) -> str | None:
    """One id in its plain spelling, or None if it has been rounded."""
    if not _FLOAT.fullmatch(text):
        return text
    number = Decimal(text)
    digits = number.adjusted() + 1
    complete = len(number.as_tuple().digits) >= digits
    # R writes an exponent only where that is shorter and loses nothing.
    abbreviated = "e" in text and len(text) < digits < 12
    if abs(number) >= _EXACT_BELOW[pl.Float64] or not (complete or abbreviated):
        return None
    return str(int(number)) if number == int(number) else text


def parse_ids(values: pl.Series) -> pl.Series:
    """A column of ids as text. Nulls stay.

    Args:
        values: Text or numbers.

    Returns:
        The ids in their plain spelling. Beside an id such as `1.1`, the point is part of the ids,
        so `1` and `1.0` stay apart if both occur.

    Raises:
        RoundedIdError: If ids have lost digits.

    >>> parse_ids(pl.Series(["12.0", "007", "1e+05", "1.10"])).to_list()
    ['12', '007', '100000', '1.10']
    """
    if values.dtype.is_float():
        values = values.fill_nan(None)
        _refuse(values.cast(pl.Float64).abs() >= _EXACT_BELOW[values.dtype.base_type()])
    if values.dtype.is_float() or values.dtype.is_decimal():
        whole = values.cast(pl.Int128)
        return whole.cast(pl.String).zip_with(whole == values, values.cast(pl.String))
    ids = values.cast(pl.String)
    _refuse_padded(ids)
    if not _may_hold_floats(ids):
        return ids
    pointed = ids.str.contains(f"^(?:{_FLOAT.pattern})$")
    if not pointed.any():
        return ids
    spelled, fractions = ids.filter(pointed), ids.str.contains(_FRACTION).any()
    if not fractions and spelled.str.contains(r"^[0-9]{1,15}\.0$").all():  # A fast path.
        return ids.str.strip_suffix(".0").zip_with(pointed.fill_null(False), ids)
    spelled = spelled.unique()
    plain = pl.Series(map(parse_id, spelled), dtype=pl.String)
    _refuse(ids.is_in(spelled.filter(plain.is_null()).implode()))
    if fractions:
        alone = plain.is_unique() & ~plain.is_in(ids.implode())
        spelled, plain = spelled.filter(alone), plain.filter(alone)
    return ids.replace(spelled, plain)


def with_ids(path: str | Path, rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """`rows` with `columns` read as ids. A rounded one is refused with the row's `line`."""
    for column in columns:
        try:
            rows = rows.with_columns(parse_ids(rows[column]))
        except RoundedIdError as error:
            message = f"The id '{{{column}}}' {ROUNDED}. {ROUNDED_REMEDY}"
            refuse(path, rows.filter(error.rows), message)
    return rows


def near_misses(ours: pl.Series, theirs: pl.Series) -> list[tuple[str, str]]:
    """Unmatched ids, in pairs that differ only in letter case, leading zeros or Unicode form.

    >>> near_misses(pl.Series(["007", "a", "b"]), pl.Series(["7", "a", "A"]))
    [('007', '7')]
    """

    def loose(ids: pl.Series) -> pl.DataFrame:
        key = ids.str.normalize("NFKC") if ids.str.contains("[[:^ascii:]]").any() else ids
        return pl.DataFrame({"id": ids, "key": key.str.strip_chars_start("0").str.to_lowercase()})

    pairs = loose(theirs).join(loose(ours.unique()), on="key", suffix="_ours").unique()
    ours_only = ~pl.col("id_ours").is_in(pairs["id"].implode())
    theirs_only = ~pl.col("id").is_in(pairs["id_ours"].implode())
    return sorted(pairs.filter(ours_only, theirs_only).select("id_ours", "id").rows())


def refuse_near_misses(path: str | Path, kind: str, ids: pl.Series, others: pl.Series) -> None:
    """Raise if over 1% of the `ids` of `path` are spelled another way in `others`."""
    pairs = near_misses(ids, others)
    if 100 * len(pairs) > ids.n_unique():
        one, other = map(shorten, pairs[0])
        raise FileError(
            path,
            f"Its {kind} '{one}' is spelled '{other}' in the file that it is matched with "
            f"({len(pairs):,} such ids). Ids are text: spell them alike in both.",
        )


def _may_hold_floats(ids: pl.Series) -> bool:
    """A float opens with a digit or a minus, and has a point or a plus. This is quick to see."""
    if ids.head(2).n_unique() == 1:  # Queries come in long stretches.
        ids = ids.rle().struct[1]
    return bool(ids.filter(ids < ":").str.contains_any([".", "+"]).any())


def _refuse_padded(ids: pl.Series) -> None:
    """A spreadsheet keeps 15 digits of a number, and may write zeros in place of the rest."""
    kept = _SPREADSHEET_DIGITS
    long = ids.str.len_bytes() > kept
    padded = rf"^[1-9][0-9]{{{kept - 1}}}0+$"
    candidates = ids.filter(long)
    if all(part.str.contains(padded).all() for part in (candidates.head(10), candidates)):
        distinct = candidates.unique()
        too_many_for_chance = (distinct.str.len_bytes() - kept).sum() >= 10
        if too_many_for_chance and (distinct.str.slice(kept - 1, 1) != "0").any():
            _refuse(long)


def _refuse(rounded: pl.Series) -> None:
    if rounded.any():
        raise RoundedIdError(rounded.fill_null(False))
