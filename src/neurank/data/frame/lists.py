"""Tables with a row per query, whose candidates stand in lists."""

import hashlib
import logging
import re
from dataclasses import replace

import polars as pl

from neurank.data.frame.settings import FrameSettings
from neurank.data.roles import FRAME_NAMES, all_names, is_id_name
from neurank.errors import listing
from neurank.io.nested import as_lists, exploded, flattened, is_record
from neurank.io.shards import stacked
from neurank.io.table import Table, named, normal_name
from neurank.settings import listed

SIDES = {
    1: re.compile(r"(pos|positive)s?(passages|ctxs|docs|documents|ids)?"),
    0: re.compile(r"(hard)?(neg|negative)s?(passages|ctxs|docs|documents|ids|\d+)?"),
}
"""By label, the names of the columns of positives and negatives, as `normal_name` has them."""
OF_ONE_SIDE = re.compile(r"(?i)(hard.?)?(pos|neg|positive|negative)s?[\W_]")
"""How the name of a column begins that describes only one side, as `negative_score` does."""
QUESTIONS = ("query", "question", "anchor")
"""The names of the query's text beside them."""

_ITEM = "(item)"
_PRINTED_LIST = r"(?s)^\s*\[.*\]\s*$"
_LIKE_AN_ID = r"^\S*\d\S*$"

log = logging.getLogger(__name__)


def with_row_per_candidate(table: Table, given: FrameSettings) -> tuple[Table, FrameSettings]:
    """The table without lists of candidates or nested records, and the settings that it implies."""
    kept = [*listed(given.ignore), *listed(given.categorical), *(given.model_columns or ())]
    table = flattened(table, named(table.rows.columns, kept))
    if given.explode is not None:
        columns = [table.need(name, setting="data.explode") for name in listed(given.explode)]
    elif sides := _sides(table, given):
        return _from_sides(table, sides, given)
    else:
        columns = _lists_of_candidates(table, given)
    if not columns:
        return table, given
    log.info("%s: each item of %s is a candidate.", table.path, ", ".join(columns))
    table = exploded(table, columns)
    return flattened(table, named(table.rows.columns, kept)), given


def _column(table: Table, given: FrameSettings, role: str) -> str | None:
    """The column that the setting of a role names, or else the first with a usual name."""
    name = given.roles[role]
    names = all_names(FRAME_NAMES[role]) if name is None else listed(name)
    return next(iter(named(table.rows.columns, names)), None)


def _is_list(values: pl.Series) -> bool:
    """Whether a column holds lists, or text in which they are printed, as in CSV."""
    if values.dtype != pl.String:
        return isinstance(values.dtype, pl.List | pl.Array)
    if not str(values.head(100).replace("", None).first(ignore_nulls=True)).startswith("["):
        return False
    return bool(values.replace("", None).str.contains(_PRINTED_LIST).all())


def _lists_of_candidates(table: Table, given: FrameSettings) -> list[str]:
    """Lists as long as those of the labels or documents, or else the one list of records."""
    free = table.rows.drop(named(table.rows.columns, listed(given.ignore)))
    lists = [column.name for column in free if _is_list(column)]
    own = [column for role in ("label", "document") if (column := _column(table, given, role))]
    if not own:
        typed = (free[name] for name in lists if free[name].dtype.is_nested())
        records = [values.name for values in typed if is_record(values.explode())]
        return records if len(records) == 1 else []
    if own[0] not in lists:
        return []
    lengths = {name: as_lists(table, name).list.len() for name in lists}
    if free[own[0]].dtype == pl.String and not (lengths[own[0]] > 1).any():  # Ids in brackets.
        return []
    # A list that is as long in most rows is refused in the others.
    return [
        name for name in lists if 2 * lengths[name].eq_missing(lengths[own[0]]).sum() > len(free)
    ]


def _sides(table: Table, given: FrameSettings) -> dict[str, int]:
    """The columns of positives and of negatives, each with its label, if the table has both."""
    sides = {
        column: label
        for label, pattern in SIDES.items()
        for column in table.rows.columns
        if pattern.fullmatch(normal_name(column)) and not named([column], listed(given.ignore))
    }
    has_label = _column(table, given, "label") or given.signals
    if has_label or _column(table, given, "document") or set(sides.values()) != {0, 1}:
        return {}
    # `positive` and `negative` may also be features, such as counts of votes.
    are_numbers = (not _is_list(table.rows[c]) and table.is_numeric(c) for c in sides)
    if any(are_numbers):
        return {}
    ids = {column: label for column, label in sides.items() if column.lower().endswith("ids")}
    contents = {column: label for column, label in sides.items() if column not in ids}
    # With both, each candidate would come twice.
    whole = [one for one in (contents, ids) if set(one.values()) == {0, 1}] or [sides]
    return whole[-1] if given.corpus else whole[0]


