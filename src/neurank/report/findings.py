"""What a set of jobs shows: rows, their tests against a baseline, and comparisons by a setting."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from neurank.errors import NeurankError, listing, unknown
from neurank.evaluation.metrics import Convention, metric_names
from neurank.report import names
from neurank.report.baselines import strongest
from neurank.report.boards import Board, boards
from neurank.report.contests import Comparison, by_value, contest
from neurank.report.learning_curves import learning_curves
from neurank.report.outside import with_runs
from neurank.report.rows import BaselineRow, Contrast, Pair, Row, contrasts
from neurank.report.transfers import transfer_pairs
from neurank.results.cohorts import cohorts
from neurank.results.store import StoredJob
from neurank.results.superseded import up_to_date


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """The boards of a report, with every test. Holm's correction spans the boards."""

    boards: list[Board]
    test: str
    baselines: dict[Board, Row]
    against_baseline: dict[Row, Contrast]
    comparisons: dict[Board, Comparison]
    verdicts: dict[Board, Contrast]
    """The selected neural ranker against the selected trees, where they make a fair contest."""
    ablations: dict[Board, list[Contrast]]
    """Each model that lacks a group of columns against the full model, the greatest loss first."""
    transfers: dict[Board, list[Contrast]]
    """Each row that was trained on other data against the same row trained on the test data."""
    skip_empty: bool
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
        skip_empty: bool = False,
        damaged: Mapping[Path, str] | None = None,
    ) -> Self:
        """Compare `jobs`. `neurank.report.comparison.compare` explains the arguments."""
        metrics = metric_names(metrics, convention)
        if convention is not None:
            Convention.named(convention)
        current, superseded = up_to_date(jobs)
        unreadable = dict(damaged or {})
        if not current:
            reasons = "".join(f"\n  {path.name}: {why}" for path, why in unreadable.items())
            raise NeurankError(f"There is no job that can be read. Run the jobs again.{reasons}")
        given = [*(job.path for job in jobs), *unreadable]
        found = boards(cohorts(current, convention), metrics, skip_empty)
        found = with_runs([replace(board, given=given) for board in found], runs, jobs)
        baselines = _baselines(found, baseline)
        return cls(
            boards=found,
            test=test,
            baselines=baselines,
            against_baseline=_against(baselines, test),
            comparisons=_comparisons(found, by, test) if by else {},
            verdicts=_verdicts(found, test),
            ablations=_tested({board: _ablated(board) for board in found}, test),
            transfers=_tested({board: transfer_pairs(board, found) for board in found}, test),
            skip_empty=skip_empty,
            superseded=superseded,
            damaged=unreadable,
        )

    def listed(self, board: Board) -> list[Row]:
        return listed_rows(board, self.baselines.get(board))

    @cached_property
    def marks(self) -> dict[tuple[Row, str], Contrast]:
        """Each row against the baseline on each shown metric. Every metric is a Holm family."""
        marks = {(row, each.pair.metric): each for row, each in self.against_baseline.items()}
        for metric in dict.fromkeys(m for board in self.boards for m in board.metrics[1:]):
            showing = {b: row for b, row in self.baselines.items() if metric in b.metrics}
            tested = _against(showing, self.test, metric)
            marks = {(row, metric): each for row, each in tested.items()} | marks
        return marks


def listed_rows(board: Board, baseline: Row | None = None) -> list[Row]:
    """The rows of a leaderboard. The others are shown on request.

    `blend` and `selected` need a choice. Ablations and the lower points of learning curves have
    tables of their own.
    """
    cohort = board.cohort
    apart = {row for row in board.configurations if row.summary.configuration in cohort.ablations}
    points = (row for curve in learning_curves(board).values() for row in curve.values())
    apart |= {row for row in points if row.summary.train_share < cohort.train_share}
    leading = board.leading if cohort.has_choice else []
    return [*leading, *(row for row in board.rows if row is baseline or row not in apart)]


def _against(
    baselines: Mapping[Board, Row], test: str, metric: str | None = None
) -> dict[Row, Contrast]:
    pairs = [
        board.pair(row, other, metric)
        for board, other in baselines.items()
        for row in (*board.rows, *board.leading)
        if row is not other
    ]
    listed = {row for board, other in baselines.items() for row in listed_rows(board, other)}
    tested = contrasts(pairs, test, {pair for pair in pairs if pair.row not in listed})
    return {pair.row: each for pair, each in tested.items()}


