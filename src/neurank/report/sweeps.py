"""A metric as a function of a swept numeric setting, such as the number of reviews kept."""

from collections.abc import Sequence
from typing import NamedTuple

from neurank.errors import NeurankError
from neurank.report import names
from neurank.report.boards import Board
from neurank.report.contests import NOT_SET, value_of
from neurank.report.rows import Row, SelectedRow
from neurank.results.selection import ScoredJob, grouped
from neurank.results.summary import Summary

MOST_LINES = 8
LEAST_POINTS = 3


class CurvePoint(NamedTuple):
    """A line's row at one value of the setting. `x` is None where the setting is no number."""

    line: str
    x: float | None
    row: Row


def numeric_settings(board: Board) -> list[str]:
    """The settings that the board's jobs swept over enough numbers to draw a curve."""
    return [
        key
        for key in board.keys
        if key != "ranker.column"  # Its numbers are names.
        and len({_number(row.summary, key) for row in board.competitors} - {None}) >= LEAST_POINTS
    ]


def curve(board: Board, setting: str, lines: Sequence[str] | None = None) -> list[CurvePoint]:
    """A point for each value of `setting` on a line for each value of the settings in `lines`.

    Where a point has several configurations, it selects among them in each seed and fold. By
    default every other setting that varies makes lines, as long as the lines stay few.
    """
    jobs = [one for one in board.selected.jobs if setting in one.job.summary.settings]
    if all(_number(one.job.summary, setting) is None for one in jobs):
        raise NeurankError(f"No job on {board.name} has a number for the setting '{setting}'.")
    if lines is None:
        lines = []
        for key in names.varying(one.job.summary for one in jobs):
            if key != setting and len({_line(one, [*lines, key]) for one in jobs}) <= MOST_LINES:
                lines.append(key)
    points = grouped(jobs, lambda one: (_line(one, lines), _number(one.job.summary, setting)))
    return [
        CurvePoint(line, x, SelectedRow.among(line, points[line, x], board.selected_by))
        for line, x in sorted(points, key=lambda at: (at[0], at[1] is None, at[1]))
    ]


def _number(summary: Summary, key: str) -> float | None:
    value = summary.settings.get(key)
    return value if type(value) in (int, float) else None


def _line(one: ScoredJob, keys: Sequence[str]) -> str:
    values = {short: value_of(one.job.summary, key) for key, short in names.shortened(keys).items()}
    return " ".join(
        value if key in ("features", "ranker", "family") else f"{key}={value}"
        for key, value in values.items()
        if value != NOT_SET
    )
