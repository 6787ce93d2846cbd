"""Whole sweeps, start-up included."""

from bench import CHECKOUT, Bench, Result

NETWORKS = ("ranker=ranknet,listnet", "seed=range(4)")
START = """
import time
from neurank.study.config.composer import Composer
from neurank.study.sweeps.sweep import Sweep
Sweep(["ranker=linear", "seed=range({})"], Composer(), multirun=True)
print(time.process_time())
"""


def start(bench: Bench) -> Result:
    """The time until the first job of 300 seeds can start."""
    many, one = (float(bench.python("-c", START.format(seeds)).output) for seeds in (300, 1))
    return Result(many, one, "one seed")


def small(bench: Bench) -> Result:
    """Wall time of three quick jobs on the demo data, on two cores: mostly start-up."""
    sweep = ("ranker=linear", "features=ltr_c", "seed=0,1,2")
    return Result(*_least(bench, "wall", 2, *sweep), "0.2.0, wall time")


def ranklib(bench: Bench) -> Result:
    """RankLib's eight rankers on mq2008."""
    settings = ("experiment=rankers", "features=full", "metric=ndcg@10", "seed=0")
    return Result(*_least(bench, "cpu", 1, *_letor(bench, "mq2008"), *settings), "0.2.0", 1.3)


def networks(bench: Bench) -> Result:
    """Two networks by four seeds on yandex."""
    return Result(*_least(bench, "cpu", 1, *_letor(bench, "yandex"), *NETWORKS), "0.2.0", 1.5)


def two_cores(bench: Bench) -> Result:
    """Wall time of the same eight jobs, whose scores must not depend on the cores."""
    sweep, seconds, runs = (*_letor(bench, "yandex"), *NETWORKS), [], []
    for cores in (2, 1):
        out = bench.folder()
        seconds.append(bench.neurank("run", "-m", *sweep, f"out={out}", cores=cores).wall)
        runs.append({file.parent.name: file.read_bytes() for file in out.glob("*/run.txt")})
    assert runs[0] == runs[1], "The scores differ."
    return Result(*seconds, "one core, wall time", 0.6)


def _least(bench: Bench, clock: str, cores: int, *sweep: str) -> list[float]:
    """Each release's least time in two turns, as the first also fills numba's and disk caches."""
    turns = [
        [bench.sweep(*sweep, checkout=at, cores=cores) for at in (CHECKOUT, bench.release)]
        for _ in range(2)
    ]
    return [min(getattr(run, clock) for run in runs) for runs in zip(*turns, strict=True)]


def _letor(bench: Bench, name: str) -> tuple[str, str]:
    return "data=letor", f"data.path={bench.data(name)}"
