"""Averaged word vectors, from a word2vec or GloVe text file."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from neurank.errors import FileError
from neurank.features.embeddings.encoder import TextEncoder
from neurank.features.embeddings.encoders.cache import Vectors
from neurank.features.embeddings.encoders.texts import AnyCollection, corpus
from neurank.io.checksums import file_digest
from neurank.io.faults import refuse
from neurank.io.files import blocks, numbered
from neurank.settings import InputFile

REMEDY = "Give a word2vec or GloVe text file in UTF-8: a word and its numbers on each line."


@dataclass(kw_only=True, eq=False)
class WordVectors(TextEncoder):
    """The mean vector of a text's words, less stop words and those that the file lacks.

        vector(text) = unit(sum over its words w of vector(w))

    Args:
        path: The text file, gzipped or not. It is not copied into a saved model.

    Example:
        >>> WordVectors(path="glove.6B.100d.txt").encode(["a quiet pub"]).shape  # doctest: +SKIP
        (1, 100)
    """

    path: InputFile

    def fit(self, collection: AnyCollection) -> Self:
        self.identity_ = file_digest(self.path)
        if np.isnan(self.encode(corpus(collection, self.reviews, self.hosts))).all():
            raise FileError(
                self.path, "None of its words is in the data's texts. Check its language."
            )
        return self

    def embed(self, texts: list[str]) -> Vectors:
        from sklearn.feature_extraction.text import CountVectorizer

        digest = file_digest(self.path)
        if digest != getattr(self, "identity_", digest):
            message = "It has changed since the features were fitted. Put it back, or train again."
            raise FileError(self.path, message)
        words, table = _read(str(self.path), digest)
        counter = CountVectorizer(
            token_pattern=r"[^\W_]+", stop_words="english", vocabulary=words, dtype=np.float32
        )
        return counter.transform(texts) @ table


@functools.lru_cache(maxsize=1)
def _read(path: str, digest: str) -> tuple[list[str], Vectors]:
    """The words in lower case, and their vectors. Of two spellings the lower-case one counts."""
    words, tables, width = [], [], 0
    for first, block in blocks(path, remedy=REMEDY):
        lines = numbered(block, first).with_columns(
            fields=pl.col("text").str.extract_all(r"[^ \t]+")
        )
        if first == 1 and len(lines) > 1 and lines["text"].str.contains(r"^\d+\s+\d+$")[0]:
            lines = lines[1:]  # word2vec's header.
        if len(lines):
            width = width or _width(path, lines)
            parsed = _parse(path, lines, width)
            words.append(parsed["word"])
            tables.append(parsed["vector"].list.to_array(width).to_numpy())
    if not words:
        raise FileError(path, f"It is empty. {REMEDY}")
    word = pl.col("word")
    distinct = (
        pl.concat(words)
        .to_frame()
        .with_row_index()
        .sort(word != word.str.to_lowercase(), "index")
        .with_columns(word.str.to_lowercase())
        .unique("word", keep="first", maintain_order=True)
    )
    return distinct["word"].to_list(), np.concatenate(tables)[distinct["index"].to_numpy()]


def _width(path: str, lines: pl.DataFrame) -> int:
    if not (width := len(lines["fields"][0]) - 1):
        raise FileError(
            path, f"No space separates a word from its numbers. {REMEDY}", lines["line"][0]
        )
    return width


def _parse(path: str, lines: pl.DataFrame, width: int) -> pl.DataFrame:
    """Each line's `word` and `vector`. A word may hold spaces, as some of GloVe's do."""
    fields = pl.col("fields")
    size = fields.list.len().cast(pl.Int64) - 1
    parsed = lines.with_columns(
        size=size,
        word=fields.list.head((size + 1 - width).clip(1)).list.join(" "),
        vector=fields.list.tail(width).list.eval(pl.element().cast(pl.Float32, strict=False)),
        spare=fields.list.get(-width - 1, null_on_oob=True).cast(pl.Float32, strict=False),
    )
    size = pl.col("size")
    mixed = parsed.filter((size < width) | ((size > width) & pl.col("spare").is_not_null()))
    message = f"This vector has {{size}} numbers and the first has {width}. All need one length."
    refuse(path, mixed.select("line", "size"), message)
    sound = pl.col("vector").list.eval(pl.element().is_finite().fill_null(False)).list.all()
    message = f"The vector of '{{word}}' holds something other than finite numbers. {REMEDY}"
    refuse(path, parsed.filter(~sound).select("line", "word"), message)
    return parsed
