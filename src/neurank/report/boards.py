"""Sort jobs into boards: one for each data set, labelling and metric convention."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from neurank.errors import listing
from neurank.evaluation.kernels import Ints
from neurank.evaluation.metrics import DEFAULT_METRIC
from neurank.evaluation.runs import with_relevant
from neurank.evaluation.significance import confidence_interval
from neurank.report import names
from neurank.report.baselines import baselines
from neurank.report.measured import Measured
from neurank.report.rows import BlendRow, Pair, Row, SelectedRow
from neurank.study.blend import blend
from neurank.study.selection import Candidate, Figures, grouped
from neurank.study.summary import Summary

SHOWN = (DEFAULT_METRIC, "p@5", "mrr")

R = TypeVar("R", bound=Row)


@dataclass(frozen=True, eq=False)
class Board:
    """Rows that were measured on the same queries and labels in the same way."""

    name: str
    convention: str
    metrics: list[str]
    """The metrics to show. The first orders the rows and is the one that is tested."""
    selected_by: str
    blend: BlendRow
    selected: SelectedRow
    rows: list[Row] = field(repr=False)
    queries: pl.DataFrame = field(repr=False)
    """The test queries in the rows' order, with their person and context."""
    keys: list[str]
    """The settings that names are made of."""
    notes: list[str] = field(repr=False)

    @property
    def metric(self) -> str:
        return self.metrics[0]

    @property
    def leading(self) -> list[Row]:
        """The rows that are made from the configurations, the recommended one first."""
        return [self.blend, self.selected]

    @property
    def deploy(self) -> Path | None:
        """The folder from which `neurank score` makes the blend, if one holds all the jobs."""
        jobs = [one.job for one in self.blend.candidates]
        folders = {job.path.parent if len(jobs) > 1 else job.path for job in jobs}
        return folders.pop() if len(folders) == 1 and all(j.summary.files for j in jobs) else None

    @property
    def summary(self) -> Summary:
        """One job's `metrics.json`, for what all of them share."""
        return self.selected.candidates[0].job.summary

    @property
    def title(self) -> str:
        return f"{self.name} (simulated)" if self.summary.simulated else self.name

    @cached_property
    def people(self) -> Ints:
        """For each test query, the number of its person."""
        return self.queries["person"].rank("dense").to_numpy().astype(np.int64)

    @property
    def unit(self) -> str:
        """What intervals and tests count: people, or queries if each is its own person."""
        return "people" if self.people.max() < len(self.queries) else "queries"

    @property
    def configurations(self) -> list[Row]:
        return [row for row in self.rows if row.kind == "configuration"]

    @cached_property
    def names(self) -> dict[str, str]:
        """Each configuration's name, by its digest."""
        return {row.summary.configuration: row.name for row in self.configurations}

    @property
    def shared(self) -> list[str]:
        """The choices that every job made, as `key=value`."""
        return names.shared([self.summary], self.keys)

    def pair(self, row: Row, other: Row, metric: str | None = None) -> Pair:
        return Pair(row, other, metric or self.metric, self.people)

    def interval(self, row: Row) -> tuple[float, float] | None:
        """The 95% confidence interval of a row's test mean, over people, folds and seeds."""
        training = row.training(self.metric, self.people)
        ends = confidence_interval(row.queries[self.metric], self.people, training=training)
        return ends and (max(ends[0], 0.0), min(ends[1], 1.0))


def boards(
    jobs: Sequence[Measured], metrics: Sequence[str], skip_empty: bool = False
) -> list[Board]:
    """A board for each group of jobs that can be compared."""

    def basis(each: Measured) -> tuple[str, str, str, str]:
        summary = each.job.summary
        return summary.data, summary.judgements, str(summary.label_scale), each.convention

    groups = [members for _, members in sorted(grouped(jobs, basis).items())]
    keys = {key for group in groups for key in names.varying(m.job.summary for m in group)}
    found = []
    for data, alike in grouped(groups, lambda group: group[0].job.summary.data).items():
        for group, label in zip(alike, _labels(alike), strict=True):
            name = f"{data} [{label}]" if label else data
            board = _board(name, group, sorted(keys), metrics, skip_empty)
            if label:
                board.notes.append(
                    f"The jobs on {data} differ in their queries, labels or metric convention, so "
                    f"they are shown in {len(alike)} separate tables and are not compared."
                )
            found.append(board)
    return found


