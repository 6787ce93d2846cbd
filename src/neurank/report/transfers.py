"""What training on another data set costs: a row beside the same row trained on the test data."""

from collections.abc import Sequence

from neurank.report import names
from neurank.report.boards import Board
from neurank.report.rows import Pair, Row


def transfer_pairs(board: Board, boards: Sequence[Board]) -> list[Pair]:
    """The competitors of a board with `test_data`, each with its twin among the other boards."""
    if not board.summary.test_data:
        return []
    homes = (b for b in boards if not b.summary.test_data and _test(b) == _test(board))
    twins = {_method(row): row for home in homes for row in home.competitors}
    rows = (row for row in board.competitors if _method(row) in twins)
    return [board.pair(row, twins[_method(row)]) for row in rows]


def _test(board: Board) -> tuple[object, ...]:
    """What two boards must share for their queries' figures to be paired."""
    summary, grouping = board.summary, board.cohort.jobs[0].grouping
    return summary.judgements, summary.label_scale, grouping, board.convention, board.metric


def _method(row: Row) -> tuple[object, ...]:
    """All that makes a row but its training data: the data as it was tested, and the settings."""
    summary = row.summary
    tested = "test_data" if summary.test_data else "data"
    chosen = set()
    for key, value in names.choices(summary).items():
        group, _, setting = key.partition(".")
        if group == tested:
            chosen.add((f"data.{setting}", value))
        elif group != "data":
            chosen.add((key, value))
    contents = frozenset(one.job.summary.sources.get(tested) for one in row.jobs)
    return contents, frozenset(chosen)
