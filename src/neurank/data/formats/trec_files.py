"""Qrels and runs, which are read in any usual layout and written in TREC's."""

import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np
import polars as pl

from neurank.data.formats.pairs import read_pairs
from neurank.data.formats.pairs.names import QRELS, RUN, Layout
from neurank.errors import FileError
from neurank.io.faults import refuse
from neurank.io.files import create
from neurank.io.shards import Input, name_of
from neurank.settings import LabelMap

ESCAPE = "%:"
"""Opens an id that is percent-encoded because it would not be one field."""
TRAINED_TAG = "neurank-trained"
"""The run tag of the queries that the scoring model was trained on."""

_ROWS_AT_ONCE = 1 << 18
_LINE_OPENINGS = "#{["
"""Those of a comment and of JSON."""


def read_qrels(path: Input, label_map: LabelMap | None = None) -> pl.DataFrame:
    """Each `query`, `document` and `label`, in the file's order. A row given twice counts once."""
    qrels = _read(path, replace(QRELS, label_map=label_map))
    columns = ["query", "document", "label"]
    refuse(name_of(path), qrels.filter(pl.col("label").is_infinite()), "The label is infinite.")
    qrels = qrels.unique(columns, keep="first", maintain_order=True)
    refuse_repeats(name_of(path), qrels)
    return qrels.select(columns)


def read_run(path: Input, tags: bool = False) -> pl.DataFrame:
    """Each `query`, `document` and `score`, and `tag` if asked for, in the file's order.

    Ranks count only in a run without scores, where the score of rank `r` is `-r`.
    """
    run = _read(path, RUN)
    refuse_repeats(name_of(path), run)
    if "tag" not in run.columns:
        run = run.with_columns(tag=pl.lit("", pl.Categorical))
    return run.select("query", "document", "score", *["tag"] * tags)


def write_qrels(frame: pl.DataFrame, path: str | Path) -> None:
    """Write the `query`, `document` and `label` of each row."""
    query, document = escaped(frame["query"], _LINE_OPENINGS), escaped(frame["document"])
    _write(frame.select(query, pl.lit("0"), document, label_text(frame["label"])), path)


def write_run(frame: pl.DataFrame, path: str | Path, tag: str = "neurank") -> None:
    """Write `query`, `document` and `score`, which come in rank order within each query.

    A `tag` column, if there is one, takes the place of the argument.
    """
    tags = pl.col("tag") if "tag" in frame.columns else pl.lit("_".join(tag.split()) or "neurank")
    fields = frame.select(
        escaped(frame["query"], _LINE_OPENINGS),
        pl.lit("Q0").alias("Q0"),
        escaped(frame["document"]),
        rank=pl.int_range(1, pl.len() + 1).over("query"),
        score=pl.col("score").cast(pl.Float64),
        tag=tags,
    )
    _write(fields, path)


def escaped(ids: pl.Series, openings: str = "") -> pl.Series:
    """Ids as single fields. Only those that would not read back as they are get changed.

    `openings` are the characters that would have a meaning at the start of this field.
    """
    ids = ids.cast(pl.String)
    pattern = rf"[\s\x00-\x1f\x{{feff}}]|^#?$|^{ESCAPE}" + "".join(
        f"|^{re.escape(c)}" for c in openings
    )
    odd = ids.filter(ids.str.contains(pattern)).unique()
    return ids.replace(odd, [ESCAPE + quote(text) for text in odd]) if len(odd) else ids


def unescaped(ids: pl.Series) -> pl.Series:
    """The inverse of `escaped`."""
    odd = ids.filter(ids.str.starts_with(ESCAPE)).unique()
    return ids.replace(odd, [unquote(text[len(ESCAPE) :]) for text in odd]) if len(odd) else ids


def label_text(labels: pl.Series) -> pl.Series:
    """Labels as text, whole ones without a point, which trec_eval and RankLib expect."""
    return labels.cast(pl.Float64).cast(pl.String).str.strip_suffix(".0")


def refuse_repeats(path: str | Path, rows: pl.DataFrame) -> None:
    """Raise at the second mention of a `document` in a `query`."""
    # Distinct hashes prove distinct pairs, at a fraction of the cost of comparing them.
    hashes = np.empty(len(rows), np.uint64)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = rows.slice(start, _ROWS_AT_ONCE)
        hashes[start : start + len(part)] = part["query"].hash(1) ^ part["document"].hash(2)
    hashes.sort()
    if (hashes[1:] == hashes[:-1]).any():
        refuse(
            path,
            rows.filter(~pl.struct("query", "document").is_first_distinct()),
            "Document '{document}' appears twice in query '{query}'. Keep one of the two rows.",
        )


def _read(path: Input, layout: Layout) -> pl.DataFrame:
    rows = read_pairs(path, layout)
    if rows.is_empty():
        raise FileError(name_of(path), f"The file is empty. {layout.advice}")
    return rows.with_columns(unescaped(rows["query"]), unescaped(rows["document"]))


def _write(fields: pl.DataFrame, path: str | Path) -> None:
    with create(path) as file:
        for part in fields.iter_slices(_ROWS_AT_ONCE):
            file.write(
                part.write_csv(include_header=False, separator=" ", quote_style="never").encode()
            )
