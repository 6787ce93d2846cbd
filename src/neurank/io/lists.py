"""Cells that hold a list: as JSON, Python, NumPy, R or PostgreSQL print one, or as plain text."""

import ast
import json
import re
from contextlib import suppress
from html.entities import name2codepoint
from typing import Any

import polars as pl

Texts = pl.List(pl.String)

_QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_PRINTED = (
    rf"""(?s)^(?:\[(?:{_QUOTED}|[^\[\]])*\]|\{{.*\}}|\((?:\s*u?["'].*)?\)"""
    r"|(?:array|list|set|frozenset)\(.*\))$|^\[\s*[\[{\x22\x27]"
)
_JSON_TEXTS = r'^\[\s*(?:"[^"\\\x00-\x1f]*"(?:\s*,\s*"[^"\\\x00-\x1f]*")*)?\s*\]$'
_WRAPPER = re.compile(r"(?s)^\w+\((.*?)(?:,\s*dtype=[^,]*)?\)$")
_ITEM = re.compile(
    rf"(?:np\.str_\(|[ub])?(?P<quoted>{_QUOTED})\)?(?=[\s,;|]|$)"
    r"|(?P<bare>(?:None|null|NULL|nan|\.\.\.)(?=\s*(?:[,'\"]|$))|[^\s,;|][^,]*)"
)
_NUMBERS = re.compile(r"[-+.\de\s]*")
_ENTITY = rf"&(?:#\d+|#[xX][[:xdigit:]]+|apos|{'|'.join(name2codepoint)});"
_MARKS = "|;,\n"
_UNBROKEN = rf"{_ENTITY}|\([^()|]*\)"
"""A separator inside these belongs to the item."""


def parse_lists(text: pl.Series, separator: str | None = None) -> pl.Series:
    """The items of each cell.

    Args:
        text: The cells, stripped.
        separator: What separates items outside brackets. By default it is whichever of `|`, `;`,
            `,` and a line break most cells use.

    Returns:
        Lists of text, null where a cell is null or is a printed list that is incomplete.

    >>> parse_lists(pl.Series(["B&amp;B, Bar", "['Zoo' 'Bar']", '["Beer, Wine"]'])).to_list()
    [['B&amp;B', 'Bar'], ['Zoo', 'Bar'], ['Beer, Wine']]
    """
    text = text.str.replace(r'(?s)^c\((".*")\)$', "[$1]")  # As R prints a vector.
    printed = text.str.contains(_PRINTED).fill_null(False)
    if printed.any():  # In [a|b], the brackets add nothing.
        text = text.str.replace(r"""^\[([^\[\]"']*[|;][^\[\]"']*)\]$""", "$1")
        printed = text.str.contains(_PRINTED).fill_null(False)
    plain = text.set(printed, None)
    lists = _split(plain, separator) if separator else _split_by_commonest(plain)
    if printed.any():
        cells = text.filter(printed).unique()
        simple = cells.str.contains(_JSON_TEXTS)
        quick, others = cells.filter(simple), cells.filter(~simple)
        read = [quick.str.json_decode(Texts), pl.Series(map(_printed, others), dtype=Texts)]
        lists = _replaced(lists, text, pl.concat([quick, others]), cleaned(pl.concat(read)))
    return lists


def split_cell(cell: str) -> list[str] | None:
    """The items of one cell, which is a printed list or has commas between them."""
    return _printed(cell) if cell.startswith("[") and cell.endswith("]") else cell.split(",")


def cleaned(lists: pl.Series) -> pl.Series:
    """Lists with their items stripped, and without empty ones."""
    item = pl.element().str.strip_chars()
    return lists.list.eval(item.filter(item != ""))


def _replaced(lists: pl.Series, text: pl.Series, cells: pl.Series, new: pl.Series) -> pl.Series:
    """`lists`, with the `new` one wherever `text` is among `cells`."""
    index = text.replace_strict(cells, pl.int_range(len(cells), eager=True), default=None)
    return lists.zip_with(index.is_null(), new.gather(index.cast(pl.UInt32)))


def _split(text: pl.Series, mark: str) -> pl.Series:
    if not text.str.contains(r"""["'(]|&#?\w+;""").any():
        return cleaned(text.str.split(mark))
    quoted = rf"""\s*(?:"[^"]*"|'[^']*')\s*(?:[{mark}]|$)"""
    items = text.str.extract_all(rf"{quoted}|(?:{_UNBROKEN}|[^{mark}])+")
    unquoted = pl.element().str.replace(rf"""^\s*(?:"([^"]*)"|'([^']*)')\s*[{mark}]?$""", "$1$2")
    return cleaned(items.list.eval(unquoted))


def _split_by_commonest(text: pl.Series) -> pl.Series:
    """Each distinct cell votes for the first mark that it has, so no odd cell decides for all."""
    cells = text.drop_nulls().unique()
    bare = cells.str.replace_all(rf'{_UNBROKEN}|"[^"]*"', "")
    votes = pl.select(
        pl.coalesce(pl.when(bare.str.contains(m, literal=True)).then(pl.lit(m)) for m in _MARKS)
    ).to_series()
    main, *rivals = sorted(_MARKS, key=lambda mark: -(votes == mark).sum())
    lists = _split(text, main)
    for mark in rivals:
        # A cell that lacks the column's separator splits at its own, if that gives known items.
        odd = cells.filter((votes == mark) & ~bare.str.contains(main, literal=True))
        if len(odd):
            known = lists.explode().drop_nulls().unique().implode()
            parts = _split(odd, mark)
            fits = parts.list.eval(pl.element().is_in(known)).list.all()
            fits &= ~odd.is_in(lists.filter(lists.list.len() > 1).explode().implode())
            if fits.any():
                lists = _replaced(lists, text, odd.filter(fits), parts.filter(fits))
    return lists


def _printed(cell: str) -> list[str] | None:
    cell = _WRAPPER.sub(r"\1", cell)
    if cell and not cell.endswith(("]", ")", "}")):
        return None
    inside = cell[1:-1].strip()
    try:
        if inside.startswith(("[", "{")):
            return [item if isinstance(item, str) else json.dumps(item) for item in _literal(cell)]
        if _NUMBERS.fullmatch(inside):
            items = [("", number) for number in inside.split()]
        else:
            items = _ITEM.findall(inside)
        if ("", "...") in items:  # NumPy leaves out the middle of a long array.
            return None
        texts = [
            _literal(quoted) if quoted else bare
            for quoted, bare in items
            if bare not in ("None", "null", "NULL", "nan")
        ]
        "".join(texts).encode()  # Raises on half of an escaped character.
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return texts


def _literal(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return ast.literal_eval(text)
