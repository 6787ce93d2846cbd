"""What any ranker gets in place of a click log: pooled lists, corrected for position bias."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from neurank.data.clicks.impressions import is_click_log, was_shown
from neurank.data.clicks.pooling import pooled
from neurank.data.clicks.propensities import (
    click_weights,
    clipped_propensities,
    with_training_propensities,
)
from neurank.data.ranking_set import LabelScale, RankingSet
from neurank.errors import NeurankError
from neurank.evaluation.kernels import Floats, Ints
from neurank.rankers.reuse import reused

Correction = Literal["auto", "click_model", "weights", "none"]
Treatment = Literal["click_model", "weights", "none", "sessions"]
"""With `sessions`, the training lists stay as they are, for a teacher or a library's own method."""


class Corrected(NamedTuple):
    """A fold as a ranker is to see it."""

    train: RankingSet
    valid: RankingSet | None
    valid_rows: Ints | slice = slice(None)
    """For each validation row as it was given, the row that now stands for it."""


@reused
def corrected(train: RankingSet, valid: RankingSet | None, treatment: Treatment) -> Corrected:
    """Other data than a click log stays as it is."""
    if not is_click_log(train):
        return Corrected(train, valid)
    train, valid = _shown(train), valid and _shown(valid)
    if treatment == "none":
        return Corrected(_keeping(train), valid and _keeping(valid))
    if train.weights is not None:
        if not train.weights.any():
            return Corrected(train, valid)  # The ranker refuses it.
        train = train.take(train.weights > 0)
    train, valid = with_training_propensities(train, valid)
    if treatment == "sessions":
        train = _keeping(train, "position", "impressions")
    else:
        train = _weighted(pooled(train)[0], for_click_model=treatment == "click_model")
    if not valid or not is_click_log(valid):
        return Corrected(train, valid)
    return Corrected(train, *pooled(replace(valid, weights=None)))


def has_click_counts(train: RankingSet) -> bool:
    """Whether a ranker is to fit its click model to `train`.

    If so, it has the role columns of an aggregated log, and each row's `mean_propensity`.
    """
    return "mean_propensity" in train.role_columns


def clicks_and_exposures(train: RankingSet) -> tuple[Floats, Floats]:
    """Each row's clicks, and how often it was probably examined."""
    columns = train.role_columns
    exposures = columns["impressions"].sum(axis=1) * columns["mean_propensity"]
    return columns["clicks"].sum(axis=1), exposures


def keeps_only_clicked_lists(train: RankingSet) -> bool:
    """Whether chance would leave over ten times as many lists without a click.

    Many logs drop those sessions. How many clicks a list has then says nothing of its rows, and a
    click model must only say which of them get the clicks.
    """
    clicks, exposures = (np.bincount(train.query_index, x) for x in clicks_and_exposures(train))
    by_chance = np.exp(-exposures * clicks.sum() / exposures.sum()).sum()
    return bool(by_chance > 10 * (1 + (clicks == 0).sum()))


def _weighted(sums: RankingSet, for_click_model: bool) -> RankingSet:
    """Inverse propensity weighting, in the form of labels and query weights that any loss takes.

    A row's gain is its weighted clicks. Its label is that as a share of its list's highest gain,
    which becomes the list's weight. For a list with one click, that is exactly the click's weight.
    """
    gains = sums.labels * click_weights(sums)
    if not gains.any():
        raise NeurankError("No training query has a click. Check data.label.")
    highest = np.maximum.reduceat(gains, sums.offsets[:-1])
    labels = gains / np.where(highest, highest, 1).repeat(sums.sizes)
    train = replace(sums, labels=labels, weights=highest, scale=LabelScale(relevant_from=0.5))
    if not for_click_model:
        return _keeping(train)
    counts = _keeping(replace(train, weights=None), "positions", "impressions", "clicks")
    return counts.with_role_columns(mean_propensity=clipped_propensities(sums))


def _shown(data: RankingSet) -> RankingSet:
    if not is_click_log(data) or (shown := was_shown(data)).all():
        return data
    return data.take(shown)


def _keeping(data: RankingSet, *roles: str) -> RankingSet:
    """`data` with only these role columns, and a teacher's."""
    kept = {role: x for role, x in data.role_columns.items() if role in (*roles, "teacher")}
    return replace(data, role_columns=kept)
