"""Simulated inputs of size `n`, each made once per run."""

import runpy
import shutil
import time
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from bench import HERE, Bench

import neurank
from neurank.data.demo.search import write_search
from neurank.io.checksums import checksum, write_checked
from neurank.study.config.build import build_ranker
from neurank.study.config.composer import compose

SEEDS = 5
TREES = 50
FULL = ("features=full", "ranker=linear", "without_personal=false")


@cache
def letor(bench: Bench, n: int, seed: int = 0) -> Path:
    """3,000 n rows of MSLR-WEB30K's shape."""
    file = bench.folder() / "letor.txt"
    runpy.run_path(str(HERE.parent / "real_sizes/generate.py"))["generate"](file, 3000 * n, seed)
    return file


@cache
def web30k(bench: Bench, tenths: int) -> list:
    """A fold's training and validation queries: copies of a tenth of MSLR-WEB30K's rows."""
    data = neurank.read_letor(letor(bench, 126))
    fifth = np.arange(len(data)) % 5
    return [data.take(np.tile(np.flatnonzero(part), tenths)) for part in (fifth < 3, fifth == 3)]


def epoch(ranker: str, train, valid, clock=time.perf_counter, **settings) -> tuple[float, object]:
    """The time of a network's second epoch with its validation, and the fitted ranker."""
    from pytorch_lightning.callbacks import LambdaCallback

    ends = []
    timer = LambdaCallback(on_train_epoch_end=lambda *_: ends.append(clock()))
    network = build_ranker(compose([f"ranker={ranker}"]))
    network.set_params(epochs=2, callbacks=[timer], **settings).fit(train, valid)
    return ends[1] - ends[0], network


@cache
def venues(n: int):
    """100 n people and 600 n venues, with about 9,000 n reviews."""
    return neurank.simulate(100 * n, 600 * n)


@cache
def tables(bench: Bench, n: int) -> Path:
    """The same, as the CSV files of `data=tables`."""
    write = runpy.run_path(str(HERE.parent / "scaling/files.py"))["write_tables"]
    write(venues(n).collections[0], folder := bench.folder() / "tables")
    return folder


@cache
def ratings(bench: Bench, n: int) -> Path:
    """The same with only who rated what, how and when."""
    collection, folder = venues(n).collections[0], bench.folder()
    rated = collection.reviews.select("person", "venue", "rating", "date").drop_nulls()
    rated.unique(["person", "venue"], maintain_order=True).write_csv(folder / "ratings.csv")
    collection.venues.select("venue").write_csv(folder / "venues.csv")
    return folder


@cache
def clicks(bench: Bench, n: int) -> Path:
    """A log of 10,000 n rows and 50 features, with ten sessions for each query."""
    simulate = runpy.run_path(str(HERE.parent / "click_log/run.py"))["simulate"]
    simulate(file := bench.folder() / "log.parquet", 10_000 * n, queries=100 * n)
    pl.read_parquet(file).drop("split").write_parquet(file)  # So it gets five folds.
    return file


@cache
def corpus(bench: Bench, n: int) -> Path:
    """2,000 n documents and 100 n queries, in BEIR's layout."""
    write_search(folder := bench.folder(), documents=2000 * n, queries=100 * n, words=50)
    return folder


def lambdamart(trees: int = TREES) -> tuple[str, ...]:
    return "ranker=lambdamart", f"ranker.num_iterations={trees}", "ranker.early_stopping_round=0"


def letor_data(bench: Bench, n: int) -> tuple[str, str]:
    return "data=letor", f"data.path={letor(bench, n)}"


def tables_data(bench: Bench, n: int) -> tuple[str, str]:
    return "data=tables", f"data.path={tables(bench, n)}"


@cache
def job(bench: Bench, *overrides: str) -> Path:
    """A finished job's folder."""
    return neurank.run(*overrides, f"out={bench.folder()}").path


@cache
def results(bench: Bench, n: int) -> Path:
    """50 n jobs on the demo data: five real ones, copied with noise on their stored figures."""
    out, settings = bench.folder(), ("ranker=linear", "features=ltr_c", f"out={bench.scratch}/real")
    for seed in range(SEEDS):
        real = neurank.run(*settings, f"seed={seed}")
        for number in range(50 * n // SEEDS):
            _copy(real, number, out / f"job{number}-{seed}")
    return out


def _copy(job, number: int, folder: Path) -> None:
    shutil.copytree(job.path, folder)
    noise = np.random.default_rng([number, job.summary.seed]).normal(0, 0.1, len(job.queries))
    queries = job.queries.with_columns((pl.col(list(job.summary.test)) + noise).clip(0, 1))
    queries.write_parquet(folder / "queries.parquet")
    ranker, family = [("listnet", "neural"), ("lambdamart", "trees")][number % 2]
    chosen = {"ranker.size": number // 2 + 1}
    summary = dict(job.summary) | {
        "ranker": ranker,
        "family": family,
        "configuration": f"{number:016}",
        "overrides": chosen,
        "settings": job.summary.settings | chosen | {"ranker": ranker},
        "files": {name: checksum(folder / name) for name in job.summary.files},
    }
    write_checked(folder / "metrics.json", summary)
