"""Whole sweeps, start-up included."""

from bench import CHECKOUT, Bench, Result

START = """
import time
from neurank.study.config import Composer
from neurank.study.sweep import Sweep
Sweep(["ranker=linear", "seed=range({})"], Composer(), multirun=True)
print(time.process_time())
"""


def start(bench: Bench) -> Result:
    """The time until the first job of 300 seeds can start."""
    many, one = (float(bench.python("-c", START.format(seeds)).output) for seeds in (300, 1))
    return Result(many, one, "one seed")


def ranklib(bench: Bench) -> Result:
    """RankLib's eight rankers on mq2008. 0.1.0 took 1/15 of RankLib's time, and the aim is 1/25."""
    sweep = (*_mq2008(bench), "experiment=rankers", "features=full", "metric=ndcg@10", "seed=0")
    compiled = "ranker=rankboost,adarank,coordinate_ascent,random_forest"
    checkouts = (CHECKOUT, bench.release)
    for checkout in checkouts:
        bench.sweep(*_mq2008(bench), compiled, checkout=checkout)  # Fills numba's cache.
    ours, theirs = (bench.sweep(*sweep, checkout=checkout) for checkout in checkouts)
    return Result(ours.cpu, theirs.cpu, "0.1.0", 15 / 25)


def networks(bench: Bench) -> Result:
    """Wall time of two networks by ten seeds on mq2008, on two cores."""
    sweep, checkouts = (*_mq2008(bench), "ranker=ranknet,listnet"), (CHECKOUT, bench.release)
    for checkout in checkouts:
        bench.sweep(*sweep, "ranker.epochs=1", checkout=checkout)  # Fills numba's cache.
    ours, theirs = (bench.sweep(*sweep, "seed=range(10)", checkout=c, cores=2) for c in checkouts)
    return Result(ours.wall, theirs.wall, "0.1.0, wall time", 1 / 3)


def two_cores(bench: Bench) -> Result:
    """Wall time of 20 jobs of trees on mq2008, whose scores must not depend on the cores."""
    sweep, seconds, runs = (*_mq2008(bench), "ranker=mart,lambdamart", "seed=range(10)"), [], []
    for cores in (2, 1):
        out = bench.folder()
        seconds.append(bench.neurank("run", "-m", *sweep, f"out={out}", cores=cores).wall)
        runs.append({file.parent.name: file.read_bytes() for file in out.glob("*/run.txt")})
    assert runs[0] == runs[1], "The scores differ."
    return Result(*seconds, "one core, wall time")


def _mq2008(bench: Bench) -> tuple[str, str]:
    return "data=letor", f"data.path={bench.data('mq2008')}"
