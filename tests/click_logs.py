"""Made-up click logs, in which a logging ranker prefers `popular` and readers want `quality`."""

import numpy as np
import polars as pl

CURVE = np.array([1, 0.5, 0.4, 0.2, 0.1])
SETTINGS = {"query": "session", "group": "topic", "label": "clicked", "position": "position"}


def sessions(topics=60, repeats=30, shuffle=1.0, curve=CURVE, seed=0) -> pl.DataFrame:
    """Every session shows the five documents of its topic. `quality` is the chance of a click."""
    random, size = np.random.default_rng(seed), len(curve)
    quality = random.uniform(0.3, 0.7, (topics, 1, size)).repeat(repeats, axis=1)
    popular = random.normal(size=(topics, 1, size)).repeat(repeats, axis=1)
    places = (-popular - shuffle * random.normal(size=popular.shape)).argsort().argsort()
    topic, session, document = np.indices(popular.shape)
    columns = {
        "session": topic * repeats + session,
        "topic": topic,
        "document": document,
        "position": places + 1,
        "quality": quality,
        "popular": popular,
        "clicked": 1 * (random.random(quality.shape) < quality * curve[places]),
    }
    return pl.DataFrame({name: values.ravel() for name, values in columns.items()})


def summed(log: pl.DataFrame) -> pl.DataFrame:
    """The same log, aggregated."""
    cells = log.group_by("topic", "document", "position", "quality", "popular", maintain_order=True)
    return cells.agg(pl.sum("clicked"), views=pl.len())
