"""Queries, documents with named fields and candidates, without the candidates' labels."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.lookup import positions
from neurank.data.ranking_set import shuffle_keys
from neurank.errors import NeurankError

Language = Literal[
    "arabic", "armenian", "basque", "catalan", "danish", "dutch", "english", "finnish", "french",
    "german", "greek", "hindi", "hungarian", "indonesian", "irish", "italian", "lithuanian",
    "nepali", "norwegian", "portuguese", "romanian", "russian", "serbian", "spanish", "swedish",
    "tamil", "turkish", "yiddish", "chinese", "japanese", "korean", "thai", "none",
]  # fmt: skip
"""Those that have a Snowball stemmer, and then some that need none."""

CANDIDATES = pl.Schema({"query": pl.String, "document": pl.String})


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Texts:
    """The documents and the queries, each sorted by id. A blank text is null."""

    documents: pl.DataFrame
    """`document`, and a column of text for each field."""
    queries: pl.DataFrame
    """`query` and `text`."""
    language: Language = "english"
    whole_corpus: bool = True
    """False if the documents are only the candidates, too few to tell how common a word is."""

    def __post_init__(self) -> None:
        for name, key in (("documents", "document"), ("queries", "query")):
            cleaned = pl.exclude(key).cast(pl.String).str.strip_chars().replace("", None)
            object.__setattr__(self, name, getattr(self, name).select(key, cleaned).sort(key))

    @cached_property
    def derived(self) -> dict[Hashable, Any]:
        """Results computed from these texts, such as an index or vectors, that features share."""
        return {}

    @property
    def fields(self) -> list[str]:
        """The names of the documents' fields."""
        return [name for name in self.documents.columns if name != "document"]

    def text(self, name: str | None = None) -> pl.Series:
        """One field of every document, or by default all fields with spaces between them."""
        if name is not None:
            return self.documents[name]
        fields = (self.documents[name] for name in self.fields)
        joined = pl.concat_str(fields, separator=" ", ignore_nulls=True)
        return pl.select(text=joined.replace("", None)).to_series()


@dataclass(frozen=True, eq=False, repr=False)
class TextCollection:
    """All that a feature of text data may see.

    Example:
        >>> texts = Texts(
        ...     documents=pl.DataFrame({"document": ["a", "b"], "title": ["Tea", "Coffee"]}),
        ...     queries=pl.DataFrame({"query": ["q"], "text": ["green tea"]}),
        ... )
        >>> collection = TextCollection(texts, pl.DataFrame({"query": "q", "document": ["b", "a"]}))
        >>> collection.document_texts().to_list()
        ['Coffee', 'Tea']
    """

    texts: Texts
    candidates: pl.DataFrame = field(default_factory=CANDIDATES.to_frame)
    """`query`, `document` and perhaps the first stage's `score`, and if they were retrieved here,
    `by_bm25`. A query's rows stand together, and `texts` has a row for each id."""

    def __repr__(self) -> str:
        queries, documents = len(self.texts.queries), len(self.texts.documents)
        return f"TextCollection({queries:,} queries, {documents:,} documents)"

    @cached_property
    def derived(self) -> dict[Hashable, Any]:
        """Results that also depend on the candidates."""
        return {}

    @cached_property
    def query_rows(self) -> NDArray[np.int64]:
        """For each candidate, the row of its query in `texts.queries`."""
        return self._rows_in(self.texts.queries["query"])

    @cached_property
    def document_rows(self) -> NDArray[np.int64]:
        """For each candidate, the row of its document in `texts.documents`."""
        return self._rows_in(self.texts.documents["document"])

    def take(self, rows: NDArray[np.int64]) -> Self:
        """These candidates. The texts stay whole, and keep what was derived from them."""
        return replace(self, candidates=self.candidates[rows])

    def with_blanks(self, queries: pl.Series, document: str) -> Self:
        """The collection with one more candidate, `document`, for each of these new queries."""
        added = queries.to_frame("query").with_columns(document=pl.lit(document))
        texts = self.texts
        asked = including(texts.queries, added["query"])
        documents = including(texts.documents, added["document"])
        # New texts would have to be indexed and encoded again.
        if len(asked) > len(texts.queries) or len(documents) > len(texts.documents):
            texts = replace(texts, queries=asked, documents=documents)
        candidates = pl.concat([self.candidates, added], how="diagonal")
        return replace(self, texts=texts, candidates=candidates)

    def query_texts(self) -> pl.Series:
        """For each candidate, its query's text."""
        return self.texts.queries["text"].gather(self.query_rows)

    def document_texts(self, name: str | None = None) -> pl.Series:
        """For each candidate, one field of its document, or by default all of them."""
        return self.texts.text(name).gather(self.document_rows)

    def lists(self) -> list[slice]:
        """The rows of `candidates` that belong to each query."""
        starts = np.flatnonzero(np.diff(self.query_rows, prepend=-1)).tolist()
        return list(map(slice, starts, [*starts[1:], len(self.candidates)]))

    def highest(self, scores: NDArray[np.floating]) -> NDArray[np.floating]:
        """For each candidate, the highest of its query's scores."""
        best = np.full(len(self.texts.queries), np.nan)
        np.fmax.at(best, self.query_rows, scores)
        return best[self.query_rows]

    def ranks(self, scores: NDArray[np.floating]) -> NDArray[np.float64]:
        """Each candidate's rank in its query, from 1. NaN stays.

        Ties go by a hash, as the order of the ids may give labels away.
        """
        ranks = np.empty(len(scores))
        for rows in self.lists():
            own, order = ranks[rows], np.lexsort((self._tie_breakers[rows], -scores[rows]))
            own[order] = np.arange(1, len(order) + 1)
        return np.where(np.isnan(scores), np.nan, ranks)

    def _rows_in(self, known: pl.Series) -> NDArray[np.int64]:
        ids = self.candidates[known.name]
        rows = positions(ids, known)
        if len(absent := ids.filter(rows < 0)):
            raise NeurankError(f"The texts lack the {ids.name} '{absent[0]}'. Give it a row there.")
        return rows

    @cached_property
    def _tie_breakers(self) -> NDArray[np.uint64]:
        return shuffle_keys(self.candidates["document"])


def including(table: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    """`table`, with a row of nulls for each id that it lacks in the column of that name."""
    lacking = ids.unique().to_frame().join(table, on=ids.name, how="anti")
    return pl.concat([table, lacking], how="diagonal")
