"""Qrels and runs with a line per pair and blanks between its fields."""

import logging
import re
from pathlib import Path

import polars as pl

from neurank.data.formats.letor_comments import comment_fields, document_ids
from neurank.data.formats.pairs.names import Fields, Layout
from neurank.data.formats.pairs.ranks import with_value
from neurank.errors import FileError
from neurank.io.faults import refuse
from neurank.io.files import Blocks, numbered
from neurank.io.ids import with_ids

_JUDGMENT = r"^(?P<label>\S+)\s+(?i:qid):(?P<query>[^\s#]+)[^#]*(?P<comment>.*)"

log = logging.getLogger(__name__)


def read_lines(
    path: str | Path, text: Blocks, layout: Layout, fields: Fields, after: int = 0
) -> pl.DataFrame:
    """The rows past line `after`, each of which has these `fields`."""
    value = next((field for field in layout.names if field in fields), None)
    if value is None:
        raise FileError(path, f"The header names no {layout.value}. {layout.advice}", after)
    kept = ["line", "query", "document", value, *["tag"] * ("tag" in fields)]
    parts = []
    for first, block in text:
        rows = _regular(block, first, fields, value) if first > after else None
        if rows is None:
            rows = _parse(
                path, numbered(block, first).filter(pl.col("line") > after), fields, value
            )
        rows = rows[kept].with_columns(_tags(rows["tag"])) if "tag" in fields else rows[kept]
        parts.append(rows.rechunk())  # Columns in unequal chunks would be copied whole later.
    rows = _without_struck_out(path, pl.concat(parts))
    if len(rows) > 1 and rows["document"].is_in(["0", "Q0"]).all():
        raise FileError(path, f"Its second field is no document id. {layout.advice}")
    return with_value(path, with_ids(path, rows, "query", "document"), value, layout)


def is_judgment(line: str) -> bool:
    """Whether a line opens as those of a judgment list do."""
    return bool(re.match(r"[-+\d.]+\s+(?i:qid):", line))


def read_judgment_list(path: str | Path, text: Blocks) -> pl.DataFrame:
    """Lines of `LABEL qid:ID # DOCUMENT`, as search engines' plugins and LETOR files have them."""
    parts = []
    for first, block in text:
        lines = numbered(block, first).filter(~pl.col("text").str.starts_with("#"))
        rows = lines.hstack(lines["text"].str.extract_groups(_JUDGMENT).struct.unnest())
        rows = rows.with_columns(pl.col("label").cast(pl.Float64, strict=False).fill_nan(None))
        message = "Expected 'LABEL qid:ID # DOCUMENT', but found '{text}'."
        refuse(path, rows.filter(pl.col("label").is_null()), message)
        parts.append(rows.select("line", "query", "label").hstack(comment_fields(rows["comment"])))
    rows = pl.concat(parts)
    rows = rows.select("line", "query", "label", document=document_ids(Path(path), rows))
    message = "The line names no document. End it with # and the document's id."
    refuse(path, rows.filter(pl.col("document").is_null()), message)
    return with_ids(path, rows, "query", "document")


def _regular(block: bytes, first: int, fields: Fields, value: str) -> pl.DataFrame | None:
    """The rows of a block as programs write it, with one kind of blank. None for any other."""
    separator = "\t" if b"\t" in block else " "
    if not block.isascii() or any(mark.encode() in block for mark in set(" #\v\f") - {separator}):
        return None
    schema = dict.fromkeys(fields, pl.String) | {value: pl.Float64}
    try:
        rows = pl.read_csv(
            block, has_header=False, separator=separator, quote_char=None, schema=schema
        )
    except pl.exceptions.PolarsError:
        return None
    if any(column.has_nulls() for column in rows) or rows[value].is_nan().any():
        return None
    return rows.with_row_index("line", first)


def _parse(path: str | Path, lines: pl.DataFrame, fields: Fields, value: str) -> pl.DataFrame:
    text = pl.col("text").str.replace_all(r"\s{2,}|[^\S ]", " ")
    split = text.str.splitn(" ", len(fields) + 1)
    # Where tabs alone give the right number of fields, an id may hold spaces.
    if all(lines["text"].str.contains(mark, literal=True).any() for mark in "\t "):
        tabbed = pl.col("text").str.contains(rf"^[^\t]+(\t *\S[^\t]*){{{len(fields) - 1}}}$")
        by_tabs = pl.col("text").str.replace_all(" *\t *", "\t").str.splitn("\t", len(fields) + 1)
        split = pl.when(tabbed).then(by_tabs).otherwise(split)
    rows = lines.with_columns(fields=split.struct.rename_fields([*fields, "excess"]))
    rows = rows.unnest("fields").with_columns(number=_number(value))
    remark = pl.col("excess").str.starts_with("#")
    if fields[-1] == "tag":  # An id with a space would move a number into the tag's place.
        remark |= _number("rank").is_not_null() & _number("tag").is_null()
    whole = pl.col(fields[-1]).is_not_null() & remark.fill_null(pl.col("excess").is_null())
    # An id may open with #, which only a line in TREC's form can show.
    like_trec = pl.col("text").str.contains(r"^#\S+\s+Q?0\s") & pl.col("number").is_not_null()
    rows = rows.filter(~pl.col("text").str.starts_with("#") | (like_trec & whole))
    message = f"Expected {len(fields)} fields ({', '.join(fields)}), but found '{{text}}'."
    refuse(path, rows.filter(~whole), message)
    words = ", or give words their grades with data.label_map" if value == "label" else ""
    refuse(
        path,
        rows.filter(pl.col("number").is_null()),
        f"The {value} '{{{value}}}' is not a number. Write it like 2 or 0.25{words}. If the line "
        "is a header, use the names query, document, and label, score or rank.",
    )
    return rows.with_columns(pl.col("number").alias(value))


def _tags(tags: pl.Series) -> pl.Series:
    """As categories. Most runs have one tag, which then needs no look-up per row."""
    if len(tags) and (tags == tags[0]).all():
        return tags.head(1).cast(pl.Categorical).new_from_index(0, len(tags))
    return tags.cast(pl.Categorical)


def _number(field: str) -> pl.Expr:
    return pl.col(field).cast(pl.Float64, strict=False).fill_nan(None)


def _without_struck_out(path: str | Path, rows: pl.DataFrame) -> pl.DataFrame:
    """Beside the query `q1`, a row of `#q2` has been commented out, and one of `#tag` has not."""
    marked = rows["query"].str.starts_with("#")
    if not marked.any():
        return rows
    shapes = rows["query"].str.replace_all(r"\d+", "0")
    struck = marked & shapes.str.strip_chars_start("#").is_in(shapes.filter(~marked).implode())
    if struck.any():
        log.info("%s: %d rows that open with # are taken for comments.", path, struck.sum())
    return rows.filter(~struck)
