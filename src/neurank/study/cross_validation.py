"""Cross-validate one ranker on one RankingSet."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.component import Component
from neurank.data.frame import from_frame
from neurank.data.missing_queries import has_candidates
from neurank.data.ranking_set import JUDGEMENTS, RankingSet, Role
from neurank.errors import FileError, NeurankError
from neurank.evaluation.metrics import Convention, Metric, metric_names
from neurank.evaluation.runs import judgements_of
from neurank.features.feature import PERSONAL
from neurank.io.checksums import table_digest
from neurank.io.mapped import freeze
from neurank.progress import track
from neurank.rankers.curves import section
from neurank.rankers.ranker import Ranker
from neurank.study.ablation import column_groups
from neurank.study.best_column import Choice, best_column, column_scores
from neurank.study.display import MeansTable
from neurank.study.fair import crossed, fit_with_choices, is_ours
from neurank.study.figures import BEST_COLUMN, means, query_figures
from neurank.study.folds import Splitter, assign_roles
from neurank.study.importance import permutation_importance
from neurank.study.store import CURVES
from neurank.study.summary import Summary
from neurank.study.tuning import Tuning

log = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False)
class FoldResult(Component):
    """What one fold's ranker did."""

    validation: NDArray[np.float64]
    """Each half of the validation queries, scored at the other half's best step and trial."""
    test: NDArray[np.float64]
    cpu_seconds: float
    trials: int = 0
    tuned: dict[str, Any] = field(default_factory=dict)
    importance: dict[str, float] = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """Every fold's ranker, the scores that it gave, and their figures."""

    data: RankingSet
    roles: NDArray[np.int8]
    rankers: list[Ranker]
    folds: list[FoldResult]
    metrics: list[str]
    convention: str
    unfitted: Ranker
    """The ranker as it was given."""
    tuning: Tuning

    @property
    def test(self) -> dict[str, float]:
        """Each metric's mean over the test queries."""
        return means(self.queries, "test", self.metrics)

    @property
    def validation(self) -> dict[str, float]:
        """Each metric's mean over the validation queries, at steps that others of them chose."""
        return means(self.queries, "validation", self.metrics)

    @property
    def baselines(self) -> dict[str, dict[str, float]]:
        """The test means of the rankings that need no training."""
        best = ["best_column"] if self.best_columns else []
        return {
            name: means(self.queries, "test", self.metrics, f"baseline/{name}/")
            for name in ("random", *self.data.baselines, *best)
        }

    @cached_property
    def best_columns(self) -> list[Choice]:
        """For a table of features, the column that ranks each fold's validation queries best."""
        parts = (self.data.take(roles == Role.VALIDATION) for roles in self.roles.T)
        return [choice for part in parts if (choice := best_column(part, self.metrics[0]))]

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
        parts, unranked = [], data.unranked
        if data.raw_labels is not None:
            rows = rows.with_columns(raw_label=pl.Series(data.raw_labels).fill_nan(None))
            unranked = unranked.with_columns(raw_label="label")
        for number, (roles, fold) in enumerate(zip(self.roles.T, self.folds, strict=True), 1):
            if self.best_columns:
                best = column_scores(data, *self.best_columns[number - 1])
                rows = rows.with_columns(pl.Series(BEST_COLUMN, best))
            for role, scores in ((Role.VALIDATION, fold.validation), (Role.TEST, fold.test)):
                ranked = rows.filter(np.repeat(roles == role, data.sizes)).with_columns(
                    score=scores
                )
                chosen = pl.col("query").is_in(data.queries.filter(roles == role).implode())
                both = pl.concat([ranked, unranked.filter(chosen)], how="diagonal")
                parts.append(both.with_columns(fold=number, part=pl.lit(role.name.lower())))
        return (
            pl.concat(parts).sort("position", nulls_last=True, maintain_order=True).drop("position")
        )

    @cached_property
    def queries(self) -> pl.DataFrame:
        """Each validation and test query's figures, as in `queries.parquet`."""
        about = pl.DataFrame(
            {"query": self.data.queries, "person": self.data.people, "group": self.data.groups}
        )
        if self.data.context is not None:
            about = about.hstack(self.data.context.select(pl.all().name.prefix("context/")))
        figures = query_figures(self.rows, self.metrics, self.convention, self.data.scale)
        return figures.join(about, on="query", maintain_order="left")

    @property
    def curves(self) -> pl.DataFrame:
        """The learning curves, as in `curves.csv`."""
        points = [
            (number, name, step, float(value))
            for number, ranker in enumerate(self.rankers, 1)
            for name, values in getattr(ranker, "curves_", {}).items()
            for step, value in enumerate(values, 1)
        ]
        return pl.DataFrame(points, schema=CURVES, orient="row")

    def summarise(self, **about: Any) -> Summary:
        """The figures as a job's summary. `about` has the fields that say what produced them."""
        folds, by_fold = self.folds, self.queries.partition_by("fold", as_dict=True)
        test = self.rows.filter(part="test")
        labels = judgements_of(test) if self.data.pooled else test.select(*JUDGEMENTS)
        best = ["-" * (sign < 0) + name for name, sign in self.best_columns]
        return Summary(
            **about,
            family=self.rankers[0].family,
            convention=self.convention,
            scale={key: float(value) for key, value in asdict(self.data.scale).items()},
            test=self.test,
            validation=self.validation,
            baselines=self.baselines,
            folds=[
                {
                    "fold": number,
                    "test": means(by_fold[number,], "test", self.metrics),
                    "validation": means(by_fold[number,], "validation", self.metrics),
                    "cpu_seconds": fold.cpu_seconds,
                    "trials": fold.trials,
                    "tuned": fold.tuned,
                    "history": fold.history,
                    "best_column": best[number - 1] if best else None,
                }
                for number, fold in enumerate(folds, 1)
            ],
            columns=list(self.data.columns),
            column_groups=column_groups(self.data),
            personal_columns=sum(PERSONAL in self.data.about(c).tags for c in self.data.columns),
            importance={
                column: float(np.mean([fold.importance[column] for fold in folds]))
                for column in folds[0].importance
            },
            judgements=table_digest(labels),
            split=table_digest(self.queries.select("part", "fold", "query")),
            trials=max(fold.trials for fold in folds),
            cpu_seconds=sum(fold.cpu_seconds for fold in folds),
        )

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()

    def _table(self) -> MeansTable:
        note = f"{len(self.folds)} folds, {self.convention} convention"
        return MeansTable({"test": self.test, **self.baselines}, note)


