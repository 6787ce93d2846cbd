"""Each row's chance to be examined, and the weight that its clicks get for it."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from neurank.data.clicks.examination import examination_curve
from neurank.data.clicks.impressions import (
    Floats,
    Impressions,
    impressions_per_row,
    sessions_per_list,
    was_shown,
)
from neurank.data.clicks.logging_ranker import expected_by_features, logged_order, without_luck
from neurank.data.clicks.pooling import pooled
from neurank.data.means import mean_per_key
from neurank.data.ranking_set import LabelScale, RankingSet, Role

ENOUGH_CLICKS = 100
"""Randomised lists with fewer clicks say too little to set other evidence aside."""
ENOUGH_MOVES, ENOUGH_SHARE = 20_000, 0.1
"""A log identifies its curve if this many impressions, or this share, lie off their usual place."""
FEW_SESSIONS, CLIP_RANGE = 500, (0.01, 0.25)
"""The default clip is the first over the number of sessions, within the second."""


class Examination(NamedTuple):
    """The chance of examination at each position from 1 on, and what it comes from."""

    curve: Floats
    source: Literal["given", "randomised", "moves", "features"]
    """A column, the lists in random order, the documents that change their place, or else, as a
    guess, documents with similar features."""


def described(log: RankingSet) -> RankingSet:
    """The log with all that can be worked out without its clicks, and so serves every fold.

    That is the least propensity, the baseline `logged_order`, and some role columns. Rows with one
    `item` are the same result of the same query. The others are `expected_by_features`.
    """
    if "item" in log.role_columns:
        return log
    sums, items = pooled(replace(log, weights=None))
    columns = {"item": items}
    clip = np.clip(FEW_SESSIONS / max(1, sessions_per_list(sums).sum()), *CLIP_RANGE)
    if "propensity" in log.role_columns:  # An estimated curve starts at 1, and a given one may not.
        clip *= log.role_columns["propensity"].max()
    else:
        ranked = np.zeros(len(sums), bool)
        ranked[sums.query_index[items[~_is_randomised(log)]]] = True
        expected = expected_by_features(sums, ranked & was_shown(sums))
        columns |= {role: values[items] for role, values in expected.items()}
    baselines = {} if _tests_only_random_orders(log) else {"logged_order": logged_order(log, items)}
    return replace(
        log.with_role_columns(**columns),
        least_propensity=float(clip if log.least_propensity is None else log.least_propensity),
        baselines={**baselines, **log.baselines},
    )


def examination_of(log: RankingSet) -> Examination:
    """By the best evidence that a `described` log has, or some of its lists."""
    entries, columns = Impressions.of(log), log.role_columns
    if "propensity" in columns:
        given = columns["propensity"][entries.rows]
        return Examination(mean_per_key(given, entries.positions - 1, entries.counts), "given")
    randomised = _is_randomised(log)[entries.rows]
    if entries.clicks[randomised].sum() >= ENOUGH_CLICKS:
        lists = entries.where(randomised).summed(log.query_index)
        return Examination(examination_curve(lists), "randomised")
    items = entries.summed(columns["item"])
    if _has_moves(items):
        return Examination(examination_curve(items), "moves")
    return Examination(_curve_by_features(log, entries), "features")


def with_propensities(log: RankingSet, examination: Examination) -> RankingSet:
    """A `described` log with the role column `propensity`, from the curve unless it is given.

    A row gets the mean over all impressions of its item, and in a randomised list the mean over
    that list. Either is as unbiased as the value of its own position, and varies less. A position
    beyond the curve counts as its last one.
    """
    own = log.role_columns.get("propensity")
    if own is None:
        entries, curve = Impressions.of(log), examination.curve
        chances = curve[entries.positions.clip(max=len(curve)) - 1]
        own = without_luck(entries.per_row(chances, len(log.labels)), log)
        log = replace(log, examination=curve if examination.source == "moves" else None)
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
    examination = examination_of(train)
    if valid and "position" in valid.role_columns:
        valid = described(replace(valid, least_propensity=train.least_propensity))
        valid = with_propensities(valid, examination)
    return with_propensities(train, examination), valid


def clipped_propensities(log: RankingSet) -> Floats:
    """A row that only some of its list's sessions show is clipped sooner, being less certain."""
    share_shown = impressions_per_row(log) / sessions_per_list(log).repeat(log.sizes)
    return np.maximum(log.role_columns["propensity"], (log.least_propensity or 0) / share_shown)


def click_weights(log: RankingSet) -> Floats:
    """What each label is multiplied by: its list's relative traffic over its clipped propensity."""
    sessions = sessions_per_list(log)
    return np.asarray((sessions / sessions.mean()).repeat(log.sizes) / clipped_propensities(log))


def clicks_per_examination(log: RankingSet) -> RankingSet:
    """The pooled log as learned features get it, with labels that are free of position bias.

    Any click makes a row relevant. The role column `examinations` has each label's denominator.
    """
    shown = log.take(was_shown(log))
    sums = pooled(replace(with_training_propensities(shown, None)[0], weights=None))[0]
    propensities = clipped_propensities(sums)
    labels = sums.labels / propensities
    scale = LabelScale(labels[labels > 0].min(initial=1), labels.max(initial=1))
    examinations = impressions_per_row(sums) * propensities
    return replace(sums, labels=labels, scale=scale, role_columns={"examinations": examinations})


def _is_randomised(log: RankingSet) -> np.ndarray:
    return np.asarray(log.role_columns.get("randomised", np.zeros(len(log.labels))), bool)


def _tests_only_random_orders(log: RankingSet) -> bool:
    """If so, the logged order is chance. Having validated well, it would pass for a real rival."""
    tested = slice(None) if log.roles is None else (log.roles == Role.TEST).any(axis=1)
    return bool(_is_randomised(log)[log.offsets[:-1]][tested].all())


def _has_moves(items: Impressions) -> bool:
    starts = np.flatnonzero(np.diff(items.rows, prepend=-1))
    moved = items.counts.sum() - np.maximum.reduceat(items.counts, starts).sum()
    return bool(moved >= min(ENOUGH_MOVES, ENOUGH_SHARE * items.counts.sum()))


def _curve_by_features(log: RankingSet, entries: Impressions) -> Floats:
    """Compares documents that the logging ranker seems to rate alike, at their expected positions.

    Their actual positions also show what that ranker knew beyond the features, which would pass for
    bias. The expected ones differ only with a document's rivals. The curve is whole if the features
    explain the order, and the less they do, the flatter it is.
    """
    from scipy.optimize import isotonic_regression

    places = np.unique(entries.positions)
    ranks = log.role_columns["expected_rank"][entries.rows]
    expected = entries._replace(positions=places[ranks.clip(max=len(places)) - 1])
    curve = examination_curve(expected.summed(log.role_columns["stratum"].astype(np.int64)))
    # This evidence is too weak to show that a lower place draws more looks.
    falling = isotonic_regression(np.log(curve), increasing=False).x
    return np.asarray(np.exp(falling - falling[0]))
