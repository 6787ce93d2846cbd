"""Tuning inside one fold, on its training and validation queries alone."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from neurank.cost import own_time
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
FIRST_WINNERS = [0, 0, 0]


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
    then: dict[str, Any] = field(default_factory=dict)
    """In a trial after the search, the settings of `Tuning.then` that it has."""


@dataclass(frozen=True)
class Tuning:
    """A budget over a space: for each setting a list, or `low`, `high` and `log`.

    The budget is a number of `trials`, CPU `seconds` after which no trial starts, or both.
    The first trial is the ranker as it was given, so tuning never ends below it on validation.

    `then` has settings that are too costly for every trial, such as `{"ensemble": 4}`. After the
    search each is tried once, in turn, on the best trial so far, and stays if it raises the fair
    validation figure. They need no budget.
    """

    trials: int = 0
    space: Mapping[str, Any] = field(default_factory=dict)
    seconds: float | None = None
    then: Mapping[str, Any] = field(default_factory=dict)

    @property
    def searches(self) -> bool:
        """Whether there is a budget, and something to spend it on, or a setting to try after it."""
        return self._has_budget or bool(self.then)

    @property
    def _has_budget(self) -> bool:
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
        acting = {name: v for name, v in self.then.items() if name not in ranker.idle_settings()}
        ranker.clone(**acting).check_settings()  # Before the search has spent its time.
        trials: list[Trial] = []
        if journal:
            with suppress(FileError):  # An absent or damaged journal starts again.
                trials = [Trial(**trial) for trial in read_checked(journal)["trials"]]
        proposer = _Proposer(self.space, ranker.seed, trials)
        measure, parts = Measure.of(valid.without_surplus(), ranker.metric), halves(valid)
        fits: dict[int, _Fit] = {}  # Only those of the trials that are best so far.
        winners = reduce(partial(_winners, trials), range(len(trials)), FIRST_WINNERS)

        def fit(point: Mapping[str, Any], then: Mapping[str, Any]) -> _Fit:
            fitted, by_half = fit_with_choices(ranker, train, valid, self._settings(point, then))
            scores = fitted.predict(valid)
            return _Fit(fitted, scores, [scores, scores] if by_half is None else list(by_half))

        def attempt(point: dict[str, Any], then: dict[str, Any]) -> None:
            nonlocal fits, winners
            number, start = len(trials), own_time()
            with section(f"trial{number + 1}"):
                fits[number] = fit(point, then)
            value = measure.mean(fits[number].scores)
            values_by_half = np.array([measure(one) for one in fits[number].scores_by_half])
            own = ((values_by_half * parts).sum(axis=1) / len(valid)).tolist()
            other = ((values_by_half * ~parts).sum(axis=1) / len(valid)).tolist()
            trials.append(Trial(point, value, own_time() - start, own, other, then))
            winners = _winners(trials, winners, number)
            fits = {trial: fits[trial] for trial in winners if trial in fits}
            save_if_due()

        with reusing(), _journalled(trials, journal) as save_if_due:
            for number in self._numbers(trials):
                attempt(proposer.ask(number) if number else {}, {})
                if number:
                    proposer.tell(trials[-1].value)
            for name, value in acting.items():
                best = trials[winners[0]]
                current = ranker.clone(**self._settings(best.point, best.then))
                is_tried = any(name in trial.then for trial in trials)  # Before a resumption.
                if not is_tried and current.get_params().get(name) != value:
                    attempt(best.point, best.then | {name: value})
            for number in set(winners).difference(fits):
                fits[number] = fit(trials[number].point, trials[number].then)
        number, *best_by_half = winners
        by_half = [fits[trial].scores_by_half[half] for half, trial in enumerate(best_by_half)]
        settings = self._settings(trials[number].point, trials[number].then)
        return fits[number].ranker, settings, trials, np.array(by_half)

    def _numbers(self, trials: list[Trial]) -> Iterator[int]:
        """The numbers of the search's further trials, while `trials` leave some of the budget."""
        most = self.trials if self._has_budget else 1
        for number in track(range(len(trials), most), "Trials") if most else count(len(trials)):
            if self.seconds and sum(trial.cpu_seconds for trial in trials) >= self.seconds:
                return
            yield number

    def history(self, trials: list[Trial]) -> list[dict[str, Any]]:
        """Each trial as a job stores it, with the fair figure of the search up to there."""
        history = []
        winners = FIRST_WINNERS
        for number, trial in enumerate(trials):
            winners = _winners(trials, winners, number)
            history.append(
                {
                    "number": number + 1,
                    "settings": self._settings(trial.point, trial.then),
                    "validation": trial.value,
                    "fair_validation": _fair_figure(trials, winners),
                    "cpu_seconds": trial.cpu_seconds,
                }
            )
        return history

    def _settings(self, point: Mapping[str, Any], then: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: self.space[name][value] if isinstance(self.space[name], list | tuple) else value
            for name, value in point.items()
        } | dict(then)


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
            if not t.then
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


def _winners(trials: list[Trial], so_far: list[int], number: int) -> list[int]:
    """The first of the best trials by all validation queries and by each half, with one more."""
    new, (best, *best_by_half) = trials[number], so_far
    if not new.then:
        is_best = new.value > trials[best].value
    elif trials[best].then:
        is_best = sum(new.other) > sum(trials[best].other)
    else:  # The best value of a search is lucky, and one trial cannot match that luck.
        is_best = sum(new.other) > _fair_figure(trials, so_far)
    by_half = []
    for half, trial in enumerate(best_by_half):
        # All queries chose what such a trial builds on. A half must have chosen that by itself.
        is_open = not new.then or trial == best
        by_half.append(number if is_open and new.own[half] > trials[trial].own[half] else trial)
    return [number if is_best else best, *by_half]


def _fair_figure(trials: list[Trial], winners: list[int]) -> float:
    """The validation mean when each half is measured on the other half's best trial and step."""
    _, first, second = winners
    return trials[first].other[0] + trials[second].other[1]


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