def _tested(pairs: Mapping[Board, Sequence[Pair]], test: str) -> dict[Board, list[Contrast]]:
    """The tests of the boards that have pairs, all as one family."""
    tested = contrasts([pair for each in pairs.values() for pair in each], test)
    return {board: [tested[pair] for pair in each] for board, each in pairs.items() if each}


def _baselines(found: Sequence[Board], name: str | None) -> dict[Board, Row]:
    """The named row of each board. Without one, its strongest baseline."""
    named = {board: row_named(board, name) for board in found} if name is not None else {}
    if name is not None and not any(named.values()):
        raise unknown("row", name, dict.fromkeys(row.name for b in found for row in b.rows))
    chosen = {}
    for board in found:
        if row := named.get(board) or _strongest(board):
            chosen[board] = row
        if name is not None and not named[board]:
            board.notes.append(f"There is no row '{name}' on {board.name} to be its baseline.")
    return chosen


def _strongest(board: Board, method: str | None = None) -> Row | None:
    """The strongest of a board's baselines, or of those by one method."""
    baselines = (row for row in board.rows if isinstance(row, BaselineRow))
    rows = [row for row in baselines if method in (None, row.method)]
    return strongest(rows, board.metric) if rows else None


def row_named(board: Board, name: str) -> Row | None:
    """The row with this name, or the only one that has this job folder, file or settings.

    A baseline's method, such as `hybrid`, stands for the strongest row by that method.
    """
    rows = [*board.leading, *board.rows]
    matches = [row for row in rows if row.name == name] or [
        row
        for row in rows
        if (row.kind == "run" and Path(name).name in (row.name, Path(row.name).stem))
        or (row.kind == "configuration" and names.answers_to(row.summary, name))
        or (
            row.kind == "configuration"
            and any(one.job.path.name == Path(name).name for one in row.jobs)
        )
    ]
    if len(matches) > 1:
        listed = listing((f"'{row.name}'" for row in matches), 8)
        raise NeurankError(
            f"The name '{name}' fits {len(matches)} rows. Name one of them: {listed}."
        )
    return matches[0] if matches else _strongest(board, name)


def _comparisons(found: Sequence[Board], key: str, test: str) -> dict[Board, Comparison]:
    summaries = [row.summary for board in found for row in board.configurations]
    if any(key in summary.seeds for summary in summaries):
        raise NeurankError(f"Jobs that differ in {key} are repeats, which are averaged.")
    known = {"family"}.union(*(each.settings for each in summaries))
    if key not in known:
        raise unknown("setting", key, sorted(known))
    values = {board: by_value(board, key) for board in found}
    contests = {board: contest(board, key, own) for board, own in values.items() if len(own) > 1}
    if not contests:
        raise NeurankError(
            f"The jobs on the same queries all have one value of {key}, so there is nothing to "
            f"compare. Sweep it with: neurank run -m {'ranker' if key == 'family' else key}=A,B"
        )
    tested = _tested({board: each.pairs for board, each in contests.items()}, test)
    return {b: replace(each, contrasts=tested.get(b, [])) for b, each in contests.items()}


def _verdicts(found: Sequence[Board], test: str) -> dict[Board, Contrast]:
    pairs: dict[Board, list[Pair]] = {}
    for board in found:
        families = by_value(board, "family")
        if {"neural", "trees"} <= families.keys():
            match = contest(board, "family", {name: families[name] for name in ("neural", "trees")})
            if match.pairs:  # Only `--compare family` is told why there is no verdict.
                board.notes.extend(match.notes)
            pairs[board] = [
                pair if pair.row.name == "neural" else board.pair(pair.other, pair.row)
                for pair in match.pairs
            ]
    return {board: verdict for board, (verdict,) in _tested(pairs, test).items()}


def _ablated(board: Board) -> list[Pair]:
    """Each model without a group and its full model, on the seeds and folds that both ran."""
    rows = {row.summary.configuration: row for row in board.configurations}
    found = board.cohort.ablations
    several = len({full for full, _ in found.values()}) > 1
    pairs = []
    for digest, (full, group) in found.items():
        name = f"{rows[full].name} without {group}" if several else f"without {group}"
        ablated, whole = rows[digest].beside(rows[full]), rows[full].beside(rows[digest])
        pairs.append(board.pair(replace(ablated, name=name), whole))
    return sorted(pairs, key=lambda pair: (pair.other.name, pair.differences.mean(), pair.row.name))
