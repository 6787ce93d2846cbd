"""Time neurank's encoder against sentence-transformers called directly, then from its cache."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import torch
from sentence_transformers import SentenceTransformer

from neurank.features.embeddings.encoders.sentence_transformer import (
    VENUE_TOKENS,
    SentenceTransformerEncoder,
)

RERUN = """
import sys, time
import polars as pl
from neurank.features.embeddings.encoders.sentence_transformer import SentenceTransformerEncoder

model, cache = sys.argv[1:]
texts, start = pl.read_parquet(f"{cache}/texts.parquet")["text"], time.process_time()
SentenceTransformerEncoder(model=model, cache=cache).encode(texts)
print(f"cached rerun, new process: {time.process_time() - start:.2f} CPU s;", end=" ")
print("imported sentence-transformers:", "sentence_transformers" in sys.modules)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reviews", type=Path, help="JSON Lines with a text field, gzipped or not")
    parser.add_argument("--size", type=int, default=512, help="the number of texts")
    parser.add_argument("--model", default=SentenceTransformerEncoder.model)
    arguments = parser.parse_args()
    texts = pl.read_ndjson(arguments.reviews, n_rows=arguments.size)["text"]
    torch.set_num_threads(1)

    with tempfile.TemporaryDirectory() as cache:
        ours = SentenceTransformerEncoder(model=arguments.model, cache=cache)
        direct = SentenceTransformer(arguments.model)
        direct.max_seq_length = min(VENUE_TOKENS, direct.max_seq_length)
        encoders = {
            "direct": lambda part: direct.encode(part, normalize_embeddings=True),
            "neurank": ours.encode,
        }
        vectors, seconds = {name: [] for name in encoders}, dict.fromkeys(encoders, 0.0)
        for encode in encoders.values():
            encode(["Loading the model is not timed."])
        # Each goes first on one half, so that a drift in the machine's speed favours neither.
        for step, half in (1, texts[: len(texts) // 2]), (-1, texts[len(texts) // 2 :]):
            for name in list(encoders)[::step]:
                start = time.process_time()
                vectors[name].append(encoders[name](half.to_list()))
                seconds[name] += time.process_time() - start
        for name, spent in seconds.items():
            print(f"{name}: {spent:.1f} CPU s, {len(texts) / spent:.0f} texts a second")
        print(f"neurank / direct: {seconds['neurank'] / seconds['direct']:.2f}")
        apart = abs(np.vstack(vectors["neurank"]) - np.vstack(vectors["direct"])).max()
        print(f"largest difference between the vectors: {apart:.0e}", flush=True)
        texts.to_frame().write_parquet(Path(cache, "texts.parquet"))
        subprocess.run([sys.executable, "-c", RERUN, arguments.model, cache], check=True)


if __name__ == "__main__":
    main()
