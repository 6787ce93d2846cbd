"""The time of one request in ONNX Runtime and in `Model.predict`, beside LightGBM's own.

python experiments/benchmarks/serving/run.py DATA/yandex FOLDER
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import lightgbm
import numpy as np
import onnxruntime
import polars as pl

from neurank import Model, read_letor, refit, run
from neurank.cli.main import main as neurank

RANKERS = ("lambdamart", "xgboost", "deep", "linear")
CANDIDATES = 100
TURNS, CALLS = 15, 10


def prepare(letor: Path, folder: Path) -> None:
    """Write the data as a table with its first fold, and refit each ranker and the blend."""
    data = read_letor(letor)
    table = pl.from_numpy(data.matrix.astype(float), [f"f{name}" for name in data.columns])
    parts = np.array(["", "train", "validation", "test"])[data.roles[:, 0]]
    table = table.with_columns(*data.ids(), label=data.labels, split=parts.repeat(data.sizes))
    table.write_parquet(folder / "table.parquet")
    common = ["data=frame", f"data.path={folder}/table.parquet", f"out={folder}/results"]
    common += ["data.group=false", "metric=ndcg@10", "threads=1"]
    jobs = {name: run(*common, f"ranker={name}").path for name in RANKERS}
    for name, source in (jobs | {"blend": folder / "results"}).items():
        print(refit(source, out=folder / name))


def milliseconds(calls: dict[str, Callable[[], object]]) -> dict[str, float]:
    """The median CPU time of each call. They take turns, so that a busy moment slows all alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(TURNS):
        for name, call in calls.items():
            call()
            start = time.process_time()
            for _ in range(CALLS):
                call()
            times[name].append(1000 * (time.process_time() - start) / CALLS)
    return {name: median(own) for name, own in times.items()}


def main() -> None:
    letor, folder = map(Path, sys.argv[1:])
    if not (folder / "blend").exists():
        folder.mkdir(exist_ok=True)
        prepare(letor, folder)
    request = pl.read_parquet(folder / "table.parquet").sample(CANDIDATES, seed=0)
    request = request.drop("label", "split").with_columns(query=pl.lit("new"))

    neurank(["export", f"{folder}/lambdamart", "--native", f"{folder}/native"])
    booster = lightgbm.Booster(model_file=folder / "native/fold1.txt")
    matrix = request.select(booster.feature_name()).to_numpy(order="c").astype(np.float32)
    peer = partial(booster.predict, matrix, num_threads=1)
    print(f"{matrix.shape} on {booster.num_trees()} trees")

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for name in (*RANKERS, "blend"):
        file = folder / f"{name}.onnx"
        neurank(["export", f"{folder}/{name}", "--onnx", str(file)])
        session, model = onnxruntime.InferenceSession(file, options), Model.load(folder / name)
        columns = json.loads(session.get_modelmeta().custom_metadata_map["columns"])
        features = request.select(columns).to_numpy(order="c").astype(np.float32)
        calls = {
            "LightGBM": peer,
            "ONNX Runtime": partial(session.run, None, {"features": features}),
            "polars": partial(model.predict, request),
            "pandas": partial(model.predict, request.to_pandas()),
        }
        expected = calls["polars"]()
        error = abs(calls["ONNX Runtime"]()[0] - expected).max() / expected.std()
        times = milliseconds(calls)
        cells = (f"{key} {ms:.2f} ms ({ms / times['LightGBM']:.2f})" for key, ms in times.items())
        print(f"{name}: {', '.join(cells)}; {file.stat().st_size / 1e6:.2f} MB; error {error:.0e}")


if __name__ == "__main__":
    main()
