"""Tuning inside one fold, on its training and validation queries alone."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neurank.data.ranking_set import RankingSet
from neurank.errors import FileError, NeurankError
from neurank.evaluation.metrics import Measure
from neurank.io.checksums import read_checked, write_checked
from neurank.progress import track
from neurank.rankers.curves import section
from neurank.rankers.ranker import Ranker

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


@dataclass(frozen=True)
class Tuning:
    """A budget of trials over a space: for each setting a list, or `low`, `high` and `log`.

    The first trial is the ranker as it was given, so tuning never ends below it on validation.
    """

    trials: int = 0
    space: Mapping[str, Any] = field(default_factory=dict)

    def search(
        self, ranker: Ranker, train: RankingSet, valid: RankingSet, journal: Path | None = None
    ) -> tuple[Ranker, dict[str, Any], list[Trial]]:
        """The best ranker, fitted; the settings chosen for it; and all trials.

        Trials are kept in `journal`, and a search that resumes from it gives the same result.
        """
        trials: list[Trial] = []
        if journal:
            with suppress(FileError):  # An absent or damaged journal starts again.
                trials = [Trial(**trial) for trial in read_checked(journal)["trials"]]
        measure, best = Measure.of(valid, ranker.metric), None
        for _ in track(range(len(trials), self.trials), "Trials"):
            point = self._propose(trials, ranker.seed) if trials else {}
            start = time.process_time()
            with section(f"trial{len(trials) + 1}"):
                fitted = ranker.clone(**self._settings(point)).fit(train, valid)
            value = measure.mean(fitted.predict(valid))
            if all(value > trial.value for trial in trials):
                best = fitted
            trials.append(Trial(point, value, time.process_time() - start))
            if journal:
                write_checked(journal, {"trials": [asdict(trial) for trial in trials]})
        chosen = self._settings(max(trials, key=lambda trial: trial.value).point)
        return best or ranker.clone(**chosen).fit(train, valid), chosen, trials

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
