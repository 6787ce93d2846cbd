"""Time `eval` against pytrec_eval, and a pandas frame of vectors against release 0.1.0.

    python experiments/benchmarks/speed/reading.py --release CHECKOUT_OF_0.1.0

The data is simulated. Each figure is the least CPU time of three new processes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

QUERIES, DEPTH = 5000, 1000
WRITE = f"""
import numpy as np, polars as pl
random, shape = np.random.default_rng(0), ({QUERIES}, {DEPTH})
ids = random.integers(8_000_000, size=(shape[0], 1)) + random.integers(1, 800, shape).cumsum(1)
run = pl.DataFrame({{
    "query": np.arange(shape[0]).repeat(shape[1]),
    "Q0": "Q0",
    "document": "doc" + pl.Series(random.permuted(ids, axis=1).ravel()).cast(pl.String),
    "rank": np.tile(np.arange(shape[1]) + 1, shape[0]),
    "score": -np.sort(-random.gamma(5, 2, shape)).round(4).ravel(),
    "tag": "bm25",
}})
run.write_csv("run.txt", separator=" ", include_header=False)
found = run.sample(fraction=0.01, seed=0).select("query", pl.lit(0), "document")
judged = pl.concat([found, found.with_columns(document="unranked-" + pl.col("document"))])
judged = judged.sort("query").with_columns(label=random.integers(4, size=len(judged)))
judged.write_csv("qrels.txt", separator=" ", include_header=False)
"""
PYTREC_EVAL = """
import pytrec_eval
start()
qrels, run = pytrec_eval.parse_qrel(open("qrels.txt")), pytrec_eval.parse_run(open("run.txt"))
names = ["ndcg_cut_10", "map", "recip_rank"]
queries = pytrec_eval.RelevanceEvaluator(qrels, set(names)).evaluate(run).values()
result = [sum(query[name] for query in queries) / len(queries) for name in names]
"""
EVAL = """
import contextlib, io
from neurank.cli.main import main
def evaluate(*files):
    options = ["--metrics", "ndcg@10,map,mrr", "--convention", "trec_eval", "--json"]
    with contextlib.redirect_stdout(io.StringIO()) as text:
        main(["eval", *files, *options])
    return list(json.loads(text.getvalue())[files[1]].values())
open("q", "w").write("q 0 a 1\\n"), open("r", "w").write("q Q0 a 1 1 tag\\n")
evaluate("q", "r")  # Start-up: the imports, and loading the compiled metrics.
start()
result = evaluate("qrels.txt", "run.txt")
"""
FRAME = """
import numpy as np, pandas as pd
from neurank.data.frame import from_frame
random = np.random.default_rng(0)
frame = pd.DataFrame({"qid": np.arange(10_000) // 20, "label": random.integers(3, size=10_000)})
frame["vector"] = list(random.normal(size=(10_000, 384)).astype(np.float32))
from_frame(frame.head(100))
start()
result = [float(from_frame(frame).matrix.sum(dtype=float))]
"""
TIMED = """
import json, time
def start():
    global started
    started = time.process_time()
{}
print(json.dumps([time.process_time() - started, result]))
"""


class Cost(NamedTuple):
    process: float
    work: float
    """CPU seconds without start-up."""
    megabytes: float
    result: list[float]


def run_once(code: str, folder: str, source: Path | None) -> Cost:
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    command = [sys.executable, "-c", TIMED.format(code)]
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        work, result = json.loads(process.stdout.read())
        usage = os.wait4(process.pid, 0)[2]
    return Cost(usage.ru_utime + usage.ru_stime, work, usage.ru_maxrss / 1024, result)


def compare(title: str, folder: str, ours: str, theirs: str, source: Path | None = None) -> None:
    """Print a row of the table, once both sides are seen to give the same result."""
    pairs = [(run_once(ours, folder, None), run_once(theirs, folder, source)) for _ in range(3)]
    one, other = (Cost(*map(min, zip(*side, strict=True))) for side in zip(*pairs, strict=True))
    if any(abs(a - b) > 1e-6 for a, b in zip(one.result, other.result, strict=True)):
        sys.exit(f"{title}: the results differ: {one.result} and {other.result}")
    times = (f"{a:.2f} / {b:.2f} = 1/{b / a:.1f}" for a, b in zip(one[:2], other[:2], strict=True))
    print(f"| {title} | {' | '.join(times)} | {one.megabytes:.0f} / {other.megabytes:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", type=Path, help="a checkout of release 0.1.0")
    release = parser.parse_args().release
    print("| neurank / other | Process, CPU s | Without start-up | Peak MB |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-c", WRITE], cwd=folder, check=True)
        compare(f"`eval` of {QUERIES * DEPTH:,} lines / pytrec_eval", folder, EVAL, PYTREC_EVAL)
        if release:
            title = "`from_frame`, 10,000 vectors of 384 / 0.1.0"
            compare(title, folder, FRAME, FRAME, release.resolve() / "src")


if __name__ == "__main__":
    main()
