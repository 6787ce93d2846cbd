"""Text data that is in Python already: frames, PyTerrier's results and ir_datasets' data sets.

Each becomes a `Table`, which the readers of files then take in place of a file.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any

import polars as pl

from neurank.data.formats.pairs.names import DOCUMENT, QUERY
from neurank.data.ranking_set import SPLIT_WORDS
from neurank.errors import NeurankError, unknown
from neurank.io.frames import as_table, is_frame
from neurank.io.shards import stacked
from neurank.io.table import Table, named
from neurank.settings import Means, Names, listed, only_if

_METHODS = {
    "corpus": "docs_iter",
    "queries": "queries_iter",
    "qrels": "qrels_iter",
    "candidates": "scoreddocs_iter",
}
"""What gives the records of each role in a data set of ir_datasets."""
_MARKUP = re.compile(r"marked_up_|html$|_xml$|http_headers|_content_type$")
"""The fields in which ir_datasets keeps a document's source."""
_RUN_TEXTS = ("title", "abstract", "text", "body", "contents")


def is_data_set(value: object) -> bool:
    """Whether this is a data set of ir_datasets, or a mapping from splits to such."""
    return {_has_records(part) for part in _parts(value)} == {True}


def is_in_memory(value: object) -> bool:
    """Whether this is a frame or a data set, or a list or a mapping of them."""
    return {is_frame(part) or _has_records(part) for part in _parts(value)} == {True}


DataSets = Annotated[Any, only_if(is_data_set), Means("(in Python) a data set of ir_datasets")]
InMemory = Annotated[Any, only_if(is_in_memory), Means("(in Python) a frame")]


def tables_of(role: str, source: Any) -> list[Table]:
    """The `corpus`, `queries`, `qrels` or `candidates` of a source. A data set may have none.

    Qrels have a table per split, with the split in its name.
    """
    tables, methods = [], []
    for name, part in _named_parts(role, source):
        if is_frame(part):
            tables.append(replace(as_table(part), path=f"<{name}>"))
            continue
        method = getattr(part, _METHODS[role], None)
        is_shared = method in methods and role != "qrels"  # As splits share their documents.
        if method is not None and not is_shared:
            tables.append(Table(f"<{name}>", _rows(role, method())))
            methods.append(method)
    is_one = role == "corpus" or (role == "qrels" and not isinstance(source, Mapping))
    return [stacked(tables[0].path, tables)] if is_one and len(tables) > 1 else tables


def texts_in(runs: Iterable[Table], role: str, columns: Names) -> list[Table]:
    """The `queries` or the `corpus` that runs carry in their rows, as PyTerrier's results do."""
    tables = []
    for run in runs:
        present = run.rows.columns
        key = run.need(*(QUERY if role == "queries" else DOCUMENT))
        usual = _first_query(present) if role == "queries" else named(present, _RUN_TEXTS)
        texts = [name for name in map(run.need, listed(columns) or usual) if name != key]
        if not texts:
            return []
        rows = run.rows.select(pl.col(key).alias("id"), *texts).unique(maintain_order=True)
        if role == "queries" and not columns:
            rows = rows.rename({texts[0]: "text"})
        tables.append(replace(run, rows=rows))
    return tables


def _parts(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value.values())
    return list(value) if isinstance(value, list | tuple) else [value]


def _has_records(value: object) -> bool:
    return any(hasattr(value, name) for name in _METHODS.values())


def _named_parts(role: str, source: Any) -> list[tuple[str, Any]]:
    if not isinstance(source, Mapping):
        return [(role, part) for part in _parts(source)]
    for split in source:
        if split not in SPLIT_WORDS:
            raise unknown("split", split, ["train", "validation", "test"])
    if len({SPLIT_WORDS[split] for split in source}) < len(source):
        raise NeurankError(f"Two of {list(source)} name the same split. Keep one of them.")
    return [(f"{split} {role}", part) for split, part in source.items()]


def _rows(role: str, records: Iterable[Any]) -> pl.DataFrame:
    """Named tuples as a frame, without the fields that hold markup, bytes or further records."""
    records = list(records)
    fields = records[0]._fields if records else ()
    cells = dict(zip(fields, zip(*records, strict=True), strict=True))
    columns = {name: _column(cells[name]) for name in fields if not _MARKUP.search(name)}
    plain = {name: column for name, column in columns.items() if column is not None}
    may_lack_text = role == "queries" or (len(plain) < len(columns) and "body" not in plain)
    if may_lack_text and "text" not in plain and records and hasattr(records[0], "default_text"):
        plain["text"] = pl.Series([record.default_text() for record in records])
    if role == "candidates" and "score" in plain and plain["score"].n_unique() == 1:
        del plain["score"]  # MS MARCO's lists have no scores, and get a 0 throughout.
    return pl.DataFrame(plain)


def _column(cells: tuple[Any, ...]) -> pl.Series | None:
    """Texts, numbers or lists of texts. None for anything else."""
    filled = next((cell for cell in cells if cell not in (None, (), [])), None)
    if isinstance(filled, list | tuple) and isinstance(filled[0], str):
        return pl.Series([list(cell or ()) for cell in cells], dtype=pl.List(pl.String))
    return pl.Series(cells, strict=False) if isinstance(filled, str | int | float) else None


def _first_query(columns: list[str]) -> list[str]:
    """PyTerrier moves `query` to `query_0` when it rewrites it, and that on to `query_1`."""
    earlier = [name for name in columns if re.fullmatch(r"query_\d+", name)]
    if earlier:
        return [max(earlier, key=lambda name: int(name.removeprefix("query_")))]
    return named(columns, ["query_text", "query"])[:1]
