"""Each feature, within its set. Work that features share counts for the first that needs it."""

from functools import cache, partial

import inputs
import numpy as np
import polars as pl
from bench import Bench, Result, cpu_seconds, sized
from scipy.sparse import csr_matrix
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer

from neurank import FeatureSet, feature_set, read_text
from neurank.data.collection import Collection
from neurank.features.feature_set import ENCODER, fit_transform

FEATURES = {
    name: feature
    for option in ("embeddings_raw", "geosoca", "ndtf")
    for name, feature in feature_set(option).features.items()
} | {"standing": feature_set("portable").features["venue"]}
OF_TEXT = [name for name, feature in FEATURES.items() if feature.reads is not Collection]


def _pairs(bench: Bench, n: int) -> None:
    collection = inputs.venues(n).collections[0]
    pairs = collection.candidates.join(collection.history, on="query")
    pairs.group_by("query", "venue").agg(pl.col("rating").mean())


def _tf_idf(bench: Bench, n: int):
    texts = inputs.venues(n).collections[0].reviews["text"].drop_nulls()
    return TfidfVectorizer().fit_transform(texts)


def _lsa(bench: Bench, n: int) -> None:
    weights, dimensions = _tf_idf(bench, n), FeatureSet({}).encoder.dimensions
    TruncatedSVD(min(dimensions, weights.shape[1] - 1)).fit_transform(weights)


def _als(bench: Bench, n: int) -> None:
    from implicit.als import AlternatingLeastSquares

    rated = inputs.venues(n).collections[0].reviews.select("person", "venue").drop_nulls()
    places = rated.select(pl.all().rank("dense") - 1).to_numpy().T
    model = AlternatingLeastSquares(64, num_threads=1, use_gpu=False)
    model.fit(csr_matrix((np.ones(len(rated)), tuple(places))), show_progress=False)


def _bm25s(bench: Bench, n: int) -> None:
    import bm25s
    from Stemmer import Stemmer

    stemmer, index, quiet = Stemmer("english"), bm25s.BM25(), {"show_progress": False}
    documents, queries = (
        pl.read_ndjson(inputs.corpus(bench, n) / f"{name}.jsonl")["text"].to_list()
        for name in ("corpus", "queries")
    )
    index.index(bm25s.tokenize(documents, stemmer=stemmer, **quiet), **quiet)
    index.retrieve(bm25s.tokenize(queries, stemmer=stemmer, **quiet), k=100, **quiet)


def _peer_of(name: str) -> tuple:
    if name in OF_TEXT or name == "retrieval":
        return _bm25s, "bm25s"
    if name == ENCODER:
        return _lsa, "TF-IDF and SVD"
    if name in ("s_key", "s_rev") or name.startswith("emb_"):
        return _tf_idf, "TF-IDF"
    if name == "ndtf" or ".collaborative." in type(FEATURES[name]).__module__:
        return _als, "implicit's ALS"
    return _pairs, "joining histories"


@cache
def _peer_seconds(peer, bench: Bench, n: int) -> float:
    if n == 1:
        peer(bench, n)
    return cpu_seconds(partial(peer, bench, n))


@cache
def _seconds(bench: Bench, n: int, of_text: bool) -> dict[str, float]:
    """One pass over all features. `retrieval` is the rest: the index, and BM25's candidates."""
    seconds, blocks = {}, {}

    def timed(name, feature, data):
        work = lambda: blocks.update({name: fit_transform(name, feature, data)})  # noqa: E731
        seconds[name] = cpu_seconds(work)
        return blocks[name]

    for _ in range(2 if n == 1 else 1):  # The very first pass loads libraries.
        features = FeatureSet({name: feature.clone() for name, feature in FEATURES.items()}, True)
        data = read_text(inputs.corpus(bench, n)) if of_text else inputs.venues.__wrapped__(n)
        whole = cpu_seconds(partial(features.fit_transform, data, timed))
    return seconds | {"retrieval": whole - sum(seconds.values())}


def _computing(name: str, bench: Bench, n: int) -> Result:
    peer, against = _peer_of(name)
    inputs.venues(n)
    ours = _seconds(bench, n, peer is _bm25s)[name]
    return Result(ours, _peer_seconds(peer, bench, n), against)


CASES = {
    name: sized(partial(_computing, name), warm=False) for name in (ENCODER, *FEATURES, "retrieval")
}
