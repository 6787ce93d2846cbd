"""Validation scores that no choice of step or trial has seen, to compare configurations by."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from neurank.data.ranking_set import RankingSet
from neurank.evaluation.kernels import Floats
from neurank.rankers.curves import section
from neurank.rankers.ranker import Ranker
from neurank.rankers.validation import halves


def fit_with_choices(
    ranker: Ranker, train: RankingSet, valid: RankingSet, changes: Mapping[str, Any] = {}
) -> tuple[Ranker, Floats | None]:
    """A fitted clone, and the validation scores that each half of `valid` would have led it to.

    There are none if it says that it makes no use of the validation labels. Any other ranker
    without a judge is fitted again with each half. `changes` are settings for the clone.
    """
    fitted = ranker.clone(**changes).fit(train, valid)
    if fitted.validation_choices is not None or not fitted.uses_validation:
        return fitted, fitted.validation_choices
    blind, choices = replace(valid, labels=np.zeros(len(valid.labels))), []
    for number, half in enumerate(halves(valid), 1):
        with section(f"half{number}"):
            again = ranker.clone(**changes).fit(train, valid.take(half)) if half.any() else fitted
        choices.append(again.predict(blind))
    return fitted, np.array(choices, np.float64)


def crossed(choices: Floats, valid: RankingSet) -> Floats:
    """Each half's rows as the other half's choice scores them."""
    return np.where(halves(valid)[0].repeat(valid.sizes), choices[1], choices[0])
