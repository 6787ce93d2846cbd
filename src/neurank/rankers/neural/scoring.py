"""Score with a trained network, on the CPU and without Lightning."""

import numpy as np
import torch

from neurank.evaluation.kernels import Floats, Ints
from neurank.rankers.neural.batches import ListBatches, Lists
from neurank.rankers.neural.network import Network
from neurank.threads import each, one_torch_thread


def score(network: Network, matrix: np.ndarray, offsets: Ints, threads: int) -> Floats:
    """The members' mean score for each row of raw columns.

    It is worked out in double precision and rounded to single, so that equal rows tie and a
    query's scores do not depend on which others share its batch.
    """
    scores = np.empty(len(matrix), np.float32)

    @torch.no_grad()
    def fill(lists: Lists) -> None:
        members = network(torch.from_numpy(matrix[lists.rows]), torch.from_numpy(lists.mask))
        scores[lists.rows[lists.mask]] = members.mean(0).numpy()[lists.mask]

    batches = list(ListBatches(offsets))
    with one_torch_thread(threads):
        try:
            if network.factors.dtype != torch.float64:  # The walk takes as long as a request.
                network.double()
            each(fill, batches)
        except (RuntimeError, ValueError):
            # A user's scorer may make single-precision tensors of its own, such as a first state.
            network.float()
            each(fill, batches)
    return scores.astype(np.float64)
