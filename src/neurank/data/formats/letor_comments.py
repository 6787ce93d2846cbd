"""Document ids from the comments of LETOR lines, as the usual tools write them.

LETOR 3 and 4 write `#docid = GX001 inc = 1`, RankLib `# 1A`, and Elasticsearch LTR `# 7555 rambo`,
where the query's keywords follow the id.

After `docid =`, the id runs to the next key, tab or line end. Otherwise it is the first word if
such words hold digits or the rest is the same throughout a query, and else the whole comment, up to
a tab. A repeat in a query becomes `ID#2`.
"""

import logging
from pathlib import Path

import polars as pl

_KEYS = (r"doc(?:ument)?[_-]?(?:id|no)", r"(?:item|venue)[_-]?id|doc(?:ument)?|item|did|id")
_VALUE = r"""("[^"]*"|[^\t]+)"""

log = logging.getLogger(__name__)


def comment_fields(comments: pl.Series) -> pl.DataFrame:
    """Each comment's `text` that may be an id, and whether a key such as `docid` `declared` it."""
    usual = comments.str.contains(r"^# ?docid = [!#-~]+(?: inc = [ -~]*)?$")
    if usual.all():  # LETOR's own spelling and neurank's, on a fast path.
        text = comments.str.splitn(" = ", 3).struct[1].str.strip_suffix(" inc")
        return pl.DataFrame({"text": text, "declared": usual, "tabbed": ~usual})
    body = comments.str.strip_chars_start("# \t")
    text = _value(body, rf"(?i-u:\b{_KEYS[0]})")
    declared = text.is_not_null()
    if text.has_nulls() and (body != "").any():
        text = text.fill_null(_value(body, rf"(?:^|\s)(?i-u:{_KEYS[1]})", colon=r":\s+"))
        bare = body.str.extract(f"^(?:(?i-u:{_KEYS[0]}) +)?{_VALUE}")
        only_settings = body.str.contains(r"^\w+(\s*=|:\s)|^qid:")
        text = text.fill_null(_before_keys(bare, "=").set(only_settings, None))
    return pl.DataFrame({"text": text, "declared": declared, "tabbed": body.str.contains("\t")})


def document_ids(path: Path, rows: pl.DataFrame) -> pl.Series:
    """From `query` and the `comment_fields` of a whole file. Null where a row has no id."""
    declared = rows["declared"].any()
    text = rows["text"].set(~rows["declared"], None) if declared else rows["text"]
    if not declared and 2 * text.count() <= len(rows):  # Remarks on a few lines.
        return text.clear(len(text))
    ids = _without_words(rows.with_columns(text), declared)
    if ids.str.starts_with('"').any():
        ids = ids.str.replace(r'^"([^"]*)"$', "$1")
    if declared or (distinct := _distinct(rows["query"], ids)) == ids.count():
        return ids
    if 2 * distinct <= ids.count() or distinct == rows["query"].n_unique():
        log.info("%s: the comments repeat within queries, so they are not ids.", path)
        return text.clear(len(text))
    message = "%s: %d rows repeat a document of their query, and are named ID#2 and so on."
    log.warning(message, path, ids.count() - distinct)
    id_, copy = pl.col("id"), pl.int_range(1, pl.len() + 1).over("query", "id")
    numbered = pl.when(copy > 1).then(pl.format("{}#{}", id_, copy)).otherwise(id_)
    return rows.select("query", id=ids).select(numbered).to_series()


def _value(body: pl.Series, key: str, colon: str = r":\s*") -> pl.Series:
    text = _before_keys(body.str.extract(rf"{key}\s*=\s*{_VALUE}"), "=")
    if text.has_nulls():
        text = text.fill_null(_before_keys(body.str.extract(rf"{key}\s*{colon}{_VALUE}"), "=:"))
    return text


def _before_keys(text: pl.Series, marks: str) -> pl.Series:
    return text.str.replace(rf"[,;]? +(?:(?-u:\w)+ *[{marks}]|#).*", "").str.strip_chars_end()


def _without_words(rows: pl.DataFrame, declared: bool) -> pl.Series:
    """Only the first word, if the file shows that what follows it is no part of the id."""
    text = rows["text"]
    # A tab or a quote shows where an id ends.
    spaced = text.str.contains(" ", literal=True) & ~text.str.starts_with('"') & ~rows["tabbed"]
    if not spaced.any():
        return text
    first, rest = text.str.splitn(" ", 2).struct.unnest()
    numbered = first.filter(spaced).str.contains(r"\d").sum() > 0.9 * int(spaced.sum())
    keywords = (
        not declared and _distinct(rows["query"], rest.fill_null("")) == rows["query"].n_unique()
    )
    telling = _distinct(rows["query"], first) > 0.9 * _distinct(rows["query"], text)
    return (
        first.zip_with(spaced.fill_null(False), text)
        if telling and (numbered or keywords)
        else text
    )


def _distinct(queries: pl.Series, values: pl.Series) -> int:
    return len(pl.DataFrame({"query": queries, "value": values}).drop_nulls().unique())
