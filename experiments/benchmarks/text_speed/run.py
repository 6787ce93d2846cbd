"""Time and memory of the text features. See README.md."""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path

import bm25s
from Stemmer import Stemmer

from neurank import feature_set, read_text
from neurank.data.demo.search import write_search
from neurank.data.text.collection import TextCollection
from neurank.features.embeddings.encoder import TextEncoder
from neurank.features.embeddings.encoders.cache import VectorCache


def seconds(work, repeats):
    """The least CPU time. The first call also pays for imports and for loading compiled code."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def against_bm25s(folder, repeats):
    data = read_text(folder)
    texts = data.common.texts
    documents, queries = (c.fill_null("").to_list() for c in (texts.text(), texts.queries["text"]))

    def theirs():
        stemmer, index, quiet = Stemmer("english"), bm25s.BM25(), {"show_progress": False}
        index.index(bm25s.tokenize(documents, stemmer=stemmer, **quiet), **quiet)
        index.retrieve(bm25s.tokenize(queries, stemmer=stemmer, **quiet), k=100, **quiet)

    def ours():
        features.fit_transform(replace(data, common=TextCollection(replace(texts))))

    features = feature_set("text")
    library, own = seconds(theirs, repeats), seconds(ours, repeats)
    print(f"{data}: bm25s {library:.2f} s, features=text {own:.2f} s, ratio {own / library:.2f}")


def encoded(folder):
    """Counts what reaches a model behind the cache, over two passes of `features=embeddings`."""
    cache, seen = VectorCache(), []

    @dataclass(kw_only=True, eq=False)
    class Counting(TextEncoder):
        def embed(self, texts):
            return cache.get(texts, lambda new: seen.extend(new) or [[len(t), 1] for t in new])

    for _ in range(2):
        feature_set("embeddings").set_params(encoder=Counting()).fit_transform(read_text(folder))
    print(f"{len(seen):,} texts encoded, {len(set(seen)):,} distinct")


def at_scale(folder):
    start = time.process_time()
    data = feature_set("text").fit_transform(read_text(folder))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{data}: {time.process_time() - start:.0f} s with reading, peak memory {peak:.1f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="a folder in BEIR's layout")
    parser.add_argument("--documents", type=int, default=50_000, help="if they are simulated")
    parser.add_argument("--memory", action="store_true", help="measure only the peak memory")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.folder is None:
            settings = {"documents": arguments.documents, "queries": 1000, "words": 50}
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # Its memory does not count.
                pool.submit(write_search, scratch, **settings).result()
        folder = arguments.folder or scratch
        if arguments.memory:
            at_scale(folder)
        else:
            against_bm25s(folder, repeats=3)
            encoded(folder)
