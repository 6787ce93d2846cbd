"""Pretrained models on NFCorpus, beside their library's defaults. Loading them is not timed."""

from collections.abc import Callable

import numpy as np
import polars as pl
from bench import Bench, Result, cpu_seconds

from neurank import read_text
from neurank.data.text.collection import TextCollection, Texts
from neurank.features.embeddings.encoders.sentence_transformer import SentenceTransformerEncoder
from neurank.features.text.cross_encoder import CrossEncoder


def encoder(bench: Bench, precision: str = "auto") -> Result:
    """all-MiniLM-L6-v2 encodes 200 abstracts into an empty cache."""
    return _encoding(bench, _texts(bench).text().sample(200 * bench.scale, seed=0), precision)


def encoder_int8(bench: Bench) -> Result:
    """The same in int8."""
    return encoder(bench, "int8")


def encoder_titles(bench: Bench) -> Result:
    """It encodes 500 titles."""
    return _encoding(bench, _texts(bench).text("title").sample(500 * bench.scale, seed=0), "auto")


def cross_encoder(bench: Bench, precision: str = "auto") -> Result:
    """ms-marco-MiniLM-L6-v2 scores 10 abstracts for each of 10 queries."""
    import sentence_transformers

    texts = _texts(bench)
    queries = texts.queries.select("query").sample(10 * bench.scale, seed=0).sort("query")
    candidates = queries.join(texts.documents.select("document").sample(10, seed=0), how="cross")
    collection = TextCollection(texts, candidates.with_columns(score=1.0))
    pairs = list(zip(collection.query_texts(), collection.document_texts(), strict=True))
    direct = sentence_transformers.CrossEncoder(
        CrossEncoder.model, max_length=CrossEncoder.max_tokens
    )

    def ours(top: int = 10) -> np.ndarray:
        feature = CrossEncoder(top=top, precision=precision, cache=bench.folder())
        return feature.transform(collection)["cross_encoder"]

    ours(top=1)
    return _compared(ours, lambda: direct.predict(pairs), tolerance=0.5)


def cross_encoder_int8(bench: Bench) -> Result:
    """The same in int8."""
    return cross_encoder(bench, "int8")


def _texts(bench: Bench) -> Texts:
    return read_text(bench.data("nfcorpus")).common.texts


def _encoding(bench: Bench, texts: pl.Series, precision: str) -> Result:
    from sentence_transformers import SentenceTransformer

    direct = SentenceTransformer(SentenceTransformerEncoder.model)

    def ours(texts: pl.Series = texts) -> np.ndarray:
        model = SentenceTransformerEncoder(precision=precision, cache=bench.folder())
        return model.for_role("document").encode(texts)

    ours(texts.head(1))
    return _compared(ours, lambda: direct.encode(texts.to_list()), tolerance=0.03)


def _compared(ours: Callable, theirs: Callable, tolerance: float) -> Result:
    values = []
    seconds = [cpu_seconds(lambda side=side: values.append(side())) for side in (ours, theirs)]
    assert np.allclose(*values, atol=tolerance), "The values differ."
    return Result(*seconds, "sentence-transformers", target=0.5)