def _labels(groups: Sequence[Sequence[Measured]]) -> list[str]:
    """What tells apart several boards of one data set."""
    if len(groups) == 1:
        return [""]
    facts = [
        {
            key: f"{key}={names.spelled(value)}"
            for key, value in (
                first.job.summary.settings | {"convention": first.convention}
            ).items()
            if key.startswith("data.") or key == "convention"
        }
        for first, *_ in groups
    ]
    labels = [
        " ".join(fact for key, fact in own.items() if any(o.get(key) != fact for o in facts))
        for own in facts
    ]
    return [
        label
        if label and labels.count(label) == 1
        else f"{label} labels {group[0].job.summary.judgements[:6]}".strip()
        for label, group in zip(labels, groups, strict=True)
    ]


def _board(
    name: str, jobs: Sequence[Measured], keys: list[str], asked: Sequence[str], skip_empty: bool
) -> Board:
    summaries = [each.job.summary for each in jobs]
    own = {summary.metric for summary in summaries}
    selected_by = own.pop() if len(own) == 1 else DEFAULT_METRIC
    stored = [m for m in summaries[0].test if all(m in each.test for each in summaries)]
    shown = list(asked) or list(dict.fromkeys([selected_by, *(m for m in SHOWN if m in stored)]))
    held = list(dict.fromkeys([*shown, selected_by, *(() if asked else stored)]))

    convention, empty = jobs[0].convention, _empty(jobs) if skip_empty else []

    def figures(queries: pl.DataFrame, prefix: str = "") -> Figures:
        kept = queries.filter(~pl.col("query").is_in(empty)) if empty else queries
        return Figures.of(kept, held, prefix)

    candidates = [Candidate(each.job, figures(each.queries)) for each in jobs]
    in_order = sorted(candidates, key=lambda one: one.repeat)
    named = names.names([each.job for each in jobs], keys)
    rows = [
        Row(named[digest], "configuration", [one.figures for one in repeats], repeats)
        for digest, repeats in grouped(in_order, lambda one: one.configuration).items()
    ]
    selected = SelectedRow.among("selected", candidates, selected_by)
    queries = jobs[0].queries.filter(part="test").sort("query", "fold")
    kept = ~queries["query"].is_in(empty).to_numpy()
    # The blend is the one that is deployed, so skipping queries must not change its weights.
    whole = [Candidate(m.job, Figures.of(m.queries, held)) for m in jobs] if empty else candidates
    blended = blend(whole, selected_by, convention)
    repeats = [
        replace(
            each,
            test={metric: values[kept] for metric, values in each.test.items()},
            test_folds=each.test_folds[kept],
            validation={},
        )
        for each in blended.repeats
    ]
    others = baselines(jobs, rows, selected_by, figures)
    return Board(
        name=name,
        convention=convention,
        metrics=shown,
        selected_by=selected_by,
        blend=BlendRow("blend", "blend", repeats, candidates, blend=blended),
        selected=selected,
        rows=[*best_first(rows, shown[0]), *best_first(others, shown[0])],
        queries=queries.filter(kept).select(
            "query", "person", pl.selectors.starts_with("context/")
        ),
        keys=keys,
        notes=[*_outdated(summaries, named), *_caveats(selected, named)],
    )


def _empty(jobs: Sequence[Measured]) -> list[str]:
    """The validation and test queries that have nothing relevant."""
    empty: set[str] = set()
    for first, *_ in grouped(jobs, lambda each: each.job.summary.split).values():
        rows, scale = first.job.rows(), first.job.summary.label_scale
        with_relevant(rows.filter(part="test"), scale, first.convention)  # Raises if none is left.
        empty |= set(rows["query"]) - set(with_relevant(rows, scale, first.convention))
    return sorted(empty)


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
        rows = listing((named[digest] for digest in selection.left_out), 6)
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
            "One fold and one seed cannot show how training varies, so the tests are about these "
            "fitted models only. To compare methods, run seed=0,1,2 or split.folds=5."
        )
    return notes


def _outdated(summaries: Sequence[Summary], named: dict[str, str]) -> list[str]:
    """Notes on the rows that ran before the input files or neurank changed."""

    def reading(summary: Summary) -> str:
        return str({k: v for k, v in summary.settings.items() if k.startswith("data.")})

    notes, summaries = [], [summary for summary in summaries if summary.sources]
    for source, what, groups in (
        ("data", "other input files", grouped(summaries, reading).values()),
        ("code", "another version of neurank or its libraries", [summaries]),
    ):
        rows = {
            named[summary.configuration]
            for group in filter(None, groups)
            for newest in [max(group, key=lambda each: each.finished)]
            for summary in group
            if summary.sources[source] != newest.sources[source]
        }
        if rows:
            notes.append(f"Ran on {what} than the newest job: {', '.join(sorted(rows))}.")
    return notes


def best_first(rows: Sequence[R], metric: str) -> list[R]:
    """The order in which rows are shown."""
    return sorted(rows, key=lambda row: (-row.test[metric], row.name))
