"""Train a ranker on all queries, with the settings and the steps that its folds chose."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median_high
from typing import Any

import numpy as np

from neurank.data.clicks.impressions import is_click_log, was_shown
from neurank.data.missing_queries import has_candidates
from neurank.data.ranking_set import RankingSet, Role
from neurank.errors import NeurankError
from neurank.features.learned.fitted import FittedFeatures
from neurank.rankers.ensemble import held_out_parts
from neurank.rankers.ranker import Ranker
from neurank.rankers.teacher import teacher_set_apart
from neurank.study.cross_validation.fold_features import FoldFeatures
from neurank.study.cross_validation.folds import Roles, for_fitting, with_answers

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FoldChoices:
    """What the validation queries of a job's folds chose."""

    settings: dict[str, Any]
    """The tuned settings, and those that stand for the rounds, epochs or members' weights."""
    needs_validation: bool
    """Whether the ranker cannot say what validation chose, so that it must choose again."""

    @classmethod
    def of(cls, rankers: Sequence[Ranker], tuned: Sequence[Mapping[str, Any]]) -> "FoldChoices":
        """Take the search result of most folds, and the median of those folds' other choices.

        Results of different searches are not mixed, as no fold has tried such a mixture. Of equally
        common ones the last counts, which under a split in time has seen the most.
        """
        winner = max(reversed(tuned), key=tuned.count)
        alike = (ranker for ranker, own in zip(rankers, tuned, strict=True) if own == winner)
        fits = [member.refit_settings() for one in alike for member in one.ensemble_members()]
        stated = [settings for settings in fits if settings is not None]
        if len(stated) < len(fits):
            return cls(dict(winner), needs_validation=True)
        names = dict.fromkeys(name for settings in stated for name in settings)
        typical = {name: _typical([own[name] for own in stated if name in own]) for name in names}
        return cls({**winner, **typical}, needs_validation=False)


def _typical(values: list[Any]) -> Any:
    """The median of numbers, also at each place of lists, and else the commonest value.

    >>> _typical([[3, "auto"], [9, "auto"], [4, 0]])
    [4, 'auto']
    """
    values = [
        np.asarray(x).tolist() if isinstance(x, np.ndarray | np.generic) else x for x in values
    ]
    if all(isinstance(value, int | float) for value in values):
        return median_high(values)
    if all(isinstance(value, list | tuple) and len(value) == len(values[0]) for value in values):
        return [_typical(list(place)) for place in zip(*values, strict=True)]
    return max(values, key=values.count)


def fit_on_all(
    ranker: Ranker,
    data: RankingSet,
    columns: Sequence[str],
    per_fold: FoldFeatures | None,
    choices: FoldChoices,
) -> tuple[Ranker, list[FittedFeatures], Roles]:
    """A clone that is fitted as in a fold without test queries.

    Args:
        ranker: The ranker as it was configured.
        data: The rows and columns that the folds shared.
        columns: Those that the folds' rankers were trained on.
        per_fold: The learned features, if there are any.
        choices: What the folds chose.

    Returns:
        The ranker; its learned features, if any, as the one item of a list; and each query's role.
    """
    if not data.judged:
        raise NeurankError("This data has no labels to train on. Rank it with `neurank score`.")
    roles = np.full(len(data), Role.TRAIN, np.int8)
    if choices.needs_validation:
        log.info(
            "%s needs validation queries, so a fifth of the %s validates. To train on all, see "
            "`refit_settings` in docs/models.md.",
            type(ranker).__name__,
            data.group_unit,
        )
        roles[held_out_parts(data, 1, ranker.seed)[0]] = Role.VALIDATION
    if is_click_log(data):
        roles[~was_shown(data)] = Role.UNUSED
    learned = []
    if per_fold:
        data, fold = per_fold.fit(data, roles)
        learned.append(fold.features)
    data = teacher_set_apart(data, ranker._added("teacher")).select(columns)
    trains = with_answers(data, (roles == Role.TRAIN) & has_candidates(data))
    train, valid = for_fitting(data, [trains, roles == Role.VALIDATION])
    return ranker.clone(**choices.settings).fit(train, valid or None), learned, roles[:, None]
