"""Blend the configurations of a sweep within each seed and fold, by one rule fixed in advance.

The weights come from that fold's validation queries alone. docs/selection.md states the rule.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from neurank.evaluation.kernels import Floats, Ints
from neurank.evaluation.runs import CLICK_WEIGHT, offsets_of
from neurank.results.query_metrics import LIST, own_metrics_per_query
from neurank.results.selection import QueryMetrics, ScoredJob, competing, grouped, mean_figures
from neurank.results.store import StoredJob

MOST_MEMBERS = 10
MOST_ERRORS = 2.5
"""A configuration this many standard errors behind the fold's best is clearly worse."""
TWINS = 0.98
"""The correlation from which two configurations' scores count as the same."""

LAST = -1e39
"""The score that `ranker=column` gives a missing value. Importing it would slow every report."""
ROW = [*LIST, "document"]


@dataclass(frozen=True, eq=False)
class Blend:
    """The outcome of blending in every seed and fold."""

    repeats: list[QueryMetrics]
    """The figures of each seed. The validation figures chose the weights, so they flatter."""
    weights: list[tuple[int, int, str, float]]
    """The seed, the fold, a configuration and its weight."""
    runs: list[pl.DataFrame]
    """For each seed, the `query`, `document` and `score` of every test candidate."""


def blend(
    jobs: Sequence[ScoredJob], metric: str, convention: str, baselines: Sequence[ScoredJob] = ()
) -> Blend:
    """Weigh the jobs and baselines by `metric` in each fold, and measure the sum of their scores.

    The jobs must have the same test queries, and figures under `convention`.
    """
    repeats, weights, runs = [], [], []
    for _, repeat in sorted(grouped(competing(jobs), lambda one: one.repeat).items()):
        rivals = Rivals(repeat, baselines, metric)
        first, folds = rivals.first, rivals.weights()
        weights += [
            (first.job.summary.seed, fold, name, weight)
            for fold, members in folds.items()
            for name, weight in members.items()
        ]
        if len(rivals.entries) == 1 and len(*rivals.entries.values()) == 1:
            repeats.append(first.figures)
            runs.append(first.job.run())
            continue
        rows = rivals.blended(folds)
        metrics, scale = [*first.figures.test], first.job.summary.label_scale
        figures = own_metrics_per_query(rows, metrics, convention, scale, first.job.documents)
        repeats.append(QueryMetrics.of(figures, metrics))
        runs.append(rows.filter(part="test").select("query", "document", "score").drop_nulls())
    return Blend(repeats, weights, runs)


class Rivals:
    """The jobs of one seed and split, and their baselines. Scores are read as they are needed."""

    def __init__(
        self, jobs: Sequence[ScoredJob], baselines: Sequence[ScoredJob], metric: str
    ) -> None:
        self.first = jobs[0]
        baselines = [one for one in baselines if one.repeat == self.first.repeat]
        entries = grouped([*jobs, *baselines], lambda one: one.configuration)
        self._near_best = _near_best(entries, metric)
        # A baseline that is clearly worse in every fold adds no rows either.
        needed = {one.configuration for one in jobs}.union(*self._near_best.values())
        self.entries = {name: entry for name, entry in entries.items() if name in needed}
        self.scores = cache(self._scores)
        stored = (one.job for entry in self.entries.values() for one in entry)
        kinds = grouped(stored, lambda job: job.summary.candidates or job)
        self._stored, self._alike = _all_rows([same[0] for same in kinds.values()]), len(kinds) == 1
        ranked = self._stored.with_row_index("row").drop_nulls("score")
        self._rows = ranked.sort(LIST, maintain_order=True)
        sizes = self._rows.select(pl.struct(LIST).rle().struct.field("len")).to_series()
        self._offsets = offsets_of(sizes)
        self._folds = self._rows["fold"].to_numpy()
        self._validates = (self._rows["part"] == "validation").to_numpy()

    def weights(self) -> dict[int, dict[str, float]]:
        """For each fold, its members and their weights."""
        folds = {}
        for fold, behind in self._near_best.items():
            rows = np.flatnonzero(self._validates & (self._folds == fold))
            members: dict[str, float] = {}
            taken: list[Floats] = []
            for name, errors in behind.items():
                if len(members) == MOST_MEMBERS:
                    break
                scores = self.scores(name)[rows]
                scores /= np.linalg.norm(scores) or 1
                if all(scores @ other < TWINS for other in taken):
                    members[name] = float(np.exp(-(errors**2) / 2))
                    taken.append(scores)
            folds[fold] = {name: w / sum(members.values()) for name, w in members.items()}
        return folds

    def blended(self, weights: dict[int, dict[str, float]]) -> pl.DataFrame:
        """`scores.parquet` with the blend's scores."""
        total = np.zeros(len(self._rows))
        for fold, members in weights.items():
            rows = np.flatnonzero(self._folds == fold)
            total[rows] = sum(weight * self.scores(name)[rows] for name, weight in members.items())
        scores = self._stored["score"].clone().scatter(self._rows["row"], total)
        return self._stored.with_columns(score=scores)

    def _scores(self, configuration: str) -> Floats:
        """The standardised scores, averaged over jobs that differ in a seed such as a feature's."""
        jobs = self.entries[configuration]
        return np.mean([standardised(self._aligned(one), self._offsets) for one in jobs], axis=0)

    def _aligned(self, scored: ScoredJob) -> Floats:
        if self._alike:
            scores = scored.job.scores().gather(self._rows["row"])
        elif (rows := scored.job.rows()).select(ROW).equals(self._stored.select(ROW)):
            scores = rows["score"].gather(self._rows["row"])
        else:
            scores = self._rows.select(ROW).join(rows, ROW, "left", maintain_order="left")["score"]
        return scores.fill_null(LAST).to_numpy()


