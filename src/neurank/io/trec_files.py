"""TREC's qrels and run files."""

from pathlib import Path
from urllib.parse import quote, unquote

import polars as pl

from neurank.errors import FileError
from neurank.io.faults import refuse
from neurank.io.files import blocks, create, numbered
from neurank.io.ids import with_ids

ESCAPE = "%:"
"""Opens an id that is percent-encoded because it would not be one field."""
TRAINED_TAG = "neurank-trained"
"""The run tag of the queries that the scoring model was trained on."""

_QRELS = ("query", "iteration", "document", "label")
_RUN = ("query", "Q0", "document", "rank", "score", "tag")


def read_qrels(path: str | Path) -> pl.DataFrame:
    """Each `query`, `document` and `label`, in the file's order."""
    qrels = _read(path, _QRELS, "label")
    refuse(path, qrels.filter(pl.col("label").is_infinite()), "The label is infinite.")
    return qrels.drop("line")


def read_run(path: str | Path, tags: bool = False) -> pl.DataFrame:
    """Each `query`, `document` and `score`, and `tag` if asked for. Ranks are ignored."""
    return _read(path, _RUN, "score", *["tag"] * tags).drop("line")


def write_qrels(frame: pl.DataFrame, path: str | Path) -> None:
    """Write the `query`, `document` and `label` of each row."""
    query, document = escaped(frame["query"]), escaped(frame["document"])
    _write(frame.select(query, pl.lit("0"), document, label_text(frame["label"])), path)


def write_run(frame: pl.DataFrame, path: str | Path, tag: str = "neurank") -> None:
    """Write `query`, `document` and `score`, which come in rank order within each query.

    A `tag` column, if there is one, takes the place of the argument.
    """
    tags = pl.col("tag") if "tag" in frame.columns else pl.lit("_".join(tag.split()) or "neurank")
    fields = frame.select(
        escaped(frame["query"]),
        pl.lit("Q0").alias("Q0"),
        escaped(frame["document"]),
        rank=pl.int_range(1, pl.len() + 1).over("query"),
        score=pl.col("score").cast(pl.Float64),
        tag=tags,
    )
    _write(fields, path)


def escaped(ids: pl.Series, quotes: bool = False) -> pl.Series:
    """Ids as single fields. Only those that would not read back as they are get changed.

    `quotes` is for a format whose reader takes the quotes off an id.
    """
    ids = ids.cast(pl.String)
    pattern = rf"[\s\x00-\x1f\x{{feff}}]|^#?$|^{ESCAPE}" + '|^"' * quotes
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
    if (rows["query"].hash(1) ^ rows["document"].hash(2)).n_unique() < len(rows):
        refuse(
            path,
            rows.filter(~pl.struct("query", "document").is_first_distinct()),
            "Document '{document}' appears twice in query '{query}'. Keep one of the two rows.",
        )


def _read(path: str | Path, fields: tuple[str, ...], value: str, *others: str) -> pl.DataFrame:
    kept = ["line", "query", "document", value, *others]
    parts = [
        _parse(path, numbered(block, first), fields, value).select(kept)
        for first, block in blocks(path)
    ]
    if not sum(map(len, parts)):
        raise FileError(path, f"The file is empty. Its lines should read: {' '.join(fields)}")
    rows = pl.concat(parts)
    rows = with_ids(path, rows, "query", "document")
    rows = rows.with_columns(unescaped(rows["query"]), unescaped(rows["document"]))
    refuse_repeats(path, rows)
    return rows


def _parse(
    path: str | Path, lines: pl.DataFrame, fields: tuple[str, ...], value: str
) -> pl.DataFrame:
    text = pl.col("text").str.replace_all(r"\s{2,}|[^\S ]", " ")
    split = text.str.splitn(" ", len(fields) + 1)
    # Where tabs alone give the right number of fields, an id may hold spaces.
    if all(lines["text"].str.contains(mark, literal=True).any() for mark in "\t "):
        tabbed = pl.col("text").str.contains(rf"^[^#][^\t]*(\t *\S[^\t]*){{{len(fields) - 1}}}$")
        by_tabs = pl.col("text").str.replace_all(" *\t *", "\t").str.splitn("\t", len(fields) + 1)
        split = pl.when(tabbed).then(by_tabs).otherwise(split)
    split = split.struct.rename_fields([*fields, "excess"])
    rows = lines.with_columns(fields=split).unnest("fields").filter(pl.col("query") != "#")
    refuse(
        path,
        rows.filter(pl.col(fields[-1]).is_null() | pl.col("excess").is_not_null()),
        f"Expected {len(fields)} fields ({' '.join(fields)}), but found '{{text}}'.",
    )
    rows = rows.with_columns(number=pl.col(value).cast(pl.Float64, strict=False).fill_nan(None))
    refuse(
        path,
        rows.filter(pl.col("number").is_null()),
        f"The {value} '{{{value}}}' is not a number. Write it like 2 or 0.25, with no header line.",
    )
    return rows.with_columns(pl.col("number").alias(value))


def _write(fields: pl.DataFrame, path: str | Path) -> None:
    with create(path) as file:
        for part in fields.iter_slices(1 << 18):
            file.write(
                part.write_csv(include_header=False, separator=" ", quote_style="never").encode()
            )
