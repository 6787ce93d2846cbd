"""Sort jobs into boards: one for each data set, labelling and metric convention."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from neurank.errors import listing
from neurank.evaluation.kernels import Ints
from neurank.evaluation.metrics import DEFAULT_METRIC, Metric, per_query
from neurank.evaluation.significance import confidence_interval
from neurank.io.checksums import digest
from neurank.progress import track
from neurank.report import names
from neurank.report.baselines import baselines
from neurank.report.measured import Measurer
from neurank.report.rows import BaselineRow, BlendRow, Pair, Row, SelectedRow
from neurank.results.blend import blend
from neurank.results.cohorts import Cohort
from neurank.results.job_files import jobs_in
from neurank.results.query_metrics import cut_at
from neurank.results.rival_baselines import rival_baselines, rival_name
from neurank.results.selection import ScoredJob, grouped
from neurank.results.summary import Summary

SHOWN = (DEFAULT_METRIC, "p@5", "mrr")
STORED_BY_DEFAULT = (*SHOWN, "ndcg@10", "map", "err@10")
"""The `metrics` of a job that asks for none."""

R = TypeVar("R", bound=Row)


@dataclass(frozen=True, eq=False)
class Board:
    """Rows that were measured on the same queries and labels in the same way."""

    name: str
    cohort: Cohort = field(repr=False)
    metrics: list[str]
    """The metrics to show. The first orders the rows and is the one that is tested."""
    blend: BlendRow
    selected: SelectedRow
    rows: list[Row] = field(repr=False)
    queries: pl.DataFrame = field(repr=False)
    """The test queries in the rows' order, with their person, group and context."""
    keys: list[str]
    """The settings that names are made of."""
    notes: list[str] = field(repr=False)
    given: Collection[Path] = field(default=(), repr=False)
    """The job folders that the report was asked for, on any data set."""
    coverages: Sequence[str] = ()
    """The metrics to show that have no value per query, and so no test."""

    @property
    def convention(self) -> str:
        return self.cohort.convention

    @property
    def selected_by(self) -> str:
        return self.cohort.metric

    @property
    def metric(self) -> str:
        return self.metrics[0]

    @property
    def leading(self) -> list[Row]:
        """The rows that are made from the configurations, the recommended one first."""
        return [self.blend, self.selected]

    @property
    def deploy(self) -> Path | None:
        """The folder from which `neurank score` makes the blend, if one holds just these jobs."""
        jobs = self.cohort.jobs
        if not all(job.summary.files for job in jobs):
            return None
        members = {name for _, _, name, _ in self.blend.blend.weights}
        if len(jobs) == 1 and members == {jobs[0].summary.configuration}:
            return jobs[0].path
        folder = jobs[0].path.absolute().parent
        held = set(jobs_in(folder))
        if (
            {job.path.absolute() for job in jobs}
            <= held
            <= {path.absolute() for path in self.given}
        ):
            return jobs[0].path.parent
        return None

    @property
    def summary(self) -> Summary:
        """One job's `metrics.json`, for what all of them share."""
        return self.selected.jobs[0].job.summary

    @property
    def title(self) -> str:
        return f"{self.name} (simulated)" if self.summary.simulated else self.name

    @cached_property
    def groups(self) -> Ints:
        """For each test query, the number of its group, which counts once in a test."""
        return self.queries["group"].rank("dense").to_numpy().astype(np.int64)

    @property
    def unit(self) -> str:
        """What the groups are: queries, people, or other groups of queries."""
        count = self.groups.max()
        if count == len(self.queries):
            return "queries"
        return "people" if self.queries["group"].equals(self.queries["person"]) else "groups"

    @property
    def configurations(self) -> list[Row]:
        return [row for row in self.rows if row.kind == "configuration"]

    @property
    def competitors(self) -> list[Row]:
        """The configurations that `blend` and `selected` choose among."""
        return [row for row in self.configurations if self.cohort.competes(row.jobs[0].job)]

    @cached_property
    def names(self) -> dict[str, str]:
        """The name of each configuration and competing baseline, by its digest."""
        named = {row.summary.configuration: row.name for row in self.configurations}
        for row in (row for row in self.rows if isinstance(row, BaselineRow)):
            named |= {rival_name(row.method, job): row.name for job in row.holders}
        return named

    @property
    def shared(self) -> list[str]:
        """The choices that every job made, as `key=value`."""
        return names.shared([self.summary], self.keys)

    def pair(self, row: Row, other: Row, metric: str | None = None) -> Pair:
        return Pair(row, other, metric or self.metric, self.groups)

    def interval(self, row: Row) -> tuple[float, float] | None:
        """The 95% confidence interval of a row's test mean, over groups, folds and seeds."""
        training = row.training(self.metric, self.groups)
        ends = confidence_interval(row.queries[self.metric], self.groups, training=training)
        least, most = Metric.parse(self.metric).bounds
        return ends and (max(ends[0], least), min(ends[1], most))


