"""Time an epoch of RankNet and ListNet, here and in a checkout of release 0.1.0."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

LOSSES, EPOCHS, REPEATS = ("ranknet", "listnet"), 20, 3


def epoch_seconds(folder: Path, settings: dict[str, str]) -> dict[str, float]:
    """A long fit less a short one, so that what is done once per fit drops out."""
    from neurank.data.letor import read_letor
    from neurank.data.ranking_set import Role
    from neurank.rankers.neural.ranker import NeuralRanker

    data = read_letor(folder)
    train, valid = (data.take(data.roles[:, 0] == role) for role in (Role.TRAIN, Role.VALIDATION))

    def fit(loss: str, epochs: int) -> float:
        limits = {"epochs": epochs, "patience": epochs, "accelerator": "cpu"}
        start = time.process_time()
        NeuralRanker(loss=loss, metric="ndcg@10", **limits, **settings).fit(train, valid)
        return time.process_time() - start

    def fastest(loss: str, epochs: int) -> float:
        return min(fit(loss, epochs) for _ in range(REPEATS))

    return {loss: (fastest(loss, 2 + EPOCHS) - fastest(loss, 2)) / EPOCHS for loss in LOSSES}


def measured(checkout: Path, settings: dict[str, str]) -> dict[str, dict[str, float]]:
    """Run this script again, with the package of that checkout."""
    command = [sys.executable, __file__, *sys.argv[1:], "--settings", json.dumps(settings)]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve() / "src")}
    return json.loads(subprocess.check_output(command, env=environment))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("release", type=Path, help="a checkout of release 0.1.0")
parser.add_argument("folders", type=Path, nargs="+", help="LETOR data sets with their own folds")
parser.add_argument("--settings", type=json.loads, help=argparse.SUPPRESS)
arguments = parser.parse_args()
if not (arguments.release / "src/neurank").is_dir():
    parser.error(f"{arguments.release} has no src/neurank.")
if arguments.settings is not None:
    print(json.dumps({f.name: epoch_seconds(f, arguments.settings) for f in arguments.folders}))
else:
    then = measured(arguments.release, {})
    now = measured(Path(__file__).resolve().parents[3], {"preset": "plain"})
    for name, seconds in then.items():
        for loss, old in seconds.items():
            new = now[name][loss]
            times = f"0.1.0 {old * 1000:.1f} ms, now {new * 1000:.1f} ms"
            print(f"{name} {loss}: {times}, {old / new:.1f} times faster")