def _all_rows(jobs: Sequence[StoredJob]) -> pl.DataFrame:
    """The rows that any job holds, with a score where any ranked them.

    Jobs differ in those if they retrieved their own candidates, or kept only their top ranks.
    """
    ranked = pl.struct(ROW).hash().filter(pl.col("score").is_not_null()).sum()
    tables: dict[int, pl.DataFrame] = {}
    for job in jobs:
        rows = job.rows().select(*ROW, f"^(label|raw_label|{CLICK_WEIGHT})$", "score")
        tables.setdefault(rows.select(ranked).item(), rows)
    if len(tables) == 1:
        return next(iter(tables.values()))
    from neurank.data.missing_queries import NO_CANDIDATE

    together = pl.concat(tables.values()).group_by(ROW, maintain_order=True).max()
    # Where one job retrieved nothing, its stand-in must not take a rank from another's documents.
    real = pl.col("document") != NO_CANDIDATE
    any_real = (real & pl.col("score").is_not_null()).any().over(LIST)
    return together.filter(real | ~any_real).sort(LIST, maintain_order=True)


def _near_best(entries: dict[str, list[ScoredJob]], metric: str) -> dict[int, dict[str, float]]:
    """For each fold, the entries that are not clearly worse, in order of `errors_behind`."""
    names = list(entries)
    means = [mean_figures([one.figures for one in entry]) for entry in entries.values()]
    figures = np.array([each.validation[metric] for each in means])
    job, folds = entries[names[0]][0].job, {}
    for fold in np.unique(means[0].test_folds).tolist():
        own = figures[:, means[0].validation_folds == fold]
        behind = errors_behind(_summed_by_group(own, job, fold) if job.summary.clicks else own)
        in_order = np.argsort(behind, kind="stable")
        folds[fold] = {names[at]: behind[at] for at in in_order if behind[at] <= MOST_ERRORS}
    return folds


def _summed_by_group(figures: Floats, job: StoredJob, fold: int) -> Floats:
    """The sessions of a query are one piece of evidence, as they are in an aggregated log."""
    groups = job.queries.filter(part="validation", fold=fold).sort("query")["group"]
    numbers = groups.rank("dense").to_numpy() - 1
    return np.array([np.bincount(numbers, row) for row in figures])


def errors_behind(figures: Floats) -> Floats:
    """How many standard errors each row's mean lies behind the best row's, paired by column."""
    gaps = figures[figures.mean(axis=1).argmax()] - figures
    behind, errors = gaps.mean(axis=1).clip(min=0), gaps.std(axis=1) / np.sqrt(gaps.shape[1])
    return behind / np.maximum(errors, 1e-12)


def standardised(scores: Floats, offsets: Ints) -> Floats:
    """Scores with mean 0 and standard deviation 1 in each query, in the same order.

    The score of a missing value would flatten all others, so it moves to just below them.
    """
    starts, sizes = offsets[:-1], np.diff(offsets)

    def per_query(how: np.ufunc, values: Floats) -> Floats:
        return how.reduceat(values, starts).repeat(sizes)

    missing, counts = scores == LAST, sizes.repeat(sizes)
    known = np.where(missing, np.nan, scores)
    low, high = per_query(np.fmin, known), per_query(np.fmax, known)
    unit = np.where(missing, -1 / counts, (scores - low) / np.where(high > low, high - low, 1))
    # Rounding in the mean must not turn equal scores into a vote.
    unit -= per_query(np.minimum, unit)
    centred = unit - per_query(np.add, unit) / counts
    spread = np.sqrt(per_query(np.add, centred**2) / counts)
    return centred / np.where(spread > 0, spread, 1)
