"""Candidates that come in files: a first stage's run, or a reranking set's lists without scores."""

import re
from pathlib import Path

import polars as pl

from neurank.data.formats.pairs.names import DOCUMENT, QUERY
from neurank.data.formats.trec_files import read_run, refuse_repeats
from neurank.data.text.corpus import check_known
from neurank.errors import FileError
from neurank.io.faults import refuse
from neurank.io.files import blocks, numbered
from neurank.io.ids import with_ids
from neurank.io.shards import Input, Part, name_of, parts_of
from neurank.io.table import Table, named
from neurank.io.table_file import is_binary, read_table

LISTS = ("corpus_ids", "document_ids", "doc_ids", "passage_ids", "pids", "candidates", "top_ranked")
"""Names of a column with each query's list of documents."""

_INFINITE = "The score of document '{document}' is not a finite 32-bit number."
_MS_MARCO = re.compile(rb"\d+\t\d+\t[^\t\n]*[A-Za-z][^\t\n]*\t")
"""A line of MS MARCO's `top1000` files: two ids, the query's text and the passage's."""


def read_candidates(source: Input, queries: pl.Series, corpus: pl.Series) -> pl.DataFrame:
    """Each `query` and `document` of these files, with its `score` if they have scores.

    The order of a list is never taken for a rank, as many sets put the relevant documents first.
    """
    given = parts_of(source)
    paths, parts = list(map(name_of, given)), list(map(_read, given))
    for path, part in zip(paths, parts, strict=True):
        if part.columns != parts[0].columns:
            problem = f"Either it or {paths[0]} has scores, and the other has none."
            raise FileError(path, f"{problem} Give files of one kind as data.run.")
        check_known(path, "queries", part["query"], queries, "They are left out.")
        check_known(path, "documents", part["document"], corpus, "Their text features are NaN.")
    candidates = pl.concat(parts)
    if "score" not in candidates:
        return candidates.unique(maintain_order=True)
    refuse_repeats(paths[-1], candidates)
    return candidates


def _read(part: Part) -> pl.DataFrame:
    path = name_of(part)
    is_text = isinstance(part, Path) and not is_binary(part)
    if is_text and _MS_MARCO.match(next(blocks(path), (0, b""))[1]):
        return _ms_marco(path)
    try:
        run = read_run(part)
    except FileError:
        if (table := _table_of_ids(part)) is None:
            raise
        return _pairs(table)
    refuse(path, run.filter(pl.col("score").cast(pl.Float32).is_infinite()), _INFINITE)
    return run


def _ms_marco(path: str | Path) -> pl.DataFrame:
    parts = []
    for first, block in blocks(path):
        lines = numbered(block, first)
        ids = lines["text"].str.extract_groups(r"^(?P<query>\d+)\t(?P<document>\d+)\t")
        rows = ids.struct.unnest().with_columns(lines["line"])
        message = "The line does not start with a query id and a passage id, as the first does."
        refuse(path, rows.filter(pl.col("query").is_null()), message)
        parts.append(rows)
    return with_ids(path, pl.concat(parts), "query", "document").drop("line")


def _table_of_ids(part: Part) -> Table | None:
    """The file as a table, if it has only queries and documents: a third column may be a score."""
    try:
        table = read_table(part, expect=(*QUERY, *DOCUMENT, *LISTS))
    except FileError:
        return None
    columns = table.rows.columns
    has_both = named(columns, QUERY) and named(columns, (*DOCUMENT, *LISTS))
    return table if has_both and len(columns) == 2 else None


def _pairs(table: Table) -> pl.DataFrame:
    queries = table.ids(table.need(*QUERY))
    if (column := table.find(*LISTS)) is None:
        return pl.DataFrame({"query": queries, "document": table.ids(table.need(*DOCUMENT))})
    lists = pl.DataFrame({"query": queries, "document": table.lists(column)})
    return with_ids(table.path, lists.explode("document").drop_nulls(), "document")