def cross_validate(
    ranker: Ranker,
    data: RankingSet | Any,
    *,
    folds: int | str | Splitter | None = None,
    seed: int | None = None,
    metrics: Sequence[str] = (),
    convention: str = "default",
    tuning: Tuning | None = None,
    importance: bool = False,
    checkpoints: Path | None = None,
) -> CrossValidation:
    """Fit a clone of a ranker in each fold, and measure it on that fold's test queries.

    In each fold one part of the groups tests, the next validates and the rest train. The test
    figure is the mean over queries, `sum(metric(q) for q in test queries) / n`, where each query
    is scored by the one fold that tests it.

    Args:
        ranker: The ranker, which is left as it is.
        data: A `RankingSet`, or a pandas or polars frame whose columns `from_frame` recognises.
            To name the columns yourself, pass `from_frame(frame, query=..., label=...)`.
        folds: A number, or "people" to leave one person out. By default the data's own folds,
            or else five.
        seed: Draws the folds. By default it is the ranker's seed.
        metrics: What to measure besides the ranker's own metric, such as `["p@5", "mrr"]`.
        convention: The metric convention: "default", "trec_eval", "ranklib" or "lightgbm".
        tuning: A budget of trials or seconds and a search space, to tune within each fold.
        importance: Whether to measure each column's permutation importance.
        checkpoints: A folder for finished folds and trials, from which the same call resumes.
            Give each ranker and data set a folder of its own.

    Returns:
        The fitted rankers, their out-of-fold scores and the figures. `compare` takes it.

    >>> import polars as pl
    >>> from neurank.rankers.linear import Linear
    >>> frame = pl.DataFrame(
    ...     {
    ...         "query": [query for query in "abcde" for _ in range(3)],
    ...         "bm25": [0.3, 2.1, 1.2] * 5,
    ...         "label": [0, 2, 1] * 5,
    ...     }
    ... )
    >>> cross_validate(Linear(), frame).test
    {'ndcg@5': 1.0}
    """
    if not isinstance(data, RankingSet):
        if not hasattr(data, "columns"):
            raise NeurankError(
                f"data must be a RankingSet or a data frame, not a {type(data).__name__}. "
                "For venue data, pass the result of FeatureSet.fit_transform."
            )
        data = from_frame(data)
    tuning = tuning or Tuning()
    if not data.judged:
        raise NeurankError("This data has no labels to train on. Rank it with `neurank score`.")
    if data.sampled:
        raise NeurankError(
            "These candidates are only the training sample of negatives='all'. To rank the whole "
            "catalogue, call neurank.run with data.holdout.negatives=all."
        )
    Convention.named(convention)
    names = metric_names((ranker.metric, *metrics), convention)
    Metric.parse(ranker.metric).check_guides(int(data.sizes.max()))
    if not (data.labels >= data.scale.relevant_from).any():
        log.warning("No label reaches %g, so nothing is relevant.", data.scale.relevant_from)
    roles = assign_roles(data, folds, ranker.seed if seed is None else seed)
    rankers, results = [], []
    for number in track(range(1, roles.shape[1] + 1), "Folds"):
        stem = checkpoints / f"fold{number}" if checkpoints else None
        with section(f"fold{number}"):
            fitted, fold = _restored(ranker, stem) or _run_fold(
                ranker, data, roles[:, number - 1], tuning, importance, stem
            )
        rankers.append(fitted)
        results.append(fold)
    return CrossValidation(data, roles, rankers, results, names, convention, ranker.clone(), tuning)


