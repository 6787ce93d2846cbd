"""Which columns of a file are the ids and the texts of documents or queries."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from neurank.data.columns import ModelColumns
from neurank.data.feature_columns import FeatureFinder, categorical_columns, forced_columns
from neurank.data.matching import check_match
from neurank.data.roles import (
    NO_FEATURES,
    TEXT_NAMES,
    all_names,
    candidates,
    choose,
    has_name,
    holds_dates,
    is_id_name,
    same_ids,
)
from neurank.data.text.files import read_texts
from neurank.data.text.sgml import AS_WRITTEN
from neurank.data.text.text_data import Attributes
from neurank.errors import FileError, listing
from neurank.io.faults import shorten
from neurank.io.shards import Input, parts_of
from neurank.io.table import Table, named
from neurank.settings import Name, Names, listed

QUERY_TEXT = "text query_text > query question > title"
TEXTS = ["text", "title", "contents", "body"]
"""Names of fields that are text whatever their first values look like."""

_NO_PROSE = r"^(https?://\S*|www\.\S*|\{.*\})$"
_WORDS = (pl.String, pl.Categorical, pl.List(pl.String))

log = logging.getLogger(__name__)


def read_corpus(
    path: Input,
    fields: Names,
    encoding: str,
    model_columns: ModelColumns | None,
    key: str | None = None,
) -> tuple[pl.DataFrame, Attributes]:
    """Each `document` with its fields of text, and its other fields as columns.

    Args:
        path: The file, or the parts of one.
        fields: The columns of text. By default all that hold words or lists of them.
        encoding: The encoding of the file.
        model_columns: The columns of a fitted model that is to score the documents.
        key: What the candidates call their column of document ids.
    """
    expect = [*all_names(TEXT_NAMES["document"]), *TEXTS, *listed(fields), *listed(key)]
    table = read_texts(path, expect, encoding)
    free = [column for column in table.rows.columns if column not in listed(fields)]
    key = _id_column(table, free, TEXT_NAMES["document"], key)
    names = [table.need(name, setting="data.document_text") for name in listed(fields)]
    names = names or [column for column in free if column != key and _is_prose(table, column)]
    if not names:
        raise FileError(table.path, "No column holds text. Name one with data.document_text=NAME.")
    documents = field_texts(table, names).with_columns(document=table.ids(key))
    kept = _first_mentions(table, key, documents)
    others = table.rows.drop(names).select(~pl.selectors.by_dtype(pl.List(pl.String)))
    columns = FeatureFinder(
        table=(rest := replace(table, rows=others)),
        found={"document": key},
        forced=set(forced_columns(rest, (), model_columns)),
        categorical=categorical_columns(rest, (), model_columns),
        ignored=[c for c in others.columns if _says_nothing(table, c)],
        may_be_empty=True,
        model_columns=model_columns,
    ).read()
    columns.log(rest, {"document": key, "text": f"[{listing(names)}]"}, None)
    info = {name: replace(about, feature="corpus") for name, about in columns.info.items()}
    documents = documents.filter(kept)
    return documents, Attributes(documents["document"], columns.matrix[kept.to_numpy()], info)


def read_queries(
    source: Input,
    text: Name | None,
    encoding: str,
    key: str | None = None,
    known: pl.Series | None = None,
) -> pl.DataFrame:
    """Each `query` and its `text`. A query may be repeated, as in a file of judgements.

    TREC's topics lose their leading zeros, unless the `known` ids of other files have them too.
    """
    parts = []
    for part in parts_of(source):
        expect = [
            *all_names(TEXT_NAMES["query"]),
            *all_names(QUERY_TEXT),
            *listed(text),
            *listed(key),
        ]
        table = read_texts(part, expect, encoding)
        if AS_WRITTEN in table.rows.columns:
            table = replace(table, rows=_with_topic_ids(table.rows, known))
        column = _id_column(table, table.rows.columns, TEXT_NAMES["query"], key)
        free = [name for name in table.rows.columns if name != column]
        usual = choose(table, candidates(free, QUERY_TEXT), "data.query_text") if not text else None
        words = table.need(str(text or usual or "text"), setting="data.query_text")
        queries = pl.DataFrame({"query": table.ids(column), "text": text_of(table, words)})
        if not (queries["text"] != "").any():
            others = listing(shorten(name) for name in free if name != words)
            remedy = f"Give data.query_text= one of: {others}." if others else "Check the file."
            raise FileError(table.path, f"Every query is empty. {remedy}")
        parts.append(queries.filter(_first_mentions(table, column, queries)))
    queries = pl.concat(parts).unique(maintain_order=True)
    if len(twice := queries.filter(pl.col("query").is_duplicated())):
        message = f"Query '{shorten(twice['query'][0])}' has another text in another file."
        raise FileError(table.path, f"{message} Give each query an id of its own.")
    return queries


def _with_topic_ids(topics: pl.DataFrame, known: pl.Series | None) -> pl.DataFrame:
    padded = topics[AS_WRITTEN].filter(topics[AS_WRITTEN] != topics["id"])
    if known is not None and padded.is_in(known.implode()).any():
        topics = topics.with_columns(id=AS_WRITTEN)
    return topics.drop(AS_WRITTEN)


def text_of(table: Table, column: str) -> pl.Series:
    """A column as it is written, with commas between the items of a list."""
    if table.rows[column].dtype.is_nested():
        return table.lists(column).list.join(", ")
    return table.rows[column].cast(pl.String).str.strip_chars()


def field_texts(table: Table, columns: Sequence[str]) -> pl.DataFrame:
    """The text of some columns. The name `document` stays free for the ids."""
    names = ("document_text" if column == "document" else column for column in columns)
    return pl.DataFrame(dict(zip(names, (text_of(table, c) for c in columns), strict=True)))


def check_known(path: str | Path, kind: str, ids: pl.Series, known: pl.Series, fate: str) -> None:
    """Count and name the ids of a file that have no text, and refuse the file if they are most."""
    ids, owner = ids.unique().sort(), "the corpus" if kind == "documents" else "the file of queries"
    check_match(path, ids.to_frame("id"), known.to_frame("id"), owner)
    if lacking := ids.filter(~ids.is_in(known.implode())).to_list():
        names = listing(map(shorten, lacking), 5)
        problem = f"{len(lacking):,} of its {len(ids):,} {kind} are not in {owner}: {names}."
        if 2 * len(lacking) > len(ids):
            raise FileError(path, f"{problem} Give the files that belong together.")
        log.warning("%s: %s %s", path, problem, fate)


def _id_column(table: Table, free: Sequence[str], names: str, own: str | None) -> str:
    """An id that is named as in the candidates' table wins, unless that name is as vague."""
    same = named(free, listed(own))
    if same and (is_id_name(same[0]) or not candidates(free, names)):
        return same[0]
    first, *others = candidates(free, names) or [table.need("id")]
    if rivals := [other for other in others if not same_ids(table, first, other)]:
        raise FileError(table.path, f"'{first}' and '{rivals[0]}' could each be the id. Keep one.")
    return first


