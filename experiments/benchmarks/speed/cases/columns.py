"""Each feature, within its set. Work that features share counts for the first that needs it."""

from functools import cache, partial

import inputs
import numpy as np
import peers
import polars as pl
from bench import Bench, Result, cpu_seconds, sized
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer

from neurank import FeatureSet, feature_set, read_text
from neurank.data.collection import Collection
from neurank.features.feature_set import ENCODER, fit_transform
from neurank.features.learned.cross_fitting import CrossFit

FEATURES = {
    name: feature
    for option in ("embeddings_raw", "classical", "sequential", "geosoca", "ndtf")
    for name, feature in feature_set(option).features.items()
} | {"standing": feature_set("portable").features["venue"]}
FEATURES["transformer"].set_params(epochs=1, members=1)
OF_TEXT = [name for name, feature in FEATURES.items() if feature.reads is not Collection]
LEARNED = [name for name in feature_set("learned").features if name not in FEATURES]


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
    peers.recommend(inputs.ratings(bench, n), top=0)


def _transformer(bench: Bench, n: int) -> None:
    peers.next_items(inputs.ratings(bench, n))


def _bm25s(bench: Bench, n: int) -> None:
    peers.retrieve(inputs.corpus(bench, n))


def _peer_of(name: str) -> tuple:
    if name in OF_TEXT or name == "retrieval":
        return _bm25s, "bm25s"
    if name == "transformer":
        return _transformer, "PyTorch's transformer"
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
    inputs.ratings(bench, n)
    ours = _seconds(bench, n, peer is _bm25s)[name]
    return Result(ours, _peer_seconds(peer, bench, n), against)


@cache
def _learned_features(bench: Bench, n: int):
    features = feature_set("learned")
    rows = features.fit_without_labels(read_text(inputs.corpus(bench, n)))
    return features.learned, rows


def _learning(name: str, bench: Bench, n: int) -> Result:
    """One fold: a fit on its training queries, five more for their own columns, and all rows."""
    features, rows = _learned_features(bench, n)
    trains = np.arange(len(rows)) % 5 < 3
    ours = cpu_seconds(lambda: CrossFit(features[name], rows.take(trains)).columns(rows, trains))
    return Result(ours, _peer_seconds(_bm25s, bench, n), "bm25s")


CASES = {
    name: sized(partial(_computing, name), warm=False) for name in (ENCODER, *FEATURES, "retrieval")
} | {name: sized(partial(_learning, name)) for name in LEARNED}
