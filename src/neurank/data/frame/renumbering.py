"""Parts of a table that each number their queries from 1, so that one id means several queries.

An id in two files is no sign of that, as a query may go on in the next file, or be scattered.
"""

from collections.abc import Collection

import polars as pl

from neurank.data.groups import same_text
from neurank.data.roles import QUERY_TEXTS, cells, has_name
from neurank.errors import FileError
from neurank.io.faults import shorten
from neurank.io.table import Table

REMEDY = "If each file numbers its own queries, give them ids that differ between the files"


def refuse_other_texts(
    table: Table, query: str, declared: Collection[str], ignored: Collection[str]
) -> None:
    """Raise if most of the ids that several files share have another text in each.

    Args:
        table: The rows of all files.
        query: Its column of query ids.
        declared: The columns that a setting names as the query's text.
        ignored: The columns that say nothing, whatever their names.
    """
    if table.files is None:
        return
    named = [c for c in table.rows.columns if has_name(c, QUERY_TEXTS) and c not in ignored]
    for column in (c for c in declared or named if c != query):
        rows = {"query": table.ids(query), "file": table.files, "text": cells(table, column)}
        lists = pl.DataFrame(rows).drop_nulls().unique(maintain_order=True)
        lists = lists.with_columns(text=same_text(lists["text"])).drop_nulls()
        lists = lists.unique(maintain_order=True)
        if lists.select("query", "file").is_duplicated().any():  # It varies within a file too.
            continue
        shared = lists.filter(pl.len().over("query") > 1)
        differing = shared.filter(pl.col("text").n_unique().over("query") > 1)
        if 2 * differing["query"].n_unique() > shared["query"].n_unique():
            own = differing.filter(query=differing["query"][0]).unique("text", maintain_order=True)
            first, second = own.head(2).iter_rows(named=True)
            raise FileError(
                second["file"],
                f"Query '{shorten(first['query'])}' is '{shorten(second['text'])}' here, but "
                f"'{shorten(first['text'])}' in {first['file']}. {REMEDY}, or give "
                f"data.query={column}.",
            )


def note_on_repeats(rows: pl.DataFrame) -> str:
    """If the first `document` that a `query` repeats was in another `file`, a sentence on that."""
    if "file" not in rows:
        return ""
    pair = pl.struct("query", "document")
    repeats = rows.with_columns(earlier=pl.first("file").over("query", "document"))
    repeat = repeats.filter(~pair.is_first_distinct()).row(0, named=True)
    if repeat["earlier"] == repeat["file"]:
        return ""
    return f"The other row is in {repeat['earlier']}. {REMEDY}. "
