"""Tuning inside one fold, on its training and validation queries alone."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from neurank.data.ranking_set import RankingSet
from neurank.errors import FileError, NeurankError
from neurank.evaluation.kernels import Floats
from neurank.evaluation.metrics import Measure
from neurank.io.checksums import read_checked, write_checked
from neurank.progress import track
from neurank.rankers.curves import section
from neurank.rankers.fair_validation import fit_with_choices
from neurank.rankers.ranker import Ranker
from neurank.rankers.reuse import reusing
from neurank.rankers.validation import halves

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

RANDOM_TRIALS = 5
"""Trials drawn at random before Optuna's TPE sampler models the results."""
SAVE_EVERY_SECONDS = 1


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
        trials: list[Trial] = []
        if journal:
            with suppress(FileError):  # An absent or damaged journal starts again.
                trials = [Trial(**trial) for trial in read_checked(journal)["trials"]]
        proposer = _Proposer(self.space, ranker.seed, trials)
        measure, parts = Measure.of(valid, ranker.metric), halves(valid)

        def fit(point: Mapping[str, Any]) -> _Fit:
            fitted, by_half = fit_with_choices(ranker, train, valid, self._settings(point))
            scores = fitted.predict(valid)
            return _Fit(fitted, scores, [scores, scores] if by_half is None else list(by_half))

        fits: dict[int, _Fit] = {}  # Only those of the trials that are best so far.
        winners = _winners(trials, range(len(trials))) if trials else []
        numbers = range(len(trials), self.trials) if self.trials else count(len(trials))
        with reusing(), _journalled(trials, journal) as save_if_due:
            for number in track(numbers, "Trials") if self.trials else numbers:
                if self.seconds and sum(trial.cpu_seconds for trial in trials) >= self.seconds:
                    break
                start = time.process_time()
                point = proposer.ask(number) if trials else {}
                with section(f"trial{number + 1}"):
                    fits[number] = fit(point)
                value = measure.mean(fits[number].scores)
                values_by_half = np.array([measure(one) for one in fits[number].scores_by_half])
                own = ((values_by_half * parts).sum(axis=1) / len(valid)).tolist()
                other = ((values_by_half * ~parts).sum(axis=1) / len(valid)).tolist()
                if trials:
                    proposer.tell(value)
                trials.append(Trial(point, value, time.process_time() - start, own, other))
                winners = _winners(trials, {*winners, number})
                fits = {trial: fits[trial] for trial in winners if trial in fits}
                save_if_due()
            fits |= {trial: fit(trials[trial].point) for trial in set(winners).difference(fits)}
        best, *best_by_half = winners
        by_half = [fits[trial].scores_by_half[half] for half, trial in enumerate(best_by_half)]
        return fits[best].ranker, self._settings(trials[best].point), trials, np.array(by_half)

    def history(self, trials: list[Trial]) -> list[dict[str, Any]]:
        """Each trial as a job stores it, with the fair figure of the search up to there."""
        history = []
        winners: list[int] = []
        for number, trial in enumerate(trials):
            _, first, second = winners = _winners(trials, {*winners, number})
            history.append(
                {
                    "number": number + 1,
                    "settings": self._settings(trial.point),
                    "validation": trial.value,
                    "fair_validation": trials[first].other[0] + trials[second].other[1],
                    "cpu_seconds": trial.cpu_seconds,
                }
            )
        return history

    def _settings(self, point: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: self.space[name][value] if isinstance(self.space[name], list | tuple) else value
            for name, value in point.items()
        }


class _Proposer:
    """Optuna's study of the trials after the first, which is no point of the space."""

    def __init__(self, space: Mapping[str, Any], seed: int, trials: list[Trial]) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.seed, self.space = seed, {key: _distribution(key, span) for key, span in space.items()}
        self.study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler())
        self.find_space = self.study.sampler.infer_relative_search_space
        self.study.add_trials(
            optuna.trial.create_trial(params=t.point, distributions=self.space, value=t.value)
            for t in trials[1:]
        )

    def ask(self, number: int) -> dict[str, Any]:
        from optuna.samplers import TPESampler

        # One sampler per trial: its state then follows from the trials so far, and needs no saving.
        seed = (self.seed * 100_003 + number) % 2**32
        sampler: Any = TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS)
        # A new sampler would go through every trial to find the space, which never changes.
        sampler.infer_relative_search_space = self.find_space
        self.study.sampler = sampler
        self.asked = self.study.ask(self.space)
        return self.asked.params

    def tell(self, value: float) -> None:
        self.study.tell(self.asked, value)


@contextmanager
def _journalled(trials: list[Trial], journal: Path | None) -> Iterator[Callable[[], None]]:
    """Write `trials` when the block ends in any way, and when the function finds that it is due."""
    due = 0.0

    def save_if_due() -> None:
        nonlocal due
        if journal and time.monotonic() >= due:
            write_checked(journal, {"trials": [vars(trial) for trial in trials]})
            due = time.monotonic() + SAVE_EVERY_SECONDS

    try:
        yield save_if_due
    finally:
        due = 0.0
        save_if_due()


class _Fit(NamedTuple):
    """A trial's fitted ranker, and its scores for all validation rows."""

    ranker: Ranker
    scores: Floats
    scores_by_half: list[Floats]
    """At the step that each half of the validation queries chose."""


def _winners(trials: list[Trial], among: Iterable[int]) -> list[int]:
    """The first of the best trials by all validation queries, and by each half of them."""
    numbers = sorted(among)
    best = np.argmax([[trials[number].value, *trials[number].own] for number in numbers], axis=0)
    return [numbers[place] for place in best]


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
