"""Ranking losses: pure functions of scores, labels and a mask, giving one value per query.

All three arguments are queries by candidates. `mask` is false where a list is padded.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import softplus

from neurank.data.ranking_set import LabelScale
from neurank.evaluation.metrics import DEFAULT_METRIC
from neurank.rankers.neural.swaps import swap_differences

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]


def ranknet(scores: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
    """RankNet's pairwise logistic loss (Burges et al., 2005).

        mean over y_i > y_j of log(1 + exp(s_j - s_i))

    Args:
        scores: The scores s, queries by candidates.
        labels: The labels y, of the same shape.
        mask: False where a list is padded.

    Returns:
        The loss of each query.

    Example:
        >>> scores, labels = torch.tensor([[0.0, 0.0]]), torch.tensor([[1.0, 0.0]])
        >>> ranknet(scores, labels, torch.tensor([[True, True]]))
        tensor([0.6931])
    """
    pairs = _preferred(labels, mask).to(scores)
    return _logistic(scores, pairs) / pairs.sum((-2, -1)).clamp(min=1)


def lambdarank(
    scores: Tensor,
    labels: Tensor,
    mask: Tensor,
    metric: str = DEFAULT_METRIC,
    scale: LabelScale = LabelScale(),
) -> Tensor:
    """RankNet's pairs, weighted by how far swapping the two would move the metric.

        sum over y_i > y_j of |change in metric| log(1 + exp(s_j - s_i))

    Args:
        scores: The scores s, queries by candidates.
        labels: The labels y, of the same shape.
        mask: False where a list is padded.
        metric: The metric whose changes weigh the pairs.
        scale: Which labels are relevant, and the highest.

    Returns:
        The loss of each query.

    Example:
        >>> scores, labels = torch.tensor([[0.0, 0.0]]), torch.tensor([[1.0, 0.0]])
        >>> lambdarank(scores, labels, torch.tensor([[True, True]]))
        tensor([0.2558])
    """
    scores, labels, mask = _by_score(scores, labels, mask)
    swaps = swap_differences(labels, mask, metric, scale)
    return _logistic(scores, swaps * _preferred(labels, mask))


def lambdaloss(scores: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
    """NDCG-Loss2 (Wang et al., 2018), with G the normalised gain and d the distance in rank.

        sum over y_i > y_j of (G_i - G_j) (1/log2(1 + d) - 1/log2(2 + d)) log(1 + exp(s_j - s_i))

    Args:
        scores: The scores s, queries by candidates.
        labels: The labels y, of the same shape.
        mask: False where a list is padded.

    Returns:
        The loss of each query.

    Example:
        >>> scores, labels = torch.tensor([[0.0, 0.0]]), torch.tensor([[1.0, 0.0]])
        >>> lambdaloss(scores, labels, torch.tensor([[True, True]]))
        tensor([0.2558])
    """
    scores, labels, mask = _by_score(scores, labels, mask)
    apart = _differences(_ranks(scores)).abs().clamp(min=1)
    closeness = _discount(apart) - _discount(apart + 1)
    gained = _differences(normalised_gains(labels, mask))
    return _logistic(scores, closeness * gained * _preferred(labels, mask))


def gain_pairs(scores: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
    """RankNet's pairs, weighted by their difference in normalised gain G, in a list of n.

        2/n sum over y_i > y_j of (G_i - G_j) log(1 + exp(s_j - s_i))

    Args:
        scores: The scores s, queries by candidates.
        labels: The labels y, of the same shape.
        mask: False where a list is padded.

    Returns:
        The loss of each query.

    Example:
        >>> scores, labels = torch.tensor([[0.0, 0.0]]), torch.tensor([[1.0, 0.0]])
        >>> gain_pairs(scores, labels, torch.tensor([[True, True]]))
        tensor([0.6931])
    """
    gains = normalised_gains(labels, mask)
    highs, lows = gains.masked_fill(~mask, -torch.inf), gains.masked_fill(~mask, torch.inf)
    gaps = (highs[..., :, None] - lows[..., None, :]).clamp_(min=0)
    return 2 * _logistic(scores, gaps) / mask.sum(-1).clamp(min=1)


def gain_pairs_mse(
    scores: Tensor, labels: Tensor, mask: Tensor, mean: float = 0.0, deviation: float = 1.0
) -> Tensor:
    """Ranking combined with regression (Sculley, 2010), which also learns across queries.

        gain_pairs + 0.3 mean over i of (s_i - (y_i - mean) / deviation)^2

    Args:
        scores: The scores s, queries by candidates.
        labels: The labels y, of the same shape.
        mask: False where a list is padded.
        mean: The mean of all training labels.
        deviation: Their standard deviation.

    Returns:
        The loss of each query.

    Example:
        >>> scores, labels = torch.tensor([[0.0, 0.0]]), torch.tensor([[1.0, 0.0]])
        >>> gain_pairs_mse(scores, labels, torch.tensor([[True, True]]))
        tensor([0.8431])
    """
    errors = (scores - (labels - mean) / deviation).masked_fill(~mask, 0.0)
    squared_error = errors.square().sum(-1) / mask.sum(-1).clamp(min=1)
    return gain_pairs(scores, labels, mask) + 0.3 * squared_error


def listnet(scores: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
    """Cross-entropy between the top-one probabilities of labels and scores (Cao et al., 2007).

        -sum over i of softmax(y)_i log softmax(s)_i

    Args:
        scores: The scores s, queries by candidates.
        labels: The labels y, of the same shape.
        mask: False where a list is padded.

    Returns:
        The loss of each query.

    Example:
        >>> scores, labels = torch.tensor([[0.0, 0.0]]), torch.tensor([[1.0, 0.0]])
        >>> listnet(scores, labels, torch.tensor([[True, True]]))
        tensor([0.6931])
    """
    target = labels.masked_fill(~mask, -torch.inf).softmax(-1)
    predicted = scores.masked_fill(~mask, -torch.inf).log_softmax(-1)
    return -(target * predicted.masked_fill(~mask, 0.0)).sum(-1)


def listmle(scores: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
    """Plackett-Luce loss (Xia et al., 2008), in which equal labels are not each other's rivals.

        mean over i that outrank any of log(1 + sum over y_j < y_i of exp(s_j - s_i))

    Args:
        scores: The scores s, queries by candidates.
        labels: The labels y, of the same shape.
        mask: False where a list is padded.

    Returns:
        The loss of each query.

    Example:
        >>> scores, labels = torch.tensor([[0.0, 0.0]]), torch.tensor([[1.0, 0.0]])
        >>> listmle(scores, labels, torch.tensor([[True, True]]))
        tensor([0.6931])
    """
    worse = _preferred(labels, mask)
    rivals = worse | torch.diag_embed(torch.ones_like(mask))
    surprise = (-_differences(scores)).masked_fill(~rivals, -torch.inf).logsumexp(-1)
    return surprise.sum(-1) / worse.any(-1).sum(-1).clamp(min=1)


def approx_ndcg(scores: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
    """Minus nDCG with smooth ranks (Qin et al., 2010), with G the normalised gain.

        -sum over i of G_i / log2(1 + r_i),  r_i = 1 + sum over j != i of sigmoid(s_j - s_i)

    Args:
        scores: The scores s, queries by candidates.
        labels: The labels y, of the same shape.
        mask: False where a list is padded.

    Returns:
        The loss of each query.

    Example:
        >>> scores, labels = torch.tensor([[0.0, 0.0]]), torch.tensor([[1.0, 0.0]])
        >>> approx_ndcg(scores, labels, torch.tensor([[True, True]]))
        tensor([-0.7565])
    """
    rivals = scores.masked_fill(~mask, -torch.inf)
    # The sum takes in the candidate itself, as 1/2.
    ranks = 0.5 + (rivals[..., None, :] + (-scores)[..., :, None]).sigmoid_().sum(-1)
    return -(normalised_gains(labels, mask) * _discount(ranks)).sum(-1)


def margin_mse(scores: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
    """Margin-MSE (Hofstätter et al., 2020) over all pairs, for labels that are a teacher's scores.

        mean over i < j of ((s_i - s_j) - (y_i - y_j))^2

    Args:
        scores: The scores s, queries by candidates.
        labels: The labels y, of the same shape.
        mask: False where a list is padded.

    Returns:
        The loss of each query.

    Example:
        >>> scores, labels = torch.tensor([[1.0, 0.0]]), torch.tensor([[5.0, 2.0]])
        >>> margin_mse(scores, labels, torch.tensor([[True, True]]))
        tensor([4.])
    """
    # That is twice the sample variance of the errors, which needs no table of pairs.
    errors, sizes = (scores - labels).masked_fill(~mask, 0.0), mask.sum(-1)
    centred = (errors - (errors.sum(-1) / sizes)[..., None]).masked_fill(~mask, 0.0)
    return 2 * centred.square().sum(-1) / (sizes - 1).clamp(min=1)


def kl(scores: Tensor, labels: Tensor, mask: Tensor, temperature: float = 1.0) -> Tensor:
    """The KL divergence from the labels' softmax p to the scores' q (Hinton et al., 2015).

        T^2 sum over i of p_i log(p_i / q_i),  p = softmax(y / T),  q = softmax(s / T)

    It is `listnet` less the entropy of p, so at T = 1 the two have the same gradient.

    Args:
        scores: The scores s, queries by candidates.
        labels: The labels y, of the same shape.
        mask: False where a list is padded.
        temperature: T. A higher one gives more weight to the order of the lower candidates.

    Returns:
        The loss of each query.

    Example:
        >>> scores, labels = torch.tensor([[0.0, 0.0]]), torch.tensor([[3.0, 1.0]]).log()
        >>> kl(scores, labels, torch.tensor([[True, True]]))
        tensor([0.1308])
    """
    scores, labels = scores / temperature, labels / temperature
    return temperature**2 * (listnet(scores, labels, mask) - listnet(labels, labels, mask))


LOSSES: dict[str, Loss] = {
    loss.__name__: loss
    for loss in (
        ranknet,
        lambdarank,
        lambdaloss,
        gain_pairs,
        gain_pairs_mse,
        listnet,
        listmle,
        approx_ndcg,
        margin_mse,
        kl,
    )
}


def _differences(values: Tensor) -> Tensor:
    """v_i - v_j at [..., i, j]."""
    return values[..., :, None] - values[..., None, :]


def _preferred(labels: Tensor, mask: Tensor) -> Tensor:
    """Whether candidate i has a higher label than candidate j, at [..., i, j]."""
    return _differences(labels.masked_fill(~mask, torch.nan)) > 0


def _logistic(scores: Tensor, weights: Tensor) -> Tensor:
    """The sum over pairs of w_ij log(1 + exp(s_j - s_i))."""
    return (weights * softplus(_differences(-scores))).sum((-2, -1))


def _by_score(scores: Tensor, labels: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each list in ranked order, its padding last."""
    order = scores.masked_fill(~mask, -torch.inf).argsort(dim=-1, descending=True, stable=True)
    return scores.gather(-1, order), labels.gather(-1, order), mask.gather(-1, order)


def _ranks(lists: Tensor) -> Tensor:
    return torch.arange(1, lists.shape[-1] + 1, dtype=lists.dtype, device=lists.device)


def _discount(ranks: Tensor) -> Tensor:
    return 1 / torch.log2(1 + ranks)


def normalised_gains(labels: Tensor, mask: Tensor) -> Tensor:
    """(2^label - 1) / ideal DCG, with both divided by 2^(top label) lest they overflow."""
    labels = labels.masked_fill(~mask, 0.0)
    top = labels.amax(-1, keepdim=True)
    gains = torch.exp2(labels - top) - torch.exp2(-top)
    ideal = (gains.sort(descending=True).values * _discount(_ranks(gains))).sum(-1, keepdim=True)
    return gains / ideal.masked_fill(ideal == 0, 1.0)