def _first_mentions(table: Table, key: str, rows: pl.DataFrame) -> pl.Series:
    """Marks the rows to keep. A repeated id must repeat its text."""
    first = table.ids(key).is_first_distinct()
    if not first.all():
        differs = ~first & rows.to_struct().is_first_distinct()
        table.refuse(differs, key, "appears twice, with different texts", "Keep one of the rows.")
    return first


def _is_prose(table: Table, column: str) -> bool:
    values = table.rows[column]
    if values.dtype not in _WORDS:
        return False
    if _is_blank(table, column):
        return False
    if named([column], TEXTS):
        return True
    if is_id_name(column) or has_name(column, NO_FEATURES["label"]) or table.is_numeric(column):
        return False
    is_date = values.dtype == pl.String and holds_dates(table, column)
    return not is_date and _share(table, column, _NO_PROSE) <= 0.5


def _is_blank(table: Table, column: str) -> bool:
    values = table.rows[column]
    if values.dtype in _WORDS:
        return not (text_of(table, column) != "").any()
    return values.null_count() == len(values)


def _says_nothing(table: Table, column: str) -> bool:
    return _is_blank(table, column) or _share(table, column, _NO_PROSE) > 0.5


def _share(table: Table, column: str, pattern: str) -> float:
    """The share of a column's first texts that match."""
    values = table.rows[column].drop_nulls().head(1000)
    return (
        values.str.contains(pattern).to_numpy().mean()
        if values.dtype == pl.String and len(values)
        else 0
    )
