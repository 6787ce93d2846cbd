"""An epoch of a network, with its validation."""

import inputs
import numpy as np
from bench import Bench, Result


def two_cores(bench: Bench) -> Result:
    """Wall time of an epoch of `deep` on a tenth of MSLR-WEB30K's shape, with equal scores."""
    train, valid = inputs.web30k(bench, 1)
    (two, scores), (one, same) = (
        inputs.epoch("deep", train, valid, accelerator="cpu", threads=threads) for threads in (2, 1)
    )
    assert np.array_equal(scores, same), "The scores differ."
    return Result(two, one, "one core, wall time")
