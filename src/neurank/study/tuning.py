"""Tuning inside one fold, on its training and validation queries alone."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neurank.data.ranking_set import RankingSet
from neurank.errors import FileError, NeurankError
from neurank.evaluation.kernels import Floats
from neurank.evaluation.metrics import Measure
from neurank.io.checksums import read_checked, write_checked
from neurank.progress import track
from neurank.rankers.curves import section
from neurank.rankers.ranker import Ranker
from neurank.rankers.validation import halves
from neurank.study.fair import fit_with_choices

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

RANDOM_TRIALS = 5
"""Trials drawn at random before Optuna's TPE sampler models the results."""


@dataclass(frozen=True)
class Trial:
    """A point of the search space, a choice given by its index, and how it did."""

    point: dict[str, Any]
    value: float
    cpu_seconds: float
    own: list[float]
    """What each half of the validation queries adds to the mean, at that half's best step."""
    other: list[float]
    """What the other half adds at that step."""


@dataclass(frozen=True)
class Tuning:
    """A budget over a space: for each setting a list, or `low`, `high` and `log`.

    The budget is a number of `trials`, CPU `seconds` after which no trial starts, or both.
    The first trial is the ranker as it was given, so tuning never ends below it on validation.
    """

    trials: int = 0
    space: Mapping[str, Any] = field(default_factory=dict)
    seconds: float | None = None

    @property
    def searches(self) -> bool:
        """Whether there is a budget, and something to spend it on."""
        return bool((self.trials or self.seconds) and self.space)

    def search(
        self, ranker: Ranker, train: RankingSet, valid: RankingSet, journal: Path | None = None
    ) -> tuple[Ranker, dict[str, Any], list[Trial]]:
        """The best ranker, fitted; the settings chosen for it; and all trials.

        Trials are kept in `journal`, and a search that resumes from it gives the same result.
        """
        return self.search_with_choices(ranker, train, valid, journal)[:3]

    def search_with_choices(
        self, ranker: Ranker, train: RankingSet, valid: RankingSet, journal: Path | None = None
    ) -> tuple[Ranker, dict[str, Any], list[Trial], Floats]:
        """As `search`, with the validation scores at each half's own best trial and step."""
        import optuna  # noqa: F401  Loading it is no part of a trial's time.

        trials: list[Trial] = []
        if journal:
            with suppress(FileError):  # An absent or damaged journal starts again.
                trials = [Trial(**trial) for trial in read_checked(journal)["trials"]]
        measure, parts = Measure.of(valid, ranker.metric), halves(valid)

        def fit(point: Mapping[str, Any]) -> tuple[Ranker, Floats, Floats]:
            fitted, choices = fit_with_choices(ranker.clone(**self._settings(point)), train, valid)
            scores = fitted.predict(valid)
            return fitted, scores, np.array([scores, scores]) if choices is None else choices

        kept = {}
        numbers = range(len(trials), self.trials) if self.trials else count(len(trials))
        for number in track(numbers, "Trials") if self.trials else numbers:
            if self.seconds and sum(trial.cpu_seconds for trial in trials) >= self.seconds:
                break
            start = time.process_time()
            point = self._propose(trials, ranker.seed) if trials else {}
            with section(f"trial{number + 1}"):
                kept[number] = _, scores, choices = fit(point)
            shares = np.array([measure(chosen) for chosen in choices]) / len(valid)
            own, other = ((shares * half).sum(axis=1).tolist() for half in (parts, ~parts))
            value = measure.mean(scores)
            trials.append(Trial(point, value, time.process_time() - start, own, other))
            kept = {index: kept[index] for index in _winners(trials) if index in kept}
            if journal:
                write_checked(journal, {"trials": [asdict(trial) for trial in trials]})
        best, first, second = winners = _winners(trials)
        kept |= {index: fit(trials[index].point) for index in set(winners).difference(kept)}
        choices = np.array([kept[first][2][0], kept[second][2][1]])
        return kept[best][0], self._settings(trials[best].point), trials, choices

    def history(self, trials: list[Trial]) -> list[dict[str, Any]]:
        """Each trial as a job stores it, with the fair figure of the search up to there."""
        return [
            {
                "number": number,
                "settings": self._settings(trial.point),
                "validation": trial.value,
                "fair_validation": sum(
                    trials[index].other[half]
                    for half, index in enumerate(_winners(trials[:number])[1:])
                ),
                "cpu_seconds": trial.cpu_seconds,
            }
            for number, trial in enumerate(trials, 1)
        ]

    def _propose(self, trials: list[Trial], seed: int) -> dict[str, Any]:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        distributions = {name: _distribution(name, span) for name, span in self.space.items()}
        # One sampler per trial: its state then follows from the trials so far, and needs no saving.
        sampler = optuna.samplers.TPESampler(
            seed=(seed * 100_003 + len(trials)) % 2**32, n_startup_trials=RANDOM_TRIALS
        )
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.add_trials(
            optuna.trial.create_trial(params=t.point, distributions=distributions, value=t.value)
            for t in trials[1:]
        )
        return study.ask(distributions).params

    def _settings(self, point: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: self.space[name][value] if isinstance(self.space[name], list | tuple) else value
            for name, value in point.items()
        }


def _winners(trials: list[Trial]) -> list[int]:
    """The best trial by all validation queries, and by each half of them."""
    return np.argmax([[trial.value, *trial.own] for trial in trials], axis=0).tolist()


def _distribution(name: str, span: Any) -> "BaseDistribution":
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    try:
        if isinstance(span, list | tuple):
            return CategoricalDistribution(range(len(span)))
        whole = isinstance(span["low"], int) and isinstance(span["high"], int)
        return IntDistribution(**span) if whole else FloatDistribution(**span)
    except (KeyError, TypeError, ValueError) as error:
        raise NeurankError(
            f"ranker.space.{name} must be a list of choices or {{low, high, log}} ({error})."
        ) from error
