"""What a set of jobs shows: rows, their tests against a baseline, and comparisons by a setting."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Self

from neurank.errors import NeurankError, listing, unknown
from neurank.evaluation.metrics import Convention, Metric
from neurank.report import names
from neurank.report.boards import Board, best_first, boards
from neurank.report.measured import measure
from neurank.report.outside import with_runs
from neurank.report.rows import Contrast, Pair, Row, SelectedRow, contrasts
from neurank.study.selection import grouped
from neurank.study.store import StoredJob
from neurank.study.summary import Summary

NOT_SET = "(not set)"


@dataclass(frozen=True, eq=False)
class Comparison:
    """A selected row for each value of a setting, and a test of each pair of them."""

    key: str
    rows: list[SelectedRow]
    contrasts: list[Contrast]


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """The boards of a report, with every test. Holm's correction spans the boards."""

    boards: list[Board]
    test: str
    baselines: dict[Board, Row]
    against_baseline: dict[Row, Contrast]
    comparisons: dict[Board, Comparison]
    verdicts: dict[Board, Contrast]
    """The selected neural ranker against the selected trees, where both ran."""
    superseded: dict[Path, Path]
    damaged: dict[Path, str]

    @classmethod
    def of(
        cls,
        jobs: Sequence[StoredJob],
        *,
        baseline: str | None = None,
        by: str | None = None,
        metrics: Sequence[str] = (),
        convention: str | None = None,
        test: str = "t",
        runs: Sequence[str | Path] = (),
        damaged: Mapping[Path, str] | None = None,
    ) -> Self:
        """Compare `jobs`. `neurank.report.comparison.compare` explains the arguments."""
        metrics = list(dict.fromkeys(str(Metric.parse(metric)) for metric in metrics))
        if convention is not None:
            Convention.named(convention)
        measured, superseded = measure(jobs, metrics, convention)
        unreadable = dict(damaged or {})
        if not measured:
            reasons = "".join(f"\n  {path.name}: {why}" for path, why in unreadable.items())
            raise NeurankError(f"There is no job that can be read. Run the jobs again.{reasons}")
        found = with_runs(boards(measured, metrics), runs, jobs)
        baselines = _baselines(found, baseline)
        pairs = [
            board.pair(row, other)
            for board, other in baselines.items()
            for row in (board.selected, *board.rows)
            if row is not other
        ]
        return cls(
            boards=found,
            test=test,
            baselines=baselines,
            against_baseline={pair.row: each for pair, each in contrasts(pairs, test).items()},
            comparisons=_comparisons(found, by, test) if by else {},
            verdicts=_verdicts(found, test),
            superseded=superseded,
            damaged=unreadable,
        )


def value_of(summary: Summary, key: str) -> str:
    """A job's value of a setting, or its `family`."""
    settings = summary.settings | {"family": summary.family}
    return names.spelled(settings.get(key, NOT_SET))


def selected_within(board: Board, key: str) -> list[SelectedRow]:
    """For each value of `key`, the row that selects among the jobs with that value."""
    groups = grouped(board.selected.candidates, lambda one: value_of(one.job.summary, key))
    return [
        SelectedRow.among(value, members, board.selected_by) for value, members in groups.items()
    ]


def _baselines(found: Sequence[Board], name: str | None) -> dict[Board, Row]:
    """The named row of each board. Without one, the strongest row without personalisation."""
    named = {board: _row(board, name) for board in found} if name is not None else {}
    if name is not None and not any(named.values()):
        raise unknown("row", name, dict.fromkeys(row.name for b in found for row in b.rows))
    chosen = {}
    for board in found:
        strongest = next((row for row in board.rows if row.kind == "baseline"), None)
        if row := named.get(board) or strongest:
            chosen[board] = row
        if name is not None and not named[board]:
            board.notes.append(f"There is no row '{name}' on {board.name} to be its baseline.")
    return chosen


def _row(board: Board, name: str) -> Row | None:
    """The row with this name, or the only one that has this job folder, file or settings."""
    rows = [board.selected, *board.rows]
    matches = [row for row in rows if row.name == name] or [
        row
        for row in rows
        if (row.kind == "run" and Path(name).name in (row.name, Path(row.name).stem))
        or (row.kind == "configuration" and names.answers_to(row.summary, name))
        or (
            row.kind == "configuration"
            and any(one.job.path.name == Path(name).name for one in row.candidates)
        )
    ]
    if len(matches) > 1:
        listed = listing((f"'{row.name}'" for row in matches), 8)
        raise NeurankError(
            f"The baseline '{name}' fits {len(matches)} rows. Name one of them: {listed}."
        )
    return matches[0] if matches else None


def _comparisons(found: Sequence[Board], key: str, test: str) -> dict[Board, Comparison]:
    summaries = [row.summary for board in found for row in board.configurations]
    if any(key in summary.seeds for summary in summaries):
        raise NeurankError(f"Jobs that differ in {key} are repeats, which are averaged.")
    known = {"family"}.union(*(each.settings for each in summaries))
    if key not in known:
        raise unknown("setting", key, sorted(known))
    rows = {board: best_first(selected_within(board, key), board.metric) for board in found}
    pairs = {board: [board.pair(*two) for two in combinations(rows[board], 2)] for board in found}
    if not any(pairs.values()):
        raise NeurankError(
            f"The jobs on the same queries all have one value of {key}, so there is nothing to "
            f"compare. Sweep it with: neurank run -m {'ranker' if key == 'family' else key}=A,B"
        )
    tested = contrasts([pair for each in pairs.values() for pair in each], test)
    return {
        board: Comparison(key, rows[board], [tested[pair] for pair in pairs[board]])
        for board in found
        if pairs[board]
    }


def _verdicts(found: Sequence[Board], test: str) -> dict[Board, Contrast]:
    pairs: dict[Board, Pair] = {}
    for board in found:
        families = {row.name: row for row in selected_within(board, "family")}
        if {"neural", "trees"} <= families.keys():
            pairs[board] = board.pair(families["neural"], families["trees"])
    tested = contrasts(list(pairs.values()), test)
    return {board: tested[pair] for board, pair in pairs.items()}
