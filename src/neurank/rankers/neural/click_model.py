"""The position-based click model: a click is examination times attraction."""

import torch
from torch import Tensor, nn

from neurank.data.ranking_set import RankingSet
from neurank.rankers.neural.data import Batch


class ClickModel(nn.Module):
    """How unlikely a pooled log's clicks are, if a network's scores are the log of attraction.

    A list's clicks fall on its documents d and positions k in proportion to

        impressions[d, k] * examination[k] * exp(score[d])

    Examination starts from the log's estimate and is learned with the network, unless it comes from
    a column or from randomised lists. It has no part in scoring.
    """

    def __init__(self, train: RankingSet) -> None:
        super().__init__()
        self.all_clicks = float(train.role_columns["clicks"].sum()) or 1.0
        self.log_examination = None
        if train.examination is not None:
            curve = torch.tensor(train.examination, dtype=torch.float32)
            self.log_examination = nn.Parameter(curve.log())

    def forward(self, scores: Tensor, batch: Batch) -> Tensor:
        """The batch's part of the mean loss per click, summed over the ensemble's members."""
        columns = batch.role_columns  # Queries by candidates by the places where each was shown.
        if self.log_examination is None:
            examined = columns["mean_propensity"].log()[..., None]
        else:
            examined = self.log_examination[columns["positions"] - 1]
        shown = batch.mask[..., None] & (columns["impressions"] > 0)
        logits = scores.float()[..., None] + examined + columns["impressions"].log()
        shares = logits.masked_fill(~shown, -torch.inf).flatten(-2).log_softmax(-1)
        losses = -(columns["clicks"].flatten(-2) * shares.where(shown.flatten(-2), 0)).sum(-1)
        return (losses * (batch.weights > 0)).sum() / self.all_clicks
