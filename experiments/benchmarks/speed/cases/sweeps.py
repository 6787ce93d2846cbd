"""Whole sweeps, start-up included."""

from bench import Bench, Result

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


def two_cores(bench: Bench) -> Result:
    """Wall time of two networks by four seeds on yandex. The cores must change no score."""
    sweep, seconds, runs = (*_letor(bench, "yandex"), *NETWORKS), [], []
    for cores in (2, 1):
        out = bench.folder()
        seconds.append(bench.neurank("run", "-m", *sweep, f"out={out}", cores=cores).wall)
        runs.append({file.parent.name: file.read_bytes() for file in out.glob("*/run.txt")})
    assert runs[0] == runs[1], "The scores differ."
    return Result(*seconds, "one core, wall time", 0.6)


def _letor(bench: Bench, name: str) -> tuple[str, str]:
    return "data=letor", f"data.path={bench.data(name)}"