def _from_sides(
    table: Table, sides: dict[str, int], given: FrameSettings
) -> tuple[Table, FrameSettings]:
    """A row for each positive and each negative, which is a text, an id or a record."""
    others = [
        column.name
        for column in table.rows
        if not (column.name in sides or _is_list(column) or OF_ONE_SIDE.match(column.name))
    ]
    parts = []
    for column, label in sides.items():
        items = as_lists(table, column) if _is_list(table.rows[column]) else pl.concat_list(column)
        rows = table.rows.select(*others, items.list.drop_nulls().alias(_ITEM), label=label)
        if rows[_ITEM].list.len().sum():
            parts.append(exploded(replace(table, rows=rows), [_ITEM]))
    # A field that only one side has would give the label away.
    shared = set.intersection(*(set(part.rows.columns) for part in parts)) if parts else set()
    parts = [replace(p, rows=p.rows.select(c for c in p.rows if c.name in shared)) for p in parts]
    table = flattened(stacked(table.path, parts or [table]))
    table, given = _with_texts(table, given)
    if given.document_text or given.corpus:
        table = _without_own_numbers(table, given, others)
    query, document = _column(table, given, "query"), _column(table, given, "document")
    if query and document:  # Triplets repeat their positive.
        first = table.rows.select(pl.struct(query, document).is_first_distinct()).to_series()
        table = table.take(first.arg_true())
    log.info("%s: %s give %s candidates.", table.path, ", ".join(sides), f"{len(table):,}")
    return table, given


def _without_own_numbers(table: Table, given: FrameSettings, others: list[str]) -> Table:
    """Leave out the numbers in the records, unless they are asked for.

    The sides come from different procedures, so DPR gives each positive the `score` 1000.
    """
    asked = [*listed(given.features), *listed(given.categorical), *listed(given.ignore)]
    asked += [*(given.model_columns or ()), "label", *all_names(FRAME_NAMES["document"])]
    kept = named(
        table.rows.columns, [*asked, *listed(given.document), *listed(given.document_text)]
    )
    numbers = [
        column
        for column in table.rows.columns
        if column not in kept and column.partition(".")[0] not in others
        if not is_id_name(column) and table.is_numeric(column)
    ]
    if numbers:
        log.info(
            "%s: left out, as they may tell positives from negatives: %s. To use one, give "
            "data.features=[NAME].",
            *(table.path, listing(numbers)),
        )
    return replace(table, rows=table.rows.drop(numbers))


def _with_texts(table: Table, given: FrameSettings) -> tuple[Table, FrameSettings]:
    """Name the columns that hold the ids and the texts of queries and documents."""
    rows = table.rows
    if _ITEM in rows.columns:
        items = rows[_ITEM].cast(pl.String)
        if given.corpus or items.str.contains(_LIKE_AN_ID).all():
            rows = rows.drop(_ITEM).with_columns(document=items)
        else:
            rows = rows.drop(_ITEM).with_columns(text=items)
    texts = named(rows.columns, ["title", "text"])
    if texts and not _column(replace(table, rows=rows), given, "document"):
        # Named by position, the positives would have the same few ids in every list.
        content = rows.select(pl.concat_str(texts, separator="\n", ignore_nulls=True)).to_series()
        rows = rows.with_columns(document=pl.Series(map(_id_of, content), dtype=pl.String))
    table, questions = replace(table, rows=rows), named(rows.columns, QUESTIONS)
    if questions and given.query is None and not _column(table, given, "query"):
        given = replace(given, query=questions[0])
    if texts and not given.corpus and (questions or given.queries):
        given = replace(given, document_text=given.document_text or texts)
    if questions and not given.queries and (given.document_text or given.corpus):
        given = replace(given, query_text=given.query_text or questions[0])
    return table, given


def _id_of(text: str) -> str:
    return "text-" + hashlib.sha256(text.encode()).hexdigest()[:16]
