"""Pretrained models through neurank and called directly. Loading them is not timed."""

from functools import partial

import inputs
import numpy as np
from bench import Bench, Result, cpu_seconds

from neurank import FeatureSet, read_text
from neurank.data.demo.search import write_search
from neurank.features.embeddings.encoders.sentence_transformer import (
    VENUE_TOKENS,
    SentenceTransformerEncoder,
)
from neurank.features.text.cross_encoder import CrossEncoder


def encoder(bench: Bench) -> Result:
    """all-MiniLM-L6-v2 encodes 400 simulated reviews into an empty cache."""
    from sentence_transformers import SentenceTransformer

    reviews = inputs.venues(1).collections[0].reviews["text"].drop_nulls()
    texts = reviews.unique(maintain_order=True).head(400 * bench.scale).to_list()
    ours = SentenceTransformerEncoder(cache=bench.folder())
    direct = SentenceTransformer(ours.model)
    direct.max_seq_length = VENUE_TOKENS
    seconds, vectors = [], []
    for encode in (ours.encode, partial(direct.encode, normalize_embeddings=True)):
        encode(["Loading the model is not timed."])
        seconds.append(cpu_seconds(lambda encode=encode: vectors.append(encode(texts))))
    assert np.allclose(*vectors, atol=1e-5), "The vectors differ."
    return Result(*seconds, "sentence-transformers")


def cross_encoder(bench: Bench) -> Result:
    """ms-marco-MiniLM-L6-v2 scores the top 5 of 20 simulated queries."""
    import sentence_transformers

    features, direct = (
        FeatureSet({"cross_encoder": CrossEncoder(top=5)}),
        sentence_transformers.CrossEncoder(CrossEncoder.model, max_length=CrossEncoder.max_tokens),
    )
    for queries in (2, 20 * bench.scale):  # The first pass loads the model.
        write_search(folder := bench.folder(), queries=queries, documents=10 * queries + 100)
        data = read_text(folder)
        ours = cpu_seconds(partial(features.fit_transform, data))
    texts = data.common.texts
    pairs = list(zip(texts.queries["text"].to_list() * 5, texts.text().drop_nulls(), strict=False))
    return Result(ours, cpu_seconds(lambda: direct.predict(pairs)), "sentence-transformers")
