"""Cross-validate one ranker on one RankingSet."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.component import Component
from neurank.data.ranking_set import JUDGEMENTS, RankingSet, Role
from neurank.errors import NeurankError, UnsupportedError
from neurank.evaluation.metrics import Convention, Metric
from neurank.io.atomic import whole_file
from neurank.progress import track
from neurank.rankers.ranker import Ranker
from neurank.study.figures import means, query_figures
from neurank.study.folds import assign_roles
from neurank.study.importance import permutation_importance
from neurank.study.tuning import Tuning

log = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False)
class FoldResult(Component):
    """What one fold's ranker did."""

    validation: NDArray[np.float64]
    test: NDArray[np.float64]
    cpu_seconds: float
    trials: int = 0
    tuned: dict[str, Any] = field(default_factory=dict)
    importance: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """Every fold's ranker, the scores that it gave, and their figures."""

    data: RankingSet
    roles: NDArray[np.int8]
    rankers: list[Ranker]
    folds: list[FoldResult]
    metrics: list[str]
    convention: str

    @property
    def test(self) -> dict[str, float]:
        """Each metric's mean over the test queries."""
        return means(self.queries, "test", self.metrics)

    @property
    def validation(self) -> dict[str, float]:
        """Each metric's mean over the validation queries."""
        return means(self.queries, "validation", self.metrics)

    @property
    def baselines(self) -> dict[str, dict[str, float]]:
        """The test means of the rankings without personalisation."""
        return {
            name: means(self.queries, "test", self.metrics, f"baseline/{name}/")
            for name in ("random", *self.data.baselines)
        }

    @property
    def scores(self) -> NDArray[np.float64]:
        """Each row's out-of-fold score, in the input's row order; NaN if it is never tested."""
        scores = np.full(len(self.data.labels), np.nan)
        for roles, fold in zip(self.roles.T, self.folds, strict=True):
            scores[np.repeat(roles == Role.TEST, self.data.sizes)] = fold.test
        return self.data.in_input_order(scores)

    @cached_property
    def rows(self) -> pl.DataFrame:
        """Every validation and test score with its label, as in `scores.parquet`."""
        data = self.data
        rows = data.ids().with_columns(
            label=data.labels,
            position=data.positions,
            **{f"baseline/{name}": scores for name, scores in data.baselines.items()},
        )
        parts = []
        for number, (roles, fold) in enumerate(zip(self.roles.T, self.folds, strict=True), 1):
            for role, scores in ((Role.VALIDATION, fold.validation), (Role.TEST, fold.test)):
                ranked = rows.filter(np.repeat(roles == role, data.sizes)).with_columns(
                    score=scores
                )
                ours = pl.col("query").is_in(data.queries.filter(roles == role).implode())
                both = pl.concat([ranked, data.unranked.filter(ours)], how="diagonal")
                parts.append(both.with_columns(fold=number, part=pl.lit(role.name.lower())))
        return (
            pl.concat(parts).sort("position", nulls_last=True, maintain_order=True).drop("position")
        )

    @cached_property
    def queries(self) -> pl.DataFrame:
        """Each validation and test query's figures, as in `queries.parquet`."""
        about = pl.DataFrame({"query": self.data.queries, "person": self.data.people})
        if self.data.context is not None:
            about = about.hstack(self.data.context.select(pl.all().name.prefix("context/")))
        figures = query_figures(self.rows, self.metrics, self.convention, self.data.scale)
        return figures.join(about, on="query", maintain_order="left")

    def __repr__(self) -> str:
        table = {"": [Metric.parse(metric).title for metric in self.metrics]}
        for name, figures in {"test": self.test, **self.baselines}.items():
            table[name] = [f"{value:.4f}" for value in figures.values()]
        lines = [f"{name:<12}" + "".join(f"{c:>9}" for c in row) for name, row in table.items()]
        return "\n".join([*lines, f"{len(self.folds)} folds, {self.convention} convention"])


