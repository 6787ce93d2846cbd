"""CPU time and peak memory of every reader, feature and ranker at n and 10n queries, on Linux."""

import argparse
import ctypes
import fnmatch
import gc
import importlib
import logging
import multiprocessing
import pickle
import re
import runpy
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from files import write_tables, write_trec, write_trec2014

from neurank import feature_set
from neurank.data.collection import Collection
from neurank.data.cross_platform import read_cross_platform
from neurank.data.demo import simulate
from neurank.data.formats.trec_files import read_qrels, write_qrels
from neurank.data.frame import read_frame
from neurank.data.holdout import Holdout
from neurank.data.letor import read_letor
from neurank.data.tables import read_tables
from neurank.data.trec import read_trec
from neurank.data.trec.profiles2014 import read_trec2014
from neurank.data.yelp import read_yelp
from neurank.features.feature_set import fit_transform
from neurank.study.config.build import build_ranker
from neurank.study.config.composer import CONF, compose
from neurank.study.cross_validation import cross_validate

EXPERIMENTS = Path(__file__).parents[1]
FEATURE_SETS = ("embeddings_raw", "geosoca", "ndtf")
# Fixed amounts of work, so that where training happens to stop does not enter the ratio.
STEPS = {"epochs": 2, "rounds": 20, "restarts": 1}
STEPS |= dict.fromkeys(["num_iterations", "n_estimators", "iterations"], 10)
HEAVY = ("sklearn.svm", "sklearn.feature_extraction.text", "neurank.features.ndtf.tucker")

Case = Callable[[Path], Callable[[], object]]
"""From a folder of inputs to the work that is measured."""


def prepare(folder: Path, queries: int) -> None:
    """Write every case's input."""
    folder.mkdir()
    letor, yelp = (
        runpy.run_path(str(EXPERIMENTS / name / "generate.py"))["generate"]
        for name in ("real_sizes", "yelp_reading")
    )
    letor(folder / "letor.txt", 120 * queries)
    yelp(folder / "yelp", max(110 * queries, 5000))
    ranking = read_letor(folder / "letor.txt")
    ranking = replace(ranking, columns=("s_cat", "s_rev", *ranking.columns[2:]), sparse=False)
    frame = ranking.ids().with_columns(label=ranking.labels)
    write_qrels(frame, folder / "qrels.txt")
    frame = frame.hstack(pl.from_numpy(ranking.matrix, ranking.columns, orient="row"))
    frame.write_parquet(folder / "frame.parquet")
    frame[:, :43].write_csv(folder / "frame.csv")
    venues = simulate(queries, 6 * queries)
    write_tables(venues.collections[0], folder / "tables")
    write_trec2014(venues.collections[0], folder / "trec2014")
    write_trec(venues, folder / "trec")
    for name, data in {"ranking": ranking, "venues": venues}.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(data))


def load(folder: Path, name: str):
    with (folder / f"{name}.pickle").open("rb") as file:
        return pickle.load(file)


def reading(reader, name: str, **settings) -> Case:
    return lambda folder: partial(reader, folder / name, **settings)


def computing(name: str, feature) -> Case:
    return lambda folder: partial(fit_transform, name, feature.clone(), load(folder, "venues"))


def ranking(name: str) -> Case:
    """One fold: fit on three fifths of the queries, validate on one, and score the last."""
    ranker = build_ranker(compose([f"ranker={name}", "threads=1"]))
    fixed = STEPS | {"column": "s_cat"} | ({"tolerance": 1} if name == "coordinate_ascent" else {})
    ranker.set_params(**{key: fixed[key] for key in fixed.keys() & ranker.get_params().keys()})
    ranker.warm_up()

    def case(folder: Path):
        data = load(folder, "ranking")
        fifth = pl.int_range(len(data), eager=True) % 5
        train, valid, test = map(data.take, (fifth < 3, fifth == 3, fifth == 4))
        return lambda: ranker.clone().fit(train, valid).predict(test)

    return case