def boards(
    cohorts: Sequence[Cohort], metrics: Sequence[str], skip_empty: bool = False
) -> list[Board]:
    """A board for each cohort."""
    keys = {key for each in cohorts for key in names.varying(job.summary for job in each.jobs)}
    found = []
    for data, alike in grouped(cohorts, lambda cohort: cohort.data).items():
        for cohort, label in zip(alike, _labels(alike), strict=True):
            name = f"{data} [{label}]" if label else data
            board = _board(name, cohort, sorted(keys), metrics, skip_empty)
            if label:
                board.notes.append(
                    f"The jobs on {data} differ in their queries, labels, groups or convention, so "
                    f"they are shown in {len(alike)} separate tables and are not compared."
                )
            found.append(board)
    return found


def _labels(cohorts: Sequence[Cohort]) -> list[str]:
    """What tells apart several boards of one data set."""
    if len(cohorts) == 1:
        return [""]
    facts = [
        {
            key: f"{key}={names.spelled(value)}"
            for key, value in (
                cohort.jobs[0].summary.settings | {"convention": cohort.convention}
            ).items()
            if key.startswith(("data.", "test_data.")) or key == "convention"
        }
        for cohort in cohorts
    ]
    labels = [
        " ".join(fact for key, fact in own.items() if any(o.get(key) != fact for o in facts))
        for own in facts
    ]
    return [
        label if label and labels.count(label) == 1 else f"{label} labels {_mark(cohort)}".strip()
        for label, cohort in zip(labels, cohorts, strict=True)
    ]


def _mark(cohort: Cohort) -> str:
    job = cohort.jobs[0]
    return digest(job.summary.judgements, job.grouping)[:6]


def _board(
    name: str, cohort: Cohort, keys: list[str], asked: Sequence[str], skip_empty: bool
) -> Board:
    summaries = [job.summary for job in cohort.jobs]
    asked = list(dict.fromkeys(cut_at(name, summaries[0].depth) for name in asked))
    stored = [m for m in summaries[0].test if all(m in each.test for each in summaries)]
    unloaded = [name for name in stored if not (name in asked or _is_loaded(name))]
    stored = [name for name in stored if name not in unloaded]
    # Where a click log has true grades, its weighted metric only chooses.
    graded = [summary.clicks.get("graded_metric") for summary in summaries]
    first = next((m for m in graded if m in stored), cohort.metric)
    wanted = list(dict.fromkeys(name for summary in summaries for name in _wanted(summary)))
    shown = list(asked) or list(dict.fromkeys([first, *(m for m in wanted if m in stored)]))
    usual = [cut_at(name, summary.depth) for summary in summaries for name in SHOWN]
    lacking = [name for name in wanted if name not in (*stored, *unloaded, *usual)]
    coverages = [name for name in shown if not Metric.parse(name).per_query]
    shown = per_query(shown) or [first]
    held = per_query(dict.fromkeys([*shown, cohort.metric, *(() if asked else stored)]))
    measurer = Measurer(cohort, held, skip_empty)

    jobs = [ScoredJob(job, measurer.figures(job)) for job in track(cohort.jobs, "Reading jobs")]
    in_order = sorted(jobs, key=lambda one: one.repeat)
    by_configuration = grouped(in_order, lambda one: one.configuration)
    named = names.names(cohort.jobs, keys)
    rows = [
        Row(named[key], "configuration", [one.figures for one in repeats], repeats)
        for key, repeats in by_configuration.items()
    ]
    competitors = [one for one in jobs if cohort.competes(one.job)]
    rivals = rival_baselines(cohort, measurer.figures)
    selected = SelectedRow.among("selected", competitors, cohort.metric, rivals)
    queries = measurer.queries(cohort.jobs[0]).filter(part="test").sort("query", "fold")
    kept = ~queries["query"].is_in(measurer.skipped).to_numpy()
    # The blend is the one that is deployed, so skipping queries must not change its weights.
    whole = [ScoredJob(job, measurer.all_figures(job)) for job in cohort.competitors]
    rivals = rival_baselines(cohort, measurer.all_figures)
    blended = blend(whole, cohort.metric, cohort.convention, rivals)
    repeats = [each.tested_on(kept) for each in blended.repeats]
    others = baselines(measurer, rows)
    return Board(
        name=name,
        cohort=cohort,
        metrics=shown,
        blend=BlendRow("blend", "blend", repeats, competitors, flattered=True, blend=blended),
        selected=selected,
        rows=[*best_first(rows, shown[0]), *best_first(others, shown[0])],
        queries=queries.filter(kept).select(
            "query", "person", "group", pl.selectors.starts_with("context/")
        ),
        keys=keys,
        notes=[*_click_notes(summaries[0]), *_versions(cohort, named), *_caveats(selected, named)]
        + [f"To show {m}, give --metrics {m} --config-dir DIR." for m in unloaded if not asked]
        + [f"Not all jobs measured {m}. Give --metrics {m}." for m in lacking if not asked],
        coverages=coverages,
    )


