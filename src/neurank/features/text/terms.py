"""From texts in any script to counts of their terms."""

import functools
import importlib.util
import runpy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

BATCH_BYTES = 1 << 25

_SCRIPTS = ("Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar")
_UNSPACED = "[ー" + "".join(rf"\p{{{script}}}" for script in _SCRIPTS) + "]"
"""The letters of scripts that do not put spaces between words."""
_WORD = rf"{_UNSPACED}+|[\w--_--{_UNSPACED}]+"


def count_terms(
    columns: Sequence[pl.Series], language: str
) -> tuple[pl.Series, list[sparse.csr_array]]:
    """The distinct terms of some columns of text, and for each column a matrix of texts by terms.

    A term is the stem of a word that is no stop word, in lower case and without Latin accents.
    In Chinese, Japanese, Korean, Thai and the like, each character and each pair is a term.

    >>> terms, (counts,) = count_terms([pl.Series(["The Cafés, a café", "東京"])], "english")
    >>> terms.to_list(), counts.toarray().tolist()
    (['cafe', '東', '京', '東京'], [[2.0, 0.0, 0.0, 0.0], [0.0, 1.0, 1.0, 1.0]])
    """
    texts, parts = pl.concat(column.alias("text") for column in columns).fill_null(""), []
    numbers: dict[str, int] = {}
    batches = texts.str.len_bytes().cast(pl.Int64).cum_sum() // BATCH_BYTES
    for batch in texts.to_frame().with_columns(batch=batches).partition_by("batch"):
        # Only the distinct strings between spaces are analysed, which are few.
        strings, by_string = _counted(batch["text"].str.split(" "))
        found = strings.str.normalize("NFKC").str.to_lowercase().str.extract_all(_WORD)
        words, by_word = _counted(found)
        terms, by_term = _counted(_terms(words, language))
        known = [numbers.setdefault(term, len(numbers)) for term in terms.to_list()]
        counts = by_string @ (by_word @ by_term)
        parts.append((counts.data, np.array(known, np.int32)[counts.indices], counts.indptr))
    whole = sparse.vstack([sparse.csr_array(p, (len(p[2]) - 1, len(numbers))) for p in parts])
    ends = np.cumsum([len(column) for column in columns])
    matrices = [whole[end - len(c) : end] for c, end in zip(columns, ends, strict=True)]
    return pl.Series(list(numbers), dtype=pl.String), matrices


def count_trigrams(terms: pl.Series) -> sparse.csr_array:
    """A matrix of terms by their runs of three characters, with a space at each end of a term."""
    term = pl.col("term")
    starts = pl.DataFrame({"term": " " + terms + " "}).with_columns(
        start=pl.int_ranges(term.str.len_chars() - 2)
    )
    trigrams = starts.explode("start").select(term.str.slice("start", 3)).to_series()
    return _matrix(trigrams, starts["start"].list.len())[1]


@functools.cache
def _stop_words() -> dict[str, Any]:
    """The lists of bm25s. To import it would start JAX, which takes most of a GPU's memory."""
    package = importlib.util.find_spec("bm25s")
    assert package is not None
    return runpy.run_path(str(Path(str(package.origin)).with_name("stopwords.py")))


def _terms(words: pl.Series, language: str) -> pl.Series:
    """For each word, the list of its terms."""
    from Stemmer import Stemmer, algorithms

    stems, stop_words = words, pl.Series(dtype=pl.String)
    if language in algorithms():
        name = "EN" if language == "english" else language.upper()
        stop_words = pl.Series(_stop_words().get(f"STOPWORDS_{name}", ()), dtype=pl.String)
        stems = pl.Series(Stemmer(language, 0).stemWords(words.to_list()), dtype=pl.String)
    plain = stems.str.normalize("NFD").str.replace_all(r"(\p{Latin})\p{Mn}+", "$1")
    word = pl.col("word")
    pairs = pl.concat_list(
        word.str.extract_all("."),
        word.str.extract_all(".."),
        word.str.slice(1).str.extract_all(".."),
    )
    terms = (
        pl.when(word.is_in(stop_words.implode()))
        .then(None)
        .when(word.str.contains(_UNSPACED))
        .then(pairs)
        .otherwise(pl.concat_list("stem"))
    )
    table = pl.DataFrame({"word": words, "stem": plain.str.normalize("NFC")})
    return table.select(terms).to_series()


def _counted(lists: pl.Series) -> tuple[pl.Series, sparse.csr_array]:
    """The distinct items of lists, and a matrix of lists by items."""
    return _matrix(lists.explode().drop_nulls(), lists.list.len().fill_null(0))


def _matrix(items: pl.Series, sizes: pl.Series) -> tuple[pl.Series, sparse.csr_array]:
    distinct = items.unique(maintain_order=True)
    codes = items.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int32)
    starts = np.append(0, sizes.to_numpy().cumsum()).astype(np.int32)
    ones = np.ones(len(codes), np.float32)
    return distinct, sparse.csr_array((ones, codes, starts), (len(sizes), len(distinct)))