def _restored(ranker: Ranker, stem: Path | None) -> tuple[Ranker, FoldResult] | None:
    """A fold from its checkpoint, unless that is absent or damaged."""
    with suppress(FileError):
        if stem:
            fold = FoldResult.load(stem.with_suffix(".scores"))
            return ranker.clone().restore(stem.with_suffix(".ranker")), fold
    return None


def _run_fold(
    ranker: Ranker,
    data: RankingSet,
    roles: NDArray[np.int8],
    tuning: Tuning,
    importance: bool,
    stem: Path | None,
) -> tuple[Ranker, FoldResult]:
    train, valid = _for_training(data, roles)
    if is_ours(ranker):  # Others may write into their rows.
        freeze(train.matrix)
        freeze(valid.matrix)
    ranker.warm_up()
    start = time.process_time()
    choices: NDArray[np.float64] | None
    if tuning.searches:
        journal = stem and stem.with_suffix(".trials")
        fitted, tuned, trials, choices = tuning.search_with_choices(ranker, train, valid, journal)
        start = time.process_time() - sum(trial.cpu_seconds for trial in trials)
    else:
        (fitted, choices), tuned, trials = fit_with_choices(ranker, train, valid), {}, []
    fold = FoldResult(
        validation=predict(fitted, valid) if choices is None else crossed(choices, valid),
        test=predict(fitted, data.take(roles == Role.TEST)),
        cpu_seconds=time.process_time() - start,
        trials=len(trials),
        tuned=tuned,
        history=tuning.history(trials),
        importance=permutation_importance(fitted, valid) if importance else {},
    )
    if stem:
        fitted.save(stem.with_suffix(".ranker"))
        fold.save(stem.with_suffix(".scores"))
    return fitted, fold


def _for_training(data: RankingSet, roles: NDArray[np.int8]) -> list[RankingSet]:
    """The training and validation queries, with no trace of the test labels or the input order."""
    trains = (roles == Role.TRAIN) & has_candidates(data)
    if not trains.any():
        raise NeurankError(
            "No training query of a fold has candidates. If they are only a sample, give "
            "data.skip_missing=true."
        )
    parts = [data.take(trains), data.take(roles == Role.VALIDATION)]
    scale = replace(data.scale, max_label=float(max(p.labels.max(initial=1) for p in parts)))
    return [
        replace(
            p,
            scale=scale,
            roles=None,
            raw_labels=None,
            baselines={},
            positions=np.arange(len(p.labels)),
        )
        for p in parts
    ]


def predict(ranker: Ranker, data: RankingSet) -> NDArray[np.float64]:
    """A ranker's scores, checked. It sees no label and no input order."""
    rows = len(data.labels)
    blind = replace(
        data,
        labels=np.zeros(rows),
        raw_labels=None,
        judged=False,
        unranked=JUDGEMENTS.to_frame(),
        baselines={},
        positions=np.arange(rows),
        display_positions=None,
    )
    scores = np.asarray(ranker.predict(blind), np.float64)
    if scores.shape != (rows,) or not np.isfinite(scores).all():
        raise NeurankError(
            f"{type(ranker).__name__} did not give a finite score for each of {rows:,} rows. "
            "If its training diverged, lower the learning rate."
        )
    return scores
