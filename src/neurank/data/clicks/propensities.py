"""Each row's chance to be examined, and the weight that its clicks get for it."""

from dataclasses import replace
from typing import Literal

import numpy as np

from neurank.data.clicks.examination import examination_curve
from neurank.data.clicks.impressions import (
    Floats,
    Impressions,
    Ints,
    impressions_per_row,
    sessions_per_list,
    was_shown,
)
from neurank.data.clicks.pooling import mean_per_key, pooled
from neurank.data.ranking_set import RankingSet

Source = Literal["given", "randomised", "moves", "features"]
"""What propensities come from: a column, the lists in random order, the documents that change
their place, or else, as a guess, documents with similar features."""

ENOUGH_MOVES, ENOUGH_SHARE = 20_000, 0.1
"""A log identifies its curve if this many impressions, or this share, lie off their usual place."""
STRATA = 30
SAMPLE = 100_000
FEW_SESSIONS, CLIP_RANGE = 500, (0.01, 0.25)
"""The default clip is the first over the number of sessions, within the second."""


def described(log: RankingSet) -> RankingSet:
    """The log with all that can be worked out without its clicks, and so serves every fold.

    That is the least propensity, the baseline `logged_order`, and two role columns. Rows with one
    `item` are the same result of the same query. If those hardly move, there is also a `stratum`.
    """
    if "item" in log.role_columns:
        return log
    sums, items = pooled(replace(log, weights=None))
    columns = {"item": items}
    if "propensity" not in log.role_columns and not _has_moves(sums):
        columns["stratum"] = _strata(sums)[items]
    clip = np.clip(FEW_SESSIONS / max(1, sessions_per_list(sums).sum()), *CLIP_RANGE)
    if "propensity" in log.role_columns:  # An estimated curve starts at 1, and a given one may not.
        clip *= log.role_columns["propensity"].max()
    return replace(
        log.with_role_columns(**columns),
        least_propensity=float(clip if log.least_propensity is None else log.least_propensity),
        baselines={"logged_order": _logged_order(sums)[items], **log.baselines},
    )


def source_of(log: RankingSet) -> Source:
    """The best evidence that a `described` log has."""
    if "propensity" in log.role_columns:
        return "given"
    if np.any(log.role_columns.get("randomised", False)):
        return "randomised"
    return "features" if "stratum" in log.role_columns else "moves"


def curve_of(log: RankingSet) -> Floats:
    """The chance of examination at each position from 1 on, by a `described` log's clicks."""
    entries, columns = Impressions.of(log), log.role_columns
    match source_of(log):
        case "given":
            given = columns["propensity"][entries.rows]
            return mean_per_key(given, entries.positions - 1, entries.counts)
        case "randomised":
            random = columns["randomised"][entries.rows] > 0
            entries = Impressions._make(values[random] for values in entries)
            return examination_curve(entries.summed(log.query_index))
        case "moves":
            return examination_curve(entries.summed(columns["item"]))
        case "features":  # This evidence is too weak to show that a lower place draws more looks.
            return np.minimum.accumulate(examination_curve(entries.summed(columns["stratum"])))


def with_propensities(log: RankingSet, curve: Floats) -> RankingSet:
    """A `described` log with the role column `propensity`, from the curve unless it is given.

    A row gets the mean over all impressions of its item, which is as unbiased as the value of its
    own position, and varies less. A position beyond the curve counts as its last one.
    """
    own = log.role_columns.get("propensity")
    if own is None:
        entries = Impressions.of(log)
        own = entries.per_row(curve[entries.positions.clip(max=len(curve)) - 1], len(log.labels))
        log = replace(log, examination=None if source_of(log) == "randomised" else curve)
    items = log.role_columns["item"]
    return log.with_role_columns(
        propensity=mean_per_key(own, items, impressions_per_row(log))[items]
    )


def with_training_propensities(
    train: RankingSet, valid: RankingSet | None
) -> tuple[RankingSet, RankingSet | None]:
    """Both parts of a log, with the propensities that the training clicks alone give."""
    if "item" in train.role_columns and "propensity" in train.role_columns:
        return train, valid  # A fold brings its own.
    train = described(train)
    curve = curve_of(train)
    if valid and "position" in valid.role_columns:
        valid = described(replace(valid, least_propensity=train.least_propensity))
        valid = with_propensities(valid, curve)
    return with_propensities(train, curve), valid


def clipped_propensities(log: RankingSet) -> Floats:
    """A row that only some of its list's sessions show is clipped sooner, being less certain."""
    share_shown = impressions_per_row(log) / sessions_per_list(log).repeat(log.sizes)
    return np.maximum(log.role_columns["propensity"], (log.least_propensity or 0) / share_shown)


def click_weights(log: RankingSet) -> Floats:
    """What each label is multiplied by: its list's relative traffic over its clipped propensity."""
    sessions = sessions_per_list(log)
    return np.asarray((sessions / sessions.mean()).repeat(log.sizes) / clipped_propensities(log))


def _has_moves(sums: RankingSet) -> bool:
    counts = sums.role_columns["impressions"]
    moved = counts.sum() - counts.max(axis=1).sum()
    return bool(moved >= min(ENOUGH_MOVES, ENOUGH_SHARE * counts.sum()))


def _logged_order(sums: RankingSet) -> Floats:
    return np.asarray(-sums.role_columns["position"], np.float64)


def _strata(sums: RankingSet) -> Ints:
    """Rows in bins by the place that a linear model of their features expects them to get.

    The logging ranker rates the rows of one bin alike, and their places differ with their rivals.
    """
    shown = sums.take(was_shown(sums))
    sample = shown.take(np.arange(0, len(shown), len(shown.labels) // SAMPLE + 1))
    numbers = [sums.columns.index(name) for name in sums.columns if name not in sums.categories]
    known = np.nan_to_num(sample.matrix[:, numbers].astype(np.float64), posinf=0, neginf=0)
    centres, spreads = known.mean(axis=0), np.where(np.ptp(known, axis=0), known.std(axis=0), 1)

    def squashed(matrix: np.ndarray) -> Floats:
        values = np.nan_to_num(matrix[:, numbers], posinf=0, neginf=0)
        return np.asarray(np.arcsinh((values - centres) / spreads))

    inputs = squashed(sample.matrix)
    means = np.add.reduceat(inputs, sample.offsets[:-1]) / sample.sizes[:, None]
    inputs -= means.repeat(sample.sizes, axis=0)  # Only differences within a list set its order.
    places = np.log(sample.role_columns["position"])
    weights = np.linalg.solve(inputs.T @ inputs + np.eye(len(numbers)), inputs.T @ places)
    blocks = np.array_split(sums.matrix, len(sums.matrix) // SAMPLE + 1)
    expected = np.concatenate([squashed(block) @ weights for block in blocks])
    return np.digitize(expected, np.quantile(expected, np.arange(1, STRATA) / STRATA))
