"""The position-based click model: a click is examination times attraction."""

import math

import torch
from torch import Tensor, nn

from neurank.data.ranking_set import RankingSet
from neurank.rankers.clicks import clicks_and_exposures, keeps_only_clicked_lists
from neurank.rankers.neural.data import Batch


class ClickModel(nn.Module):
    """The Poisson loss of a pooled log's clicks, if a network's scores are the log of attraction.

        expected[d, k] = impressions[d, k] * examination[k] * attraction[d]
        loss = sum over documents d and positions k of expected - clicks * log(expected)

    Where documents that change their place identify examination, it starts from their estimate
    and is learned with the network. Otherwise it is fixed. It has no part in scoring.

    If the log `keeps_only_clicked_lists`, each list is scaled to expect the clicks that it has.
    """

    def __init__(self, train: RankingSet) -> None:
        super().__init__()
        clicks, exposures = clicks_and_exposures(train)
        self.clicks_per_list = float(clicks.sum()) / len(train)
        self.log_mean_attraction = math.log(clicks.sum() / exposures.sum())
        self.has_fixed_totals = keeps_only_clicked_lists(train)
        self.clip = train.least_propensity or 1e-9
        self.log_examination = None
        if train.examination is not None:
            self.log_examination = nn.Parameter(torch.tensor(train.examination).float().log())

    def forward(self, scores: Tensor, batch: Batch) -> Tensor:
        """The loss of each member and query, in units of an average query's clicks."""
        columns = batch.role_columns  # Queries by candidates by the places where each was shown.
        if self.log_examination is None:
            log_examination = columns["mean_propensity"].log()[..., None]
        else:
            curve = (self.log_examination - self.log_examination[0]).clamp(min=math.log(self.clip))
            log_examination = curve[columns["positions"] - 1]
        log_rates = scores.float()[..., None] + self.log_mean_attraction + log_examination

        def per_list(values: Tensor) -> Tensor:
            return values.sum(-1).where(batch.mask, 0).sum(-1)

        expected = per_list(columns["impressions"] * log_rates.exp())
        if self.has_fixed_totals:  # The loss at the best scale, less a constant.
            expected = per_list(columns["clicks"]) * expected.log()
        return (expected - per_list(columns["clicks"] * log_rates)) / self.clicks_per_list
