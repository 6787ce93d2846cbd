"""The rankings behind a row's figures: their coverage, and two rows' side by side."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from neurank.data.formats.trec_files import read_run
from neurank.data.missing_queries import NO_CANDIDATE
from neurank.errors import NeurankError
from neurank.evaluation.runs import ranked
from neurank.evaluation.significance import ROUNDING
from neurank.report.boards import Board
from neurank.report.lineup import Lineup
from neurank.report.rows import BaselineRow, BlendRow, Row, RunRow, SelectedRow
from neurank.results.query_metrics import check_depth, check_named_ranks, coverages, run_of
from neurank.results.selection import competing, grouped
from neurank.results.store import StoredJob

PAIR = ["query", "document"]


def run_behind(row: Row, repeat: int) -> pl.DataFrame:
    """`query`, `document` and `score` of the test candidates in one of a row's repeats.

    A baseline of a whole catalogue also has their `rank`, as it stores only some of them.
    """
    if isinstance(row, RunRow):
        return read_run(row.path).select(*PAIR, "score")
    if isinstance(row, BlendRow):
        return row.blend.runs[repeat]
    if isinstance(row, SelectedRow):
        folds = (job.rows().filter(part="test", fold=fold) for fold, job in _winners(row)[repeat])
        return pl.concat(map(run_of, folds))
    if isinstance(row, BaselineRow):
        rows = row.sources[repeat].rows().filter(part="test")
        run = run_of(rows, row.column)
        has_ranks = row.column in rows and rows[row.column].dtype.is_integer()
        return run.with_columns(rank=-pl.col("score").cast(pl.Int64)) if has_ranks else run
    return row.jobs[repeat].job.run()


def _winners(row: SelectedRow) -> list[list[tuple[int, StoredJob]]]:
    """For each repeat, each fold with the job that won it."""
    rivals = grouped([*competing(row.jobs), *row.baselines], lambda one: one.repeat)
    choices, winners = iter(row.selection.choices), []
    for repeat, figures in zip(sorted(rivals), row.repeats, strict=True):
        jobs = grouped(rivals[repeat], lambda one: one.configuration)
        won = [next(choices) for _ in np.unique(figures.test_folds)]
        winners.append([(fold, jobs[digest][0].job) for _, fold, digest in won])
    return winners


def coverage_by_repeat(board: Board, row: Row) -> dict[str, list[float]]:
    """Each of a board's coverages in each of a row's repeats, over the board's queries."""
    if not board.coverages:
        return {}
    for summary in (job.summary for job in board.cohort.jobs if job.summary.depth):
        check_depth(board.coverages, summary.depth)
        check_named_ranks(board.coverages, summary.test)
    size = board.cohort.competitors[0].summary.catalogue_size
    runs = (run_behind(row, repeat) for repeat in range(len(row.repeats)))
    tested = (run.join(board.queries, "query", "semi", maintain_order="left") for run in runs)
    found = [coverages(run, board.coverages, board.convention, size) for run in tested]
    return {name: [each[name] for each in found] for name in board.coverages}


def largest_losses(lineup: Lineup, row: Row, other: Row, count: int) -> list[str]:
    """The queries on which `row` falls furthest below `other`, over all seeds."""
    gaps = row.queries[lineup.metric] - other.queries[lineup.metric]
    return lowest(lineup, gaps, gaps <= -ROUNDING, count)


def lowest(lineup: Lineup, values: np.ndarray, among: np.ndarray, count: int) -> list[str]:
    """The queries with the lowest `values`, among those that a mask marks."""
    places = np.flatnonzero(among)[np.argsort(values[among], kind="stable")]
    return lineup.queries["query"].gather(places[:count]).to_list()


def rankings(
    lineup: Lineup, rows: Sequence[Row], queries: Sequence[str], depth: int
) -> pl.DataFrame:
    """Each row's top documents for each query, and then the other relevant ones.

    `figure` is the mean over seeds. The list is that of the seed whose own `list_figure` is nearest
    to it. A relevant document that a row does not rank has no `rank`.
    """
    if lineup.judgements is None:
        raise NeurankError("TREC 2014's judgements hold for one run each, so no lists are shown.")
    asked = pl.DataFrame({"query": queries}, {"query": pl.String})
    about = asked.join(lineup.queries.with_row_index("place"), "query", maintain_order="left")
    judged = lineup.judgements.join(asked, "query", "semi")
    is_relevant = (pl.col("label") >= lineup.relevant_from).fill_null(False)
    parts = []
    for row in rows:
        shown = _typical_repeats(row, lineup.metric, about)
        listed = _ranks(row, shown, lineup.convention).join(judged, PAIR, "full", coalesce=True)
        listed = listed.filter((pl.col("rank") <= depth) | is_relevant)
        parts.append(shown.join(listed, "query", "left").with_columns(row=pl.lit(row.name)))
    found = pl.concat(parts).with_columns(relevant=is_relevant)
    keys = [name for name in PAIR if name in lineup.titles]
    found = found.join(lineup.titles, keys, "left")
    in_order = pl.col("query").cast(pl.Enum(queries)), pl.col("row").cast(pl.Enum(_names(rows)))
    return found.sort(
        *in_order, "rank", -pl.col("label"), "document", nulls_last=True, maintain_order=True
    ).select(
        *("query", "text", "row", "figure", "list_figure"),
        *("rank", "document", "title", "label", "relevant"),
    )


def _names(rows: Sequence[Row]) -> list[str]:
    return [row.name for row in rows]


def _typical_repeats(row: Row, metric: str, about: pl.DataFrame) -> pl.DataFrame:
    figures = np.array([each.test[metric][about["place"].to_numpy()] for each in row.repeats])
    typical = np.abs(figures - figures.mean(0)).round(10).argmin(0)
    return about.select("query", "text").with_columns(
        repeat=typical, figure=figures.mean(0), list_figure=figures[typical, np.arange(len(about))]
    )


def _ranks(row: Row, shown: pl.DataFrame, convention: str) -> pl.DataFrame:
    """`query`, `document` and `rank` of each query's list in its `repeat`."""
    runs = [
        run_behind(row, repeat).join(own, "query", "semi", maintain_order="left")
        for (repeat,), own in shown.partition_by("repeat", as_dict=True).items()
    ]
    run = pl.concat(runs or [run_behind(row, 0).clear()]).filter(pl.col("document") != NO_CANDIDATE)
    if "rank" in run:
        return run.select(*PAIR, "rank")
    return ranked(run, convention).select(*PAIR, rank=pl.int_range(1, pl.len() + 1).over("query"))
