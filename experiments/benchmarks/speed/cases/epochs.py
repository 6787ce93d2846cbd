"""An epoch of a network, with its validation."""

import json
from functools import partial, update_wrapper

import inputs
import numpy as np
from bench import CHECKOUT, Bench, Result

EPOCH = """
import json, sys, time
from neurank.data.letor import read_letor
from neurank.data.ranking_set import Role
from neurank.rankers.neural.ranker import NeuralRanker

data, settings = read_letor(sys.argv[1]), json.loads(sys.argv[2])
train, valid = (data.take(data.roles[:, 0] == role) for role in (Role.TRAIN, Role.VALIDATION))

def fit(epochs):
    start, limits = time.process_time(), {"epochs": epochs, "patience": epochs}
    NeuralRanker(metric="ndcg@10", accelerator="cpu", **limits, **settings).fit(train, valid)
    return time.process_time() - start

long, short = (min(fit(epochs) for _ in range(4)) for epochs in (32, 2))
print((long - short) / 30)
"""


def _plain(loss: str, data: str, bench: Bench) -> Result:
    """0.1.0's network on the first fold: a long fit less a short one, per epoch."""
    sides = (CHECKOUT, {"loss": loss, "preset": "plain"}), (bench.release, {"loss": loss})
    ours, theirs = (
        float(bench.python("-c", EPOCH, bench.data(data), json.dumps(settings), checkout=at).output)
        for at, settings in sides
    )
    return Result(ours, theirs, "0.1.0", 1 / 3)


def two_cores(bench: Bench) -> Result:
    """Wall time of an epoch of `deep` on a tenth of MSLR-WEB30K's shape, with equal scores."""
    train, valid = inputs.web30k(bench, 1)
    (two, scores), (one, same) = (
        inputs.epoch("deep", train, valid, accelerator="cpu", threads=threads) for threads in (2, 1)
    )
    assert np.array_equal(scores, same), "The scores differ."
    return Result(two, one, "one core, wall time")


CASES = {
    f"{loss}_{data}": update_wrapper(partial(_plain, loss, data), _plain)
    for data in ("mq2008", "yandex")
    for loss in ("ranknet", "listnet")
}
