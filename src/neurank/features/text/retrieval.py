"""The first stage for data that brings no candidates: BM25, and the encoder's nearest documents."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from neurank.data.text.collection import Texts
from neurank.data.text.text_data import TextData
from neurank.features._common.arrays import Floats, Ints
from neurank.features.embeddings.encoder import TextEncoder
from neurank.features.text.dense import document_vectors, query_vectors
from neurank.features.text.index import bm25_weights, index_of

FUSION = 60
"""The constant of reciprocal rank fusion (Cormack, Clarke and Büttcher, 2009)."""
SCORES_AT_ONCE = 1 << 24

Scored = Iterator[tuple[Ints, Floats]]
"""For each query, some rows of the documents and their scores."""


def retrieved(data: TextData, encoder: TextEncoder | None) -> TextData:
    """The data with its candidates. Those of two retrievers are scored by their fused ranks."""
    if data.rows is not None:
        return data
    texts = data.common.texts
    key = "retrieved", data.depth, encoder and encoder.key(texts.derived)
    if key not in texts.derived:
        found = _top(_matching(texts), data.depth)
        if encoder is not None:
            both = pl.concat([found, _top(_nearest(texts, encoder), data.depth)])
            fused = (1 / (FUSION + pl.col("rank"))).sum().alias("score")
            found = both.group_by("query", "document").agg(fused)
        found = found.sort("query", "score", "document", descending=[False, True, False])
        texts.derived[key] = found.select(
            texts.queries["query"].gather(found["query"]),
            texts.documents["document"].gather(found["document"]),
            "score",
        )
    return data.with_candidates(texts.derived[key])


def _matching(texts: Texts) -> Scored:
    index = index_of(texts)
    postings = bm25_weights(index.views[""], index.statistics).T.tocsr()
    for rows in _batches(texts):
        scores = index.queries[rows] @ postings
        cuts = scores.indptr[1:-1]
        yield from zip(np.split(scores.indices, cuts), np.split(scores.data, cuts), strict=True)


def _nearest(texts: Texts, encoder: TextEncoder) -> Scored:
    vectors, _ = document_vectors(encoder, texts, np.arange(len(texts.documents)))
    for rows in _batches(texts):
        for cosines in query_vectors(encoder, texts)[rows] @ vectors.T:
            known = np.flatnonzero(~np.isnan(cosines))
            yield known, cosines[known]


def _batches(texts: Texts) -> Iterator[slice]:
    step = max(SCORES_AT_ONCE // len(texts.documents), 1)
    return (slice(start, start + step) for start in range(0, len(texts.queries), step))


def _top(scored: Scored, depth: int) -> pl.DataFrame:
    """The `query`, `document`, `score` and `rank` of the best, by row. Ties go by document id."""
    documents, scores = [], []
    for rows, values in scored:
        least = np.partition(values, -depth)[-depth] if len(values) > depth else -np.inf
        near = np.flatnonzero(values >= least)
        best = near[np.lexsort((rows[near], -values[near]))[:depth]]
        documents.append(rows[best])
        scores.append(values[best])
    sizes = list(map(len, documents))
    return pl.DataFrame(
        {
            "query": np.repeat(np.arange(len(sizes)), sizes),
            "document": np.concatenate(documents, dtype=np.int64),
            "score": np.concatenate(scores, dtype=float),
        }
    ).with_columns(rank=pl.int_range(1, pl.len() + 1).over("query"))