def _wanted(summary: Summary) -> list[str]:
    """The metrics that a job asked for. Of the default ones, only some are shown."""
    listed = summary.settings.get("metrics", ())
    if set(STORED_BY_DEFAULT) <= set(listed):
        wanted = [*SHOWN, *(name for name in listed if name not in STORED_BY_DEFAULT)]
        return [cut_at(name, summary.depth) for name in wanted]
    return list(summary.test)


def _is_loaded(name: str) -> bool:
    """Whether a metric's code is at hand. A name that only a job folder gives is never imported."""
    metric = Metric.parse(name)
    return not metric.is_own or metric.name.rpartition(".")[0] in sys.modules


def _caveats(selected: SelectedRow, named: dict[str, str]) -> list[str]:
    """Notes on what keeps the rows from being chosen among, or tested, as usual."""
    selection, notes = selected.selection, []
    if not selection.even:
        notes.append(
            "Not every configuration ran with every seed and split. In each, `blend` and "
            "`selected` choose among those that did, and rows with different seeds had different "
            "folds."
        )
    inflated = "stopped or tuned on the validation fold in release 0.1.0, which inflates"
    if selection.left_out:
        rows = listing((named[key] for key in selection.left_out), 6)
        notes.append(
            f"Left out of `blend` and `selected` until they are run again: {rows}. "
            f"They {inflated} their validation figures."
        )
    elif not selection.fair and selected.configurations > 1:
        notes.append(
            f"Every job {inflated} the figures that `blend` and `selected` choose by. "
            "Run them again for a fair choice."
        )
    if len(selection.choices) == 1:
        notes.append(
            "One fold and one seed test only these fitted models. To compare methods, run "
            "seed=0,1,2."
        )
    return notes


def _click_notes(summary: Summary) -> list[str]:
    """What the figures of a click log mean."""
    if not (clicks := summary.clicks):
        return []
    notes = [
        "The test uses true grades, and validation clicks that are corrected for position bias."
        if clicks["graded_metric"]
        else "IPS-DCG corrects the clicks for position bias. The other metrics do not."
    ]
    if "features" in clicks["fold_sources"]:
        notes.append(
            "The training clicks cannot identify the position bias. Its estimate is cautious, so "
            "the figures may still favour the logged order."
        )
    return notes


def _versions(cohort: Cohort, named: dict[str, str]) -> list[str]:
    """Notes on the rows of an earlier release, and on changes of the code between the others."""
    summaries, notes = [job.summary for job in cohort.jobs], []
    if earlier := sorted({named[s.configuration] for s in summaries if s.format < cohort.format}):
        notes.append(
            f"Left out of `blend` and `selected` until they are run again: {listing(earlier, 6)}. "
            "An earlier release made them, with other rules for features and folds."
        )
    latest = (each for each in summaries if each.sources and each.format == cohort.format)
    by_code = grouped(latest, lambda summary: summary.sources["code"]).values()
    if len(by_code) > 1:
        rows = sorted(sorted({named[one.configuration] for one in alike}) for alike in by_code)
        notes.append(
            f"The rows ran on {len(rows)} versions of neurank or its libraries: "
            f"{'; '.join(listing(names, 6) for names in rows)}."
        )
    return notes


def best_first(rows: Sequence[R], metric: str) -> list[R]:
    """The order in which rows are shown."""
    return sorted(rows, key=lambda row: (-row.test[metric], row.name))
