"""Runs that other systems made, as rows of a report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from neurank.data.ranking_set import LabelScale
from neurank.errors import FileError
from neurank.evaluation.runs import evaluate
from neurank.io.trec_files import read_run
from neurank.report.boards import Board, best_first
from neurank.report.rows import Row
from neurank.study.selection import Figures


def with_runs(boards: Sequence[Board], paths: Sequence[str | Path]) -> list[Board]:
    """Add each TREC run to the boards whose judged documents it ranks. None is ever selected."""
    joined = list(boards)
    judgements = [board.selected.candidates[0].job.judgements() for board in boards if paths]
    for path in map(Path, paths):
        run = read_run(path)
        fitting = [
            index
            for index, judged in enumerate(judgements)
            if len(run.join(judged, on=["query", "document"], how="semi"))
        ]
        if not fitting:
            raise FileError(
                path,
                "The run ranks no document that is judged for the jobs' test queries. "
                "Check that it uses the same query and document ids as their qrels.txt.",
            )
        for index in fitting:
            joined[index] = _with_run(joined[index], path, run, judgements[index])
    return joined


def _with_run(board: Board, path: Path, run: pl.DataFrame, judgements: pl.DataFrame) -> Board:
    if any(row.name == path.name for row in (board.selected, *board.rows)):
        raise FileError(path, f"Another row is called '{path.name}'. Rename the file.")
    metrics, scale = list(board.selected.test), LabelScale(**board.summary["scale"])
    values = evaluate(judgements, run, metrics, board.convention, scale)
    aligned = board.queries.select("query").join(values, "query", "left", maintain_order="left")
    folds = board.selected.repeats[0].test_folds
    figures = Figures(
        {metric: aligned[metric].to_numpy() for metric in metrics}, {}, folds, folds[:0]
    )
    notes = list(board.notes)
    if missing := len(set(board.queries["query"]) - set(run["query"].unique())):
        notes.append(
            f"{path.name} lacks {missing:,} of the {len(aligned):,} queries; they count 0."
        )
    systems = [row for row in board.rows if row.kind != "baseline"]
    rows = best_first([*systems, Row(path.name, "run", [figures])], board.metric)
    return replace(board, rows=[*rows, *board.rows[len(systems) :]], notes=notes)
