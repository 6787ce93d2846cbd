"""The training and validation queries on which the defaults are chosen."""

import numpy as np
from tables import overrides

from neurank.data.ranking_set import Role
from neurank.study.config.build import build_ranker, load_data
from neurank.study.config.composer import compose
from neurank.study.cross_validation.folds import assign_roles
from neurank.study.job.inputs import Inputs

ONE_NETWORK = {"noise": None, "input_dropout": None, "ensemble": 1, "stop_on": "valid"}
"""These settings undo what sets `deep`'s members apart."""
MOST_ROWS = 80_000
"""Of a larger training fold, every second or third query is used, or as many as it takes."""


def deep_and_folds(table, arguments):
    """`ranker=deep`, and five folds of a small table, two of a middling one or one of a large."""
    config = compose(["ranker=deep", *overrides(table, arguments.data), *arguments.overrides])
    inputs = Inputs(load_data(config))
    data = inputs.matrix(config, inputs.features(config), cached=True)
    rows = len(data.labels)
    folds = []
    for fold in assign_roles(data).T[:: 1 if rows < 20_000 else 3 if rows < 100_000 else 5]:
        train = data.take(fold == Role.TRAIN)
        step = -(-len(train.labels) // MOST_ROWS)
        train = train.take(np.arange(len(train)) % step == 0)
        folds.append((train, data.take(fold == Role.VALIDATION)))
    return build_ranker(config), folds
