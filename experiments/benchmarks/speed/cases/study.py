"""What tuning and importance add to a job."""

from dataclasses import dataclass
from functools import partial, update_wrapper

import numpy as np
import optuna
import polars as pl
from bench import Bench, Result, cpu_seconds

from neurank.data.letor import read_letor
from neurank.evaluation.metrics import Measure
from neurank.rankers.ranker import Ranker
from neurank.study.tuning import RANDOM_TRIALS, Tuning

TRIALS = 200
SPACE = {name: {"low": -1.0, "high": 1.0} for name in "abc"}
RANKERS = (
    *("ranknet", "lambdamart", "random_forest", "xgboost", "catboost", "sklearn", "rankboost"),
    *("deep", "attention", "linear", "svr", "adarank", "coordinate_ascent"),
)


@dataclass(kw_only=True, eq=False)
class _Instant(Ranker):
    """Fits in no time, so that all of a search is overhead."""

    uses_validation = False
    a: float = 1.0
    b: float = 1.0
    c: float = 1.0

    def fit(self, train, valid=None):
        return self

    def predict(self, data):
        return data.matrix[:, [22, 38, 45]] @ [self.a, self.b, self.c]


def tuning(bench: Bench) -> Result:
    """200 trials, with their journal, of a ranker that needs no fit, on a fold of mq2008."""
    data = read_letor(bench.data("mq2008"))
    train, valid = data.take(range(470)), data.take(range(470, 627))
    measure = Measure.of(valid, "ndcg@5")

    def objective(trial: optuna.Trial) -> float:
        weights = [trial.suggest_float(name, **span) for name, span in SPACE.items()]
        return measure.mean(valid.matrix[:, [22, 38, 45]] @ weights)

    Tuning(10, SPACE).search(_Instant(), train, valid)  # Loads what both need.
    journal, search = bench.scratch / "trials", Tuning(TRIALS, SPACE).search
    ours = cpu_seconds(lambda: search(_Instant(), train, valid, journal))
    sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=RANDOM_TRIALS)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    return Result(ours, cpu_seconds(lambda: study.optimize(objective, TRIALS)), "Optuna alone", 1.5)


def _importance(ranker: str, bench: Bench) -> Result:
    """`importance=true` on 5,000 simulated rows of 32 columns and a vector of 736."""
    random, file = np.random.default_rng(0), bench.scratch / "wide.parquet"
    matrix = random.normal(size=(5000, 768)).astype(np.float32)
    merit = matrix[:, :64] @ random.normal(size=64) / 8 + random.normal(0, 0.5, len(matrix))
    labels, queries = np.digitize(merit, [0.5, 1.5]), np.arange(len(matrix)) // 20
    frame = pl.DataFrame(matrix[:, :32]).with_columns(vector=matrix[:, 32:])
    frame.with_columns(query=queries, label=labels).write_parquet(file)
    job = ("data=frame", f"data.path={file}", f"ranker={ranker}")
    ours, plain = (bench.sweep(*job, f"importance={on}").cpu for on in ("true", "false"))
    return Result(ours, plain, "the job without it", 3)


CASES = {
    f"importance_{name}": update_wrapper(partial(_importance, name), _importance)
    for name in RANKERS
}
