"""Runs that other systems made, as rows of a report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from neurank.data.formats.trec_files import TRAINED_TAG, read_run
from neurank.errors import FileError
from neurank.evaluation.runs import CLICK_WEIGHT, labelled, measure
from neurank.report.boards import Board, best_first
from neurank.report.rows import RunRow
from neurank.results.job_files import owning_job
from neurank.results.store import StoredJob


def with_runs(
    boards: Sequence[Board], paths: Sequence[str | Path], jobs: Sequence[StoredJob]
) -> list[Board]:
    """Add each TREC run to the boards whose judged documents it ranks. None is ever selected."""
    joined = list(boards)
    judgements = [board.selected.jobs[0].job.judgements() for board in boards if paths]
    for path in map(Path, paths):
        run = read_run(path, tags=True)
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
            tested = run.join(judgements[index], on="query", how="semi")
            alike = [j for j in jobs if j.summary.judgements == boards[index].summary.judgements]
            _refuse_training_scores(path, tested, alike)
            joined[index] = _with_run(joined[index], path, run.drop("tag"), judgements[index])
    return joined


def _refuse_training_scores(path: Path, run: pl.DataFrame, jobs: Sequence[StoredJob]) -> None:
    if count := run.filter(tag=TRAINED_TAG)["query"].n_unique():
        raise FileError(
            path,
            f"Its model was trained on {count:,} of the test queries, so its figure would be too "
            "high. Give --run that job's run.txt, which has out-of-fold scores.",
        )
    # Release 0.1.0, which wrote format 1, gave such runs the same tag as any other.
    suspect = run.filter(tag="neurank")
    if len(suspect) and any(job.summary.format == 1 for job in jobs):
        own = owning_job(path.resolve()) and StoredJob.open(path.resolve().parent, ("run.txt",))
        keys = ["query", "document", "score"]
        if not own and all(len(suspect.join(job.run(), on=keys, how="anti")) for job in jobs):
            raise FileError(
                path,
                "This may be what `neurank score` of release 0.1.0 gave for a job's own training "
                "queries. Give --run a job's run.txt in its folder. If the model never saw these "
                "queries, change the run's tag (its last column) from neurank to another word.",
            )


def _with_run(board: Board, path: Path, run: pl.DataFrame, judgements: pl.DataFrame) -> Board:
    if any(row.name == path.name for row in (*board.leading, *board.rows)):
        raise FileError(path, f"Another row is called '{path.name}'. Rename the file.")
    metrics, scale = list(board.selected.test), board.summary.label_scale
    rows = labelled(judgements, run)
    if board.summary.clicks:
        tested = board.selected.jobs[0].job.rows().filter(part="test")
        pair = ["query", "document"]
        rows = rows.join(tested.select(*pair, CLICK_WEIGHT), pair, "left", maintain_order="left")
    documents = board.selected.jobs[0].job.documents
    values = measure(judgements, rows, metrics, board.convention, scale, documents=documents)
    aligned = board.queries.select("query").join(values, "query", "left", maintain_order="left")
    notes = list(board.notes)
    if missing := len(set(board.queries["query"]) - set(run["query"].unique())):
        notes.append(
            f"{path.name} lacks {missing:,} of the {len(aligned):,} queries; they count 0."
        )
    systems = [row for row in board.rows if row.kind != "baseline"]
    best = best_first([*systems, RunRow.of(path.name, path, aligned)], board.metric)
    return replace(board, rows=[*best, *board.rows[len(systems) :]], notes=notes)