def studying(folder: Path):
    """Five folds and their figures, with a ranker that costs nothing."""
    ranker = build_ranker(compose(["ranker=column", "ranker.column=s_cat"]))
    data = load(folder, "ranking")
    return lambda: cross_validate(ranker, data).test


def cases() -> dict[str, Case]:
    features = {
        name: feature
        for option in FEATURE_SETS
        for name, feature in feature_set(option).features.items()
        if feature.reads is Collection
    } | {"standing": feature_set("portable").features["venue"]}
    features["ndtf"].set_params(steps=20)
    for classifier in ("naive_bayes", "knn", "self_training"):
        features[f"s_rev, {classifier}"] = features["s_rev"].clone(classifier=classifier)
    rankers = sorted(file.stem for file in (CONF / "ranker").glob("*.yaml"))
    rankers = [name for name in rankers if not name.endswith("_encoder")]  # They need text.
    return {
        "reader letor": reading(read_letor, "letor.txt"),
        "reader frame, CSV": reading(read_frame, "frame.csv"),
        "reader frame, Parquet": reading(read_frame, "frame.parquet"),
        "reader qrels": reading(read_qrels, "qrels.txt"),
        "reader tables": reading(read_tables, "tables"),
        "reader tables, negatives": reading(read_tables, "tables", holdout=Holdout(negatives=90)),
        "reader trec": reading(read_trec, "trec"),
        "reader trec2014": reading(read_trec2014, "trec2014"),
        "reader cross_platform": reading(read_cross_platform, "trec"),
        "reader yelp": reading(read_yelp, "yelp", holdout=Holdout(size=2, min_ratings=5)),
        **{f"feature {name}": computing(name, feature) for name, feature in features.items()},
        **{f"ranker {name}": ranking(name) for name in rankers},
        "study cross_validate": studying,
    }


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3


def once(case: Case, folder: Path) -> tuple[float, float]:
    """CPU seconds, and the peak above the process at rest, inputs included."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # Or what the last run freed would be had for nothing.
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    resting = megabytes("VmRSS")
    work, start = case(folder), time.process_time()
    work()
    return time.process_time() - start, megabytes("VmHWM") - resting


def measure(name: str, case: Case, tiny: Path, small: Path, large: Path) -> None:
    """The small run is timed on both sides of the large one, as the machine's speed drifts."""
    _, (before, least), (long, most), (after, _) = (
        once(case, folder) for folder in (tiny, small, large, small)
    )
    short = (before + after) / 2
    times = f"{short:.2f} | {long:.2f} | {long / short:.1f}"
    print(f"| {name} | {times} | {least:.0f} | {most:.0f} | {most / least:.1f} |", flush=True)


def in_child(function: Callable[..., None], *arguments: object) -> None:
    """This process only imports, so it has no threads that a fork could lose."""
    child = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    child.start()
    child.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=200, help="n")
    parser.add_argument("--cases", nargs="+", default=["*"], help="globs, such as 'reader *'")
    parser.add_argument("--inputs", type=Path, help="a folder that keeps the simulated inputs")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for module in HEAVY:
        importlib.import_module(module)
    known = cases()
    gc.freeze()  # Or each child would pay for walking through the imports' objects.
    with TemporaryDirectory() as scratch:
        sizes = (25, arguments.queries, 10 * arguments.queries)
        folders = [Path(arguments.inputs or scratch, str(size)) for size in sizes]
        for folder, size in zip(folders, sizes, strict=True):
            if not folder.exists():
                in_child(prepare, folder, size)
        print("| Case | CPU s, n | 10n | Ratio | MB, n | 10n | Ratio |\n" + "|---" * 7 + "|")
        for name, case in known.items():
            if any(fnmatch.fnmatch(name, pattern) for pattern in arguments.cases):
                in_child(measure, name, case, *folders)


if __name__ == "__main__":
    main()
