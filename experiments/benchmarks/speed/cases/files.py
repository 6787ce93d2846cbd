"""Simulated files, read and evaluated. Each figure is the least of three. Linux only."""

import json
import math
import sys
from functools import cache, partial
from typing import NamedTuple

import inputs
import peers
from bench import Bench, Result, cpu_seconds, sized

from neurank import read_letor

QUERIES, FEW_QUERIES, DEPTH = 5000, 50, 1000
WRITE = """
import numpy as np, polars as pl
random, shape = np.random.default_rng(0), ({queries}, {depth})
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
other = run.with_columns(score=(pl.col("score") + random.normal(size=len(run))).round(4))
other = other.sort("query", "score", descending=[False, True])
other.write_csv("other.txt", separator=" ", include_header=False)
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
TESTED = """
import contextlib, io
from neurank.cli.main import main
options = "--metrics ndcg@10,map,mrr --convention trec_eval --baseline run.txt --json"
with contextlib.redirect_stdout(io.StringIO()) as text:
    main(["eval", "qrels.txt", "run.txt", "other.txt", *options.split()])
result = list(json.loads(text.getvalue())["other.txt"]["p"].values())
"""
TESTED_BY_PEER = """
import pytrec_eval
from scipy.stats import ttest_rel
names = ["ndcg_cut_10", "map", "recip_rank"]
qrels = pytrec_eval.parse_qrel(open("qrels.txt"))
evaluator = pytrec_eval.RelevanceEvaluator(qrels, set(names))
runs = [evaluator.evaluate(pytrec_eval.parse_run(open(f))) for f in ("run.txt", "other.txt")]
result = [ttest_rel(*([run[q][name] for q in qrels] for run in runs)).pvalue for name in names]
"""
TIMED = """
import json, os, re, sys, time
os.chdir(sys.argv[1])
def start():
    global started
    started = time.process_time()
started, result = 0, []
{}
peak = int(re.findall("VmHWM:(.*)kB", open("/proc/self/status").read())[0]) / 1024
print(json.dumps([time.process_time() - started, peak, result]))
"""


class Cost(NamedTuple):
    """CPU seconds with and without start-up, the peak memory, and what was computed."""

    process: float
    work: float
    megabytes: float
    result: list[float]


def eval_command(bench: Bench) -> Result:
    """`eval` of a run of 5 million lines, beside pytrec_eval with its parsing; whole processes."""
    ours, theirs = _evaluations(bench)
    memory = f"{theirs.megabytes:.0f} MB to our {ours.megabytes:.0f}"
    return Result(ours.process, theirs.process, f"pytrec_eval, {memory}", 1 / 2)


def eval_after_start(bench: Bench) -> Result:
    """The same without either side's start-up."""
    ours, theirs = _evaluations(bench)
    return Result(ours.work, theirs.work, "pytrec_eval", 1 / 2)


def eval_baseline(bench: Bench) -> Result:
    """`eval --baseline` of two runs, beside pytrec_eval and SciPy's t-test; whole processes."""
    results = []
    for queries in (FEW_QUERIES, QUERIES):
        _cost(bench, WRITE.format(queries=queries, depth=DEPTH))
        ours, theirs = _compare(bench, TESTED, TESTED_BY_PEER)
        results.append(Result(ours.process, theirs.process, "pytrec_eval and SciPy", 1 / 2))
    small, large = results
    return large._replace(small=small)


def _reading(bench: Bench, n: int) -> Result:
    file = inputs.letor(bench, n)
    ours, theirs = (cpu_seconds(partial(read, file)) for read in (read_letor, peers.read_letor))
    return Result(ours, theirs, "scikit-learn, without query ids")


CASES = {"read_letor": sized(_reading)}


@cache
def _evaluations(bench: Bench) -> tuple[Cost, Cost]:
    _cost(bench, WRITE.format(queries=QUERIES, depth=DEPTH))
    return _compare(bench, EVAL, PYTREC_EVAL)


def _compare(bench: Bench, ours: str, theirs: str) -> tuple[Cost, Cost]:
    """Each side's least cost, once they are seen to give the same result."""
    pairs = [(_cost(bench, ours), _cost(bench, theirs)) for _ in range(3)]
    one, other = (Cost(*map(min, zip(*side, strict=True))) for side in zip(*pairs, strict=True))
    if not all(map(math.isclose, one.result, other.result)):
        sys.exit(f"The results differ: {one.result} and {other.result}")
    return one, other


def _cost(bench: Bench, code: str) -> Cost:
    run = bench.python("-c", TIMED.format(code), bench.scratch)
    return Cost(run.cpu, *json.loads(run.output))
