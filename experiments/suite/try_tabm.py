"""Train TabM (Gorishniy et al., 2025) on the folds of `choose.py`, with the inputs of its A.

It needs `pip install tabm`. The figures are fair validation figures.
"""

import argparse
import time

import numpy as np
import torch
from folds import ONE_NETWORK, deep_and_folds
from tables import TABLES
from tabm import TabM

from neurank.evaluation.metrics import Measure
from neurank.rankers.fair_validation import crossed
from neurank.rankers.neural.module import RankingModule


class Scorer(torch.nn.Module):
    """The mean of TabM's eight networks, which share most of their weights."""

    def __init__(self, inputs, width, layers):
        super().__init__()
        shape = {"d_block": width, "n_blocks": layers, "k": 8, "activation": "SiLU"}
        self.tabm = TabM.make(n_num_features=inputs, d_out=1, dropout=0.0, **shape)
        torch.nn.init.zeros_(self.tabm.output.weight)

    def forward(self, features, mask):
        self.each = self.tabm(features.flatten(0, 1)).view(*mask.shape, -1)
        return self.each.mean(-1)


class EachNetworkLearns(RankingModule):
    """TabM minimises the mean of its networks' losses, and not the loss of their mean."""

    def query_losses(self, loss, scores, batch):
        each = self.ensemble[0].scorer.each.unbind(-1)
        return torch.stack([loss(one, batch.labels.float(), batch.mask) for one in each]).mean(0)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="the folder of the data sets")
parser.add_argument("overrides", nargs="*", help="further overrides, such as cache=")
parser.add_argument("--tables", nargs="+", default=list(TABLES), choices=TABLES)
arguments = parser.parse_args()

for table in arguments.tables:
    deep, folds = deep_and_folds(table, arguments)
    settings = {"loss": "gain_pairs_mse", "bins": "auto"}
    tabm = deep.clone(**ONE_NETWORK | settings, scorer=Scorer, module=EachNetworkLearns)
    started, values = time.process_time(), []
    for train, valid in folds:
        choices = tabm.clone().fit(train, valid).validation_choices
        values.extend(Measure.of(valid, deep.metric)(crossed(choices, valid)))
    seconds = time.process_time() - started
    print(f"{table}: {np.mean(values):.4f} in {seconds:.0f} CPU seconds", flush=True)