def cross_validate(
    ranker: Ranker,
    data: RankingSet,
    *,
    folds: int | str | None = None,
    seed: int | None = None,
    metrics: Sequence[str] = (),
    convention: str = "default",
    tuning: Tuning | None = None,
    importance: bool = False,
    checkpoints: Path | None = None,
) -> CrossValidation:
    """Fit a clone of `ranker` in each fold. `seed` draws the folds, and is the ranker's if unset.

    The ranker's own metric is always measured, besides `metrics`. Folds and trials that stand
    finished in the folder `checkpoints` are not run again.
    """
    if not data.judged:
        raise NeurankError("This data has no labels to train on. Rank it with `neurank score`.")
    Convention.named(convention)
    names = list(dict.fromkeys(str(Metric.parse(name)) for name in (ranker.metric, *metrics)))
    chosen, longest = Metric.parse(ranker.metric), data.sizes.max()
    if chosen.name == "p" and (chosen.depth or 0) >= longest:
        raise UnsupportedError(
            f"{chosen.title} is the same for every ranking of lists of at most {longest}, so it "
            "can choose nothing. Use another metric, such as metric=ndcg@5."
        )
    if not (data.labels >= data.scale.relevant_from).any():
        log.warning("No label reaches %g, so nothing is relevant.", data.scale.relevant_from)
    roles = assign_roles(data, folds, ranker.seed if seed is None else seed)
    rankers, results = [], []
    for number in track(range(1, roles.shape[1] + 1), "Folds"):
        stem = checkpoints and checkpoints / f"fold{number}"
        if stem and stem.with_suffix(".scores").exists():
            fitted = ranker.clone().restore(stem.with_suffix(".ranker"))
            fold = FoldResult.load(stem.with_suffix(".scores"))
        else:
            journal = stem and stem.with_suffix(".trials")
            fitted, fold = _run_fold(
                ranker, data, roles[:, number - 1], tuning, importance, journal
            )
            if stem:
                fitted.save(stem.with_suffix(".ranker"))
                with whole_file(stem.with_suffix(".scores")) as draft:
                    fold.save(draft)
        rankers.append(fitted)
        results.append(fold)
    return CrossValidation(data, roles, rankers, results, names, convention)


def _run_fold(
    ranker: Ranker,
    data: RankingSet,
    roles: NDArray[np.int8],
    tuning: Tuning | None,
    importance: bool,
    journal: Path | None,
) -> tuple[Ranker, FoldResult]:
    train, valid = _for_training(data, roles)
    ranker.warm_up()
    start = time.process_time()
    if tuning and tuning.trials and tuning.space:
        fitted, tuned, trials = tuning.search(ranker, train, valid, journal)
        start = time.process_time() - sum(trial.cpu_seconds for trial in trials)
    else:
        fitted, tuned, trials = ranker.clone().fit(train, valid), {}, []
    return fitted, FoldResult(
        validation=predict(fitted, valid),
        test=predict(fitted, data.take(roles == Role.TEST)),
        cpu_seconds=time.process_time() - start,
        trials=len(trials),
        tuned=tuned,
        importance=permutation_importance(fitted, valid) if importance else {},
    )


def _for_training(data: RankingSet, roles: NDArray[np.int8]) -> list[RankingSet]:
    """The training and validation queries, with no trace of the test labels or the input order."""
    parts = [data.take(roles == role) for role in (Role.TRAIN, Role.VALIDATION)]
    scale = replace(data.scale, max_label=float(max(p.labels.max(initial=1) for p in parts)))
    return [
        replace(p, scale=scale, roles=None, baselines={}, positions=np.arange(len(p.labels)))
        for p in parts
    ]


def predict(ranker: Ranker, data: RankingSet) -> NDArray[np.float64]:
    """A ranker's scores, checked. It sees no label and no input order."""
    rows = len(data.labels)
    blind = replace(
        data,
        labels=np.zeros(rows),
        judged=False,
        unranked=JUDGEMENTS.to_frame(),
        baselines={},
        positions=np.arange(rows),
    )
    scores = np.asarray(ranker.predict(blind), np.float64)
    if scores.shape != (rows,) or not np.isfinite(scores).all():
        raise NeurankError(
            f"{type(ranker).__name__} did not give a finite score for each of {rows:,} rows. "
            "If its training diverged, lower the learning rate."
        )
    return scores
