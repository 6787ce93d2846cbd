"""The first stage for data that brings no candidates: BM25, and the encoder's nearest documents."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from neurank.cost import remembered
from neurank.data.lookup import positions
from neurank.data.text.collection import Texts
from neurank.data.text.text_data import PAIR, TextData
from neurank.features._common.arrays import Floats, Ints
from neurank.features._common.fusion import FUSION
from neurank.features.embeddings.encoder import TextEncoder
from neurank.features.text.dense import document_vectors, query_vectors
from neurank.features.text.index import bm25_weights, index_of

DEPTH = 100
SCORES_AT_ONCE = 1 << 24

Scored = Iterator[tuple[Ints, Floats]]
"""For each query, some rows of the documents and their scores."""


def retrieved(
    data: TextData, encoder: TextEncoder | None, proposed: pl.DataFrame | None = None
) -> TextData:
    """The data with its candidates. Those of two retrievers are scored by their fused ranks.

    The pairs that learned features `proposed` follow them, without a score.
    """
    if data.rows is not None:
        return data
    texts, depth = data.common.texts, data.depth or DEPTH

    def retrieve() -> pl.DataFrame:
        own = positions(texts.queries["query"], texts.documents["document"])
        barred = np.where(data.without_own, own, -1)
        found = top_ranks(_matching(texts), depth, barred).with_columns(by_bm25=True)
        if encoder is not None:
            nearest = top_ranks(_nearest(texts, encoder), depth, barred).with_columns(by_bm25=False)
            both = pl.concat([found, nearest])
            fused = (1 / (FUSION + pl.col("rank"))).sum().alias("score")
            found = both.group_by("query", "document").agg(fused, pl.any("by_bm25"))
        found = found.sort("query", "score", "document", descending=[False, True, False])
        return found.select(
            texts.queries["query"].gather(found["query"]),
            texts.documents["document"].gather(found["document"]),
            "score",
            "by_bm25",
        )

    key = "retrieved", depth, data.without_own, encoder and encoder.key(texts.derived)
    found = remembered(texts.derived, key, "retrieval", retrieve)
    return data.with_candidates(found if proposed is None else _with_more(data, found, proposed))


def _with_more(data: TextData, found: pl.DataFrame, proposed: pl.DataFrame) -> pl.DataFrame:
    """`found`, and the proposed documents that are in the corpus and that a query may get."""
    new = proposed.unique(maintain_order=True).join(found, PAIR, "anti", maintain_order="left")
    new = new.join(data.common.texts.documents, "document", "semi", maintain_order="left")
    if data.without_own:
        new = new.filter(pl.col("query") != pl.col("document"))
    both = pl.concat([found, new.with_columns(proposed=True)], how="diagonal")
    return both.sort("query", maintain_order=True)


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


def top_ranks(scored: Scored, depth: int, barred: Ints) -> pl.DataFrame:
    """The `query`, `document`, `score` and `rank` of the best, by row. Ties go by document id.

    `barred` has for each query the row of a document that it may not get, or -1.
    """
    documents, scores = [], []
    for (rows, values), own in zip(scored, barred, strict=True):
        if own >= 0:
            rows, values = rows[rows != own], values[rows != own]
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
