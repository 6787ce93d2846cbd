"""Score every item for some histories, in float32 on the CPU."""

import numpy as np
import torch

from neurank.features.collaborative.kernels import Table
from neurank.features.collaborative.matrix import RatingMatrix
from neurank.features.sequential.network import CausalTransformer
from neurank.threads import one_torch_thread


def next_item_scores(network: CausalTransformer, histories: RatingMatrix, context: int) -> Table:
    """Histories by items, from each one's last `context` items.

    A history that is empty, or whose order is unknown, gives all items 0.
    """
    lengths = np.minimum(histories.sizes, context)
    is_usable = (lengths > 0) & (histories.has_order | (histories.sizes == 1))
    # Histories of about one length go through the network together, which saves padding.
    groups = np.ceil(np.log2(lengths.clip(min=1)))
    with one_torch_thread(), torch.inference_mode():
        states = torch.zeros(len(histories), network.embedding.embedding_dim)
        for group in np.unique(groups[is_usable]):
            rows = np.flatnonzero(is_usable & (groups == group))
            ages = np.arange(lengths[rows].max())[::-1]
            is_padding = ages >= lengths[rows, None]
            entries = np.where(is_padding, 0, histories.offsets[rows + 1, None] - 1 - ages)
            items = torch.from_numpy(histories.columns[entries])
            # The padding passes for another person's history, so no real step attends to it.
            states[rows] = network(items, people=torch.from_numpy(is_padding))[:, -1]
        scores = network.scores(states).numpy()
    scores[~is_usable] = 0
    return scores
