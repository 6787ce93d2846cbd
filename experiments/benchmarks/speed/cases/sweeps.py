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
    return Result(*_least(bench, "cpu", 1, *sweep), "0.1.0", 15 / 25)


def networks(bench: Bench) -> Result:
    """Wall time of two networks by ten seeds on mq2008, on two cores."""
    sweep = (*_mq2008(bench), "ranker=ranknet,listnet", "seed=range(10)")
    return Result(*_least(bench, "wall", 2, *sweep), "0.1.0, wall time", 1 / 3)


def two_cores(bench: Bench) -> Result:
    """Wall time of 20 jobs of trees on mq2008, whose scores must not depend on the cores."""
    sweep, seconds, runs = (*_mq2008(bench), "ranker=mart,lambdamart", "seed=range(10)"), [], []
    for cores in (2, 1):
        out = bench.folder()
        seconds.append(bench.neurank("run", "-m", *sweep, f"out={out}", cores=cores).wall)
        runs.append({file.parent.name: file.read_bytes() for file in out.glob("*/run.txt")})
    assert runs[0] == runs[1], "The scores differ."
    return Result(*seconds, "one core, wall time")


def _least(bench: Bench, clock: str, cores: int, *sweep: str) -> list[float]:
    """Each release's least time in three turns, as the first also fills numba's and disk caches."""
    turns = [
        [bench.sweep(*sweep, checkout=at, cores=cores) for at in (CHECKOUT, bench.release)]
        for _ in range(3)
    ]
    return [min(getattr(run, clock) for run in runs) for runs in zip(*turns, strict=True)]


def _mq2008(bench: Bench) -> tuple[str, str]:
    return "data=letor", f"data.path={bench.data('mq2008')}"
