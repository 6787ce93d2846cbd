"""Wall time on a GPU, against all cores of the same machine or against using it otherwise."""

import time
from functools import partial, update_wrapper

import inputs
import joblib
import numpy as np
from bench import Bench, MissingInputError, Result

from neurank import FeatureSet, read_text
from neurank.features.embeddings.encoders.sentence_transformer import SentenceTransformerEncoder
from neurank.features.text.cross_encoder import CrossEncoder
from neurank.study.sweeps.gpus import visible_gpus


def _cores() -> int:
    if not visible_gpus():
        raise MissingInputError("a CUDA GPU")
    return joblib.cpu_count()


def _epoch(ranker: str, bench: Bench) -> Result:
    """An epoch on a fold of MSLR-WEB30K's shape and size."""
    fit = partial(inputs.epoch, ranker, threads=(cores := _cores()))
    gpu, cpu = (fit(*inputs.web30k(bench, 10), accelerator=on)[0] for on in ("gpu", "cpu"))
    return Result(gpu, cpu, f"{cores} cores")


def sweep(bench: Bench) -> Result:
    """Eight seeds of ten epochs of `deep` on yandex share the GPU, and score as they do alone."""
    cores, seconds, runs = _cores(), [], []
    job = ("data=letor", f"data.path={bench.data('yandex')}", "ranker=deep", "trainer=gpu")
    bench.sweep(*job, "ranker.epochs=1")  # Fills numba's cache.
    for threads in (cores, 1):
        settings = (
            "seed=range(8)",
            "ranker.epochs=10",
            f"threads={threads}",
            f"out={(out := bench.folder())}",
        )
        seconds.append(bench.neurank("run", "-m", *job, *settings, cores=cores).wall)
        runs.append({file.parent.name: file.read_bytes() for file in out.glob("*/run.txt")})
    assert runs[0] == runs[1], "The scores differ."
    return Result(*seconds, "one job at a time")


def small_sweep(bench: Bench) -> Result:
    """Two networks by ten seeds on mq2008, which `accelerator=auto` keeps on the CPU."""
    run = partial(bench.sweep, "ranker=ranknet,listnet", "data=letor", cores=_cores())
    run(data := f"data.path={bench.data('mq2008')}")  # Fills numba's cache.
    auto, gpu = (run(data, "seed=range(10)", *more).wall for more in ([], ["trainer=gpu"]))
    return Result(auto, gpu, "`trainer=gpu`")


def encoder(bench: Bench) -> Result:
    """all-MiniLM-L6-v2 encodes 4,000 simulated reviews, in float32."""
    reviews = inputs.venues(1).collections[0].reviews["text"].drop_nulls()
    texts = reviews.unique(maintain_order=True).head(4000).to_list()

    def encode(device: str, size: int):
        given = texts if size > 1 else ["Loading the model is not timed."]
        settings = {"precision": "float32", "device": device, "cache": bench.folder()}
        return SentenceTransformerEncoder(**settings).encode(given)

    return _on_both(encode)


def cross_encoder(bench: Bench) -> Result:
    """ms-marco-MiniLM-L6-v2 scores the top 20 of 100 simulated queries, in float32."""

    def score(device: str, size: int):
        settings = {"precision": "float32", "device": device, "cache": bench.folder()}
        features = FeatureSet({"ce": CrossEncoder(top=size, **settings)})
        return features.fit_transform(read_text(inputs.corpus(bench, 1))).matrix

    return _on_both(score)


def _on_both(work) -> Result:
    import torch

    torch.set_num_threads(cores := _cores())
    seconds, values = [], []
    for device in ("cuda", "cpu"):
        work(device, 1)
        start = time.perf_counter()
        values.append(work(device, 20))
        seconds.append(time.perf_counter() - start)
    torch.set_num_threads(1)
    assert np.allclose(*values, atol=1e-4, equal_nan=True), "The values differ."
    return Result(*seconds, f"{cores} cores")


CASES = {
    f"epoch_{name}": update_wrapper(partial(_epoch, name), _epoch) for name in ("ranknet", "deep")
}
