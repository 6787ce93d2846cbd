"""A number per pair of query and document, in any usual layout: the content of qrels and runs."""

import re
from itertools import chain
from pathlib import Path

import polars as pl

from neurank.data.formats.pairs.lines import is_judgment, read_judgment_list, read_lines
from neurank.data.formats.pairs.names import NAMES, Layout, header_fields, is_header
from neurank.data.formats.pairs.tables import from_json, from_table
from neurank.errors import FileError
from neurank.io.files import blocks, numbered
from neurank.io.headers import HEAD
from neurank.io.json_file import is_json
from neurank.io.shards import Input, files_of, tables_in
from neurank.io.table_file import is_binary, read_table

_SEPARATORS = "\t,;|"


def read_pairs(source: Input, layout: Layout) -> pl.DataFrame:
    """Each row's `query`, `document` and the layout's value, and any `file`, `line` and `tag`."""
    if tables_in(source):
        return from_table(read_table(source), layout)
    files = files_of(source)
    if len(files) == 1:
        return _read_file(files[0], layout)
    parts = (_read_file(file, layout).with_columns(file=pl.lit(str(file))) for file in files)
    return pl.concat(parts, how="diagonal_relaxed")


def _read_file(path: Path, layout: Layout) -> pl.DataFrame:
    """The content tells the format, and the first line that is no comment tells the fields."""
    if is_binary(path):
        return from_table(read_table(path, expect=NAMES), layout)
    text = blocks(path)
    comments: list[tuple[int, bytes]] = []
    for first in text:
        lines = numbered(first[1], first[0])
        if len(head := lines.filter(~pl.col("text").str.starts_with("#")).head(HEAD)):
            break
        comments += [first] * bool(len(lines))
    else:
        if not comments:
            raise FileError(path, f"The file is empty. {layout.advice}")
        return read_lines(path, iter(comments), layout, layout.trec)  # Ids may open with #.
    text = chain(comments, [first], text)
    if is_json(first[1]):
        return from_json(path, text, layout)
    opening = head["text"][0]
    if layout.value == "label" and any(map(is_judgment, head["text"])):
        return read_judgment_list(path, text)
    for line, row in head.rows():
        if any(is_header(row.split(mark)) for mark in _SEPARATORS):
            return from_table(read_table(path, expect=NAMES), layout)
        if is_header(cells := row.split()):
            if layout.label_map or len(cells) == 2:
                return from_table(read_table(path, expect=NAMES), layout)
            return read_lines(path, text, layout, header_fields(path, cells, layout), after=line)
    quoted = opening.startswith('"') and opening.endswith('"')
    if not quoted and (fields := layout.fields_of(opening)):
        if layout.label_map:
            return from_table(read_table(path, header=fields), layout)
        return read_lines(path, text, layout, fields)
    for mark in _SEPARATORS:
        if fields := layout.by_count.get(opening.rstrip(mark).count(mark) + 1):
            return from_table(read_table(path, header=fields), layout)
    if layout.value == "label" and len(re.split(r"[\s,;|]+", opening)) == 2:
        remedy = "If each is a query and a relevant document, add the header 'query document'."
        raise FileError(path, f"Its lines have only two fields. {remedy} {layout.advice}")
    return read_lines(path, text, layout, layout.trec)  # It names the line at fault.
