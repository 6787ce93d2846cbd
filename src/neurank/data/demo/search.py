"""A simulated test collection for search, for examples, tests and benchmarks."""

from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

PER_TOPIC = 5
_SYLLABLES = [consonant + vowel for consonant, vowel in product("bdfgklmnprtvz", "aou")]


def simulate_search(
    documents: int = 200, queries: int = 40, words: int = 30, seed: int = 0
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Documents, queries and qrels. A topic has five documents and a few words of its own.

    Args:
        documents: The size of the corpus.
        queries: The number of queries. Each asks for one topic.
        words: The length of a document's `text`. Its `title` has four more words.
        seed: Seeds everything.
    """
    random = np.random.default_rng(seed)
    vocabulary = pl.Series(map("".join, product(_SYLLABLES, repeat=3)))[: max(2 * documents, 200)]
    own = random.integers(len(vocabulary), size=(-(-documents // PER_TOPIC), 6), dtype=np.int32)

    def written(topics: np.ndarray, length: int, on_topic: float) -> pl.Series:
        parts = []
        for some in np.array_split(topics, len(topics) // 50_000 + 1):
            shape = len(some), length
            common = (len(vocabulary) ** random.random(shape)).astype(np.int32) - 1  # Zipf's law.
            special = own[some[:, None], random.integers(own.shape[1], size=shape)]
            chosen = np.where(random.random(shape) < on_topic, special, common)
            parts.append(vocabulary.gather(chosen.ravel()).reshape(shape).arr.join(" "))
        return pl.concat(parts)

    about, asked = (
        random.permutation(documents) // PER_TOPIC,
        random.integers(len(own), size=queries),
    )
    corpus = pl.DataFrame(
        {"title": written(about, 4, 0.3), "text": written(about, words, 0.1), "topic": about}
    ).with_columns(document=pl.format("d{}", pl.int_range(pl.len())))
    topics = pl.DataFrame({"text": written(asked, 4, 0.7), "topic": asked}).with_columns(
        query=pl.format("q{}", pl.int_range(pl.len()))
    )
    qrels = topics.join(corpus, on="topic", maintain_order="left_right")
    return (
        corpus.select("document", "title", "text"),
        topics.select("query", "text"),
        qrels.select("query", "document", label=1),
    )


def write_search(folder: str | Path, **settings: int) -> None:
    """Write what `simulate_search` gives in BEIR's layout. A quarter of the queries test."""
    documents, queries, qrels = simulate_search(**settings)
    Path(folder, "qrels").mkdir(parents=True, exist_ok=True)
    documents.rename({"document": "_id"}).write_ndjson(Path(folder, "corpus.jsonl"))
    queries.rename({"query": "_id"}).write_ndjson(Path(folder, "queries.jsonl"))
    tests = pl.col("query").is_in(queries["query"].gather_every(4).implode())
    for name, part in {"train": qrels.filter(~tests), "test": qrels.filter(tests)}.items():
        part.columns = ["query-id", "corpus-id", "score"]
        part.write_csv(Path(folder, "qrels", f"{name}.tsv"), separator="\t")
