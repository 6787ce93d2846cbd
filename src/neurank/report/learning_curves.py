"""A configuration's figure as a function of its share of the training data."""

from statistics import fmean

from neurank.report import names
from neurank.report.boards import Board
from neurank.report.rows import Row
from neurank.results.selection import grouped
from neurank.results.summary import NOT_A_DIFFERENCE, TRAIN_SHARE

Curve = dict[float, Row]
"""A row for each share, from the smallest up."""


def learning_curves(board: Board) -> dict[str, Curve]:
    """The configurations that ran with several values of `split.train_share`, by name."""
    in_order = sorted(board.configurations, key=lambda row: -row.summary.train_share)
    alike = grouped(in_order, _other_settings).values()
    curves = [rows for rows in alike if len({row.summary.train_share for row in rows}) > 1]
    fullest = [rows[0].jobs[0].job for rows in curves]
    named = names.names(fullest, [key for key in board.keys if key != TRAIN_SHARE])
    return {
        named[rows[0].summary.configuration]: {row.summary.train_share: row for row in rows[::-1]}
        for rows in curves
    }


def training_queries(row: Row) -> float:
    """The mean number of queries that a fold trained on."""
    return fmean(fold["training_queries"] for one in row.jobs for fold in one.job.summary.folds)


def _other_settings(row: Row) -> str:
    summary = row.summary
    same = (TRAIN_SHARE, *NOT_A_DIFFERENCE, *summary.seeds)
    others = sorted((key, repr(v)) for key, v in summary.settings.items() if key not in same)
    return str((summary.format, others))
