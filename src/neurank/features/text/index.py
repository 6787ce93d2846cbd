"""The term counts of a collection, and the sparse arithmetic that scores candidates with them."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from neurank.compiled import compiled
from neurank.data.text.collection import Texts
from neurank.features._common.arrays import Floats, Ints
from neurank.features._common.derived import per_collection
from neurank.features.text.terms import count_terms

Matrix: TypeAlias = sparse.csr_array


@dataclass(frozen=True, eq=False)
class Statistics:
    """How common terms are, and how long fields."""

    size: int
    """The number of documents that have a term."""
    frequencies: Floats
    """For each term of the index, the number of documents that have it."""
    lengths: dict[str, float]
    """The mean length of each view, over the documents in which it has a term."""

    @property
    def idf(self) -> NDArray[np.float32]:
        """Lucene's ln(1 + (N - n + 1/2) / (n + 1/2)). An unknown term counts as seen once."""
        seen = self.frequencies.clip(min=1)
        return np.log1p((max(self.size, 1) - seen + 0.5) / (seen + 0.5)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Index:
    """Counts of terms, with a row for each query or document of the `Texts`."""

    terms: pl.Series
    queries: Matrix
    views: dict[str, Matrix]
    """By the suffix of their columns: "" for whole documents, and "_NAME" for one of several
    fields."""
    statistics: Statistics


@per_collection
def index_of(texts: Texts) -> Index:
    """The index, built once for all features."""
    columns = [*map(texts.text, texts.fields), texts.queries["text"]]
    terms, (*fields, queries) = count_terms(columns, texts.language)
    views = {"": (whole := reduce(add, fields))}
    if len(fields) > 1:
        views |= {f"_{name}": counts for name, counts in zip(texts.fields, fields, strict=True)}
    statistics = Statistics(
        size=int(filled(whole).sum()),
        frequencies=np.bincount(whole.indices, minlength=len(terms)).astype(float),
        lengths={
            v: float(c.data.sum(dtype=float) / max(filled(c).sum(), 1)) for v, c in views.items()
        },
    )
    return Index(terms, queries, views, statistics)


def bm25_weights(
    counts: Matrix, statistics: Statistics, view: str = "", k1: float = 1.5, b: float = 0.75
) -> Matrix:
    """What each term of each document adds to the BM25 score of a query that has it."""
    damping = k1 * (1 - b + b * counts.sum(axis=1) / (statistics.lengths[view] or 1))
    saturated = counts.data / (counts.data + damping.repeat(np.diff(counts.indptr)))
    return with_values(counts, saturated * statistics.idf[counts.indices])


def filled(matrix: Matrix) -> NDArray[np.bool_]:
    """Which rows have an entry."""
    return np.diff(matrix.indptr) > 0


def with_values(matrix: Matrix, values: NDArray[np.floating]) -> Matrix:
    """A matrix with other values in the same places."""
    return Matrix((values.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def unit_rows(matrix: Matrix) -> Matrix:
    """The rows scaled to length 1."""
    norms = np.sqrt(with_values(matrix, matrix.data**2).sum(axis=1))
    return with_values(matrix, matrix.data / norms.repeat(np.diff(matrix.indptr)))


def dots(long: Matrix, rows: Ints, short: Matrix, others: Ints) -> Floats:
    """`long[rows[i]] · short[others[i]]` for each i; NaN where either row is empty.

    Each pair takes time in line with its row of `short`. Pairs that share a row of `long` should
    stand together.
    """
    arrays = (*_plain(long, rows), *_plain(short, others))
    return _dots(*arrays, long.shape[1])


def _plain(matrix: Matrix, rows: Ints) -> list[np.ndarray]:
    """Arrays of fixed types, so that the kernel is compiled once."""
    arrays = matrix.indptr, matrix.indices, matrix.data, rows
    kinds = np.int64, np.int32, np.float32, np.int64
    return [np.require(array, kind, ["C", "W"]) for array, kind in zip(arrays, kinds, strict=True)]


@compiled()
def _dots(starts, terms, values, rows, own_starts, own_terms, own_values, others, width):  # type: ignore[no-untyped-def]
    found, dense, row = np.full(len(rows), np.nan), np.zeros(width, np.float32), 0
    for pair, other in enumerate(others):
        if pair == 0 or rows[pair] != row:
            for at in range(starts[row], starts[row + 1]):
                dense[terms[at]] = 0
            row = rows[pair]
            for at in range(starts[row], starts[row + 1]):
                dense[terms[at]] = values[at]
        if starts[row] < starts[row + 1] and own_starts[other] < own_starts[other + 1]:
            total = 0.0
            for at in range(own_starts[other], own_starts[other + 1]):
                total += dense[own_terms[at]] * own_values[at]
            found[pair] = total
    return found
