"""The queries worth reading: the worst and the most changed, with their ranked lists."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from neurank.evaluation.runs import judgements_of, ranked
from neurank.report.boards import Board
from neurank.report.findings import Findings
from neurank.report.render.standings import top_row
from neurank.report.rows import BaselineRow, BlendRow, Row, SelectedRow

QUERIES, DEPTH = 4, 10
QUERY_TEXT = "context/query_text"


class RankedList(NamedTuple):
    """One row's figure on a query, and its top documents with their labels (None if unjudged)."""

    name: str
    figure: float | None
    documents: list[tuple[str, float | None]]


def examples(findings: Findings, board: Board) -> dict[str, dict[str, list[RankedList]]]:
    """For the top row, by heading and query: its list, the baseline's and the best one."""
    row, baseline = top_row(board), findings.baselines.get(board)
    rows = [row, baseline] if baseline and baseline is not row else [row]
    judgements = judgements_of(row.jobs[0].job.rows().filter(part="test"))
    relevant = judgements.filter(pl.col("label") >= board.summary.label_scale.relevant_from)
    queries, own = board.queries["query"], row.queries[board.metric]
    answerable = queries.is_in(relevant["query"].implode()).to_numpy()
    gaps = own - rows[-1].queries[board.metric]
    places = {
        f"Worst queries of {row.name}": _lowest(own, answerable),
        f"Largest losses against {rows[-1].name}": _lowest(gaps, gaps < 0),
        f"Largest gains against {rows[-1].name}": _lowest(-gaps, gaps > 0),
    }
    wanted = pl.col("query").is_in([queries[at] for group in places.values() for at in group])
    judgements = judgements.filter(wanted)
    runs = {each: run.filter(wanted) for each in rows if (run := _run(each)) is not None}

    def top(run: pl.DataFrame, query: str) -> list[tuple[str, float | None]]:
        first = ranked(run.filter(query=query), board.convention).head(DEPTH)
        labelled = first.join(judgements, ["query", "document"], "left", maintain_order="left")
        return labelled.select("document", "label").rows()

    def lists(at: int) -> Iterator[RankedList]:
        for each in rows:
            documents = top(runs[each], queries[at]) if each in runs else []
            yield RankedList(each.name, each.queries[board.metric][at], documents)
        best = top(judgements.rename({"label": "score"}), queries[at])
        yield RankedList("best order", None, best)

    texts = board.queries.get_column(QUERY_TEXT, default=None)
    titles = queries if texts is None else (queries + ": " + texts).fill_null(queries)
    return {
        heading: {titles[at]: list(lists(at)) for at in group}
        for heading, group in places.items()
        if group
    }


def _lowest(values: np.ndarray, among: np.ndarray) -> list[int]:
    return np.flatnonzero(among)[np.argsort(values[among], kind="stable")][:QUERIES].tolist()


def _run(row: Row) -> pl.DataFrame | None:
    """The test scores of a row's first seed, if the jobs hold them."""
    if isinstance(row, BlendRow):
        return row.scores()
    if isinstance(row, SelectedRow):
        seed = row.selection.choices[0][0]
        rivals = (*row.jobs, *row.baselines)
        jobs = {c.configuration: c.job for c in rivals if c.job.summary.seed == seed}
        won = {fold: digest for own, fold, digest in row.selection.choices if own == seed}
        folds = (jobs[digest].rows().filter(part="test", fold=fold) for fold, digest in won.items())
        return pl.concat(rows.select("query", "document", "score") for rows in folds).drop_nulls()
    if row.jobs:
        return row.jobs[0].job.run()
    if not isinstance(row, BaselineRow) or row.method == "random":
        return None
    tested = row.holders[0].rows().filter(part="test")
    return tested.select("query", "document", score=pl.col(row.column).fill_nan(None)).drop_nulls()
