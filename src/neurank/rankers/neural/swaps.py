"""How far a metric moves when two ranked candidates change places: LambdaRank's weights."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from neurank.data.ranking_set import LabelScale
from neurank.evaluation.kernels import CASCADE, PRECISIONS, SUM
from neurank.evaluation.metrics import Measure


def swap_differences(labels: Tensor, mask: Tensor, metric: str, scale: LabelScale) -> Tensor:
    """The size of the change, at [query, i, j], for lists in ranked order with padding last.

    For every metric it is the pair's difference in gain times one in discount, which depends on
    their ranks and on the candidates above and between them.
    """
    sizes = mask.sum(-1).cpu().numpy()
    measure = Measure(metric, labels[mask].cpu().numpy(), np.append(0, sizes.cumsum()), scale)

    def padded(values: np.ndarray) -> Tensor:
        return torch.zeros_like(labels).masked_scatter(mask, labels.new_tensor(values))

    weights = pad(labels.new_tensor(measure.weights), (0, mask.shape[-1] - len(measure.weights)))
    gaps = _DISCOUNT_GAPS[measure.kind](padded(measure.gains), weights).triu(1)
    worth = padded(measure.gains * measure.norms.repeat(sizes))
    return ((worth[:, :, None] - worth[:, None, :]) * (gaps + gaps.mT)).abs()


def _sum_gaps(gains: Tensor, weights: Tensor) -> Tensor:
    """nDCG and P: only the two ranks matter."""
    return weights[:, None] - weights


def _precisions_gaps(gains: Tensor, weights: Tensor) -> Tensor:
    """MAP: a relevant row that rises from j to i also adds one to the count of those between."""
    found, counted = gains.cumsum(-1), (weights * gains).cumsum(-1)
    between = (counted - weights * gains)[:, None, :] - counted[:, :, None]
    return (weights * (found - gains + 1))[:, :, None] + between - (weights * found)[:, None, :]


def _cascade_gaps(gains: Tensor, weights: Tensor) -> Tensor:
    """ERR and MRR: what a reader who stops at i earns, less what one who passes it earns by j."""
    length = len(weights)
    passes = (1 - gains)[:, None, :].repeat(1, length, 1)
    passes.diagonal(dim1=1, dim2=2).fill_(1)
    earned = weights * pad(passes, (1, -1), value=1).cumprod(-1)
    between = pad((earned * gains[:, None, :]).triu(1), (1, -1)).cumsum(-1)
    return earned.diagonal(dim1=1, dim2=2)[:, :, None] - between - earned


_DISCOUNT_GAPS = {SUM: _sum_gaps, PRECISIONS: _precisions_gaps, CASCADE: _cascade_gaps}
