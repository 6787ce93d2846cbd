"""CPU time and peak memory of a job on a simulated click log, beside LightGBM on the same file.

python experiments/benchmarks/click_log/run.py [ROWS [RANKER ...]]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from neurank.results.store import read_jobs

QUERIES, CANDIDATES, SHOWN, COLUMNS = 5000, 20, 10, 50
PARTS = np.array(["train"] * 8 + ["validation", "test"])
JOB = ["data=frame", "data.query=session", "data.group=search", "data.label=clicked"]
JOB += ["data.position=position", "metric=ndcg@10", "threads=1"]
NEURANK = "import sys; from neurank.cli.main import main; sys.exit(main())"
LIGHTGBM = """
import sys, lightgbm, polars as pl
log = pl.scan_parquet(sys.argv[1]).filter(split="train").collect()
rows = lightgbm.Dataset(
    log.select("^f.*$").to_numpy(),
    log["clicked"].to_numpy(),
    group=log["session"].rle().struct.field("len").to_numpy(),
    position=log["position"].cast(pl.Int32).to_numpy(),
)
lightgbm.train({"objective": "lambdarank", "num_threads": 1, "verbosity": -1}, rows)
"""


def simulate(file: Path, rows: int, queries: int = QUERIES) -> None:
    """Sessions of a noisy linear ranker, with position-based clicks."""
    random, sessions, tables = np.random.default_rng(0), rows // SHOWN // queries, []
    features = random.normal(size=(queries, CANDIDATES, COLUMNS)).astype(np.float32)
    quality = features[..., :5].sum(axis=-1) + features[..., 5] * features[..., 6]
    attraction = 1 / (1 + np.exp(2 - quality / 2))
    for query in np.array_split(np.arange(queries), 50):
        noise = random.normal(size=(len(query), sessions, CANDIDATES))
        shown = np.argsort(-features[query, None, :, 0] - noise / 2)[..., :SHOWN]
        place, session, position = (index.ravel() for index in np.indices(shown.shape))
        search, document = query[place], shown.ravel()
        chance = attraction[search, document] / (position + 1)
        columns = {
            "session": search * sessions + session,
            "search": search,
            "document": search * CANDIDATES + document,
            "position": position + 1,
            "clicked": 1 * (random.random(len(chance)) < chance),
            "split": PARTS[search % len(PARTS)],
        }
        columns |= {f"f{n}": values for n, values in enumerate(features[search, document].T)}
        tables.append(file.with_suffix(f".{len(tables)}"))
        pl.DataFrame(columns).write_parquet(tables[-1], compression="snappy")
    pl.scan_parquet(tables).sink_parquet(file, compression="snappy")


def measured(command: list[str]) -> tuple[float, float]:
    """A process's CPU seconds, and its peak memory in GB."""
    process = subprocess.Popen([sys.executable, *command], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(1)
    unit = 1 if sys.platform == "darwin" else 1024
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e9


def main() -> None:
    rows, rankers = int(sys.argv[1]) if sys.argv[1:] else 10**7, sys.argv[2:] or ["deep"]
    with tempfile.TemporaryDirectory() as folder:
        simulate(file := Path(folder, "simulated.parquet"), rows)
        peer, peak = measured(["-c", LIGHTGBM, str(file)])
        print(f"{rows:,} simulated rows\nLightGBM: {peer:.0f} CPU s, {peak:.1f} GB", flush=True)
        for ranker in rankers:
            out = Path(folder, ranker)
            job = [*JOB, f"data.path={file}", f"ranker={ranker}", f"out={out}"]
            seconds, peak = measured(["-c", NEURANK, "run", *job])
            fit = read_jobs(out)[0][0].summary.cpu_seconds
            print(
                f"{ranker}: training and scoring {fit:.0f} CPU s ({fit / peer:.2f} of LightGBM's), "
                f"the whole job {seconds:.0f} ({seconds / peer:.2f}), {peak:.1f} GB"
            )


if __name__ == "__main__":
    main()
