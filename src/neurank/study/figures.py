"""From a job's scores to each query's figures, for the ranker and the baselines alike."""

from collections.abc import Sequence

import polars as pl

from neurank.data.ranking_set import LabelScale
from neurank.errors import NeurankError
from neurank.evaluation.metrics import Metric
from neurank.evaluation.runs import evaluate, judgements_of
from neurank.study.digests import digest

LIST = ["part", "fold", "query"]
"""The columns that tell one ranked list from another."""
BEST_COLUMN = "baseline/best_column"

_latest: dict[str, pl.DataFrame] = {}


def query_figures(
    scores: pl.DataFrame, metrics: Sequence[str], convention: str, scale: LabelScale
) -> pl.DataFrame:
    """One row per list in `scores` (see docs/results.md), with its and the baselines' metrics."""
    figures = own_figures(scores, metrics, convention, scale)
    if BEST_COLUMN in scores.columns:
        rows = scores.with_columns(score=BEST_COLUMN)
        best = own_figures(rows, metrics, convention, scale).drop(LIST)
        figures = figures.hstack(best.select(pl.all().name.prefix(f"{BEST_COLUMN}/")))

    # Any other baseline ranks a query alike in every fold, and in every job on the same data.
    once = scores.unique(["query", "document"], keep="first", maintain_order=True)
    once = once.drop("part", "fold", BEST_COLUMN, strict=False)
    once = once.with_columns(score=pl.col("score").abs() * 0)
    key = digest(once, metrics, convention, scale)
    if key not in _latest:
        _latest.clear()
        _latest[key] = _baseline_figures(once, metrics, convention, scale)
    return figures.join(_latest[key], on="query", maintain_order="left")


def own_figures(
    scores: pl.DataFrame, metrics: Sequence[str], convention: str, scale: LabelScale
) -> pl.DataFrame:
    """As `query_figures`, without the baselines."""
    lists = scores.select(LIST).unique().sort(LIST)
    lists = lists.with_columns(list=pl.int_range(pl.len()).cast(pl.String).str.zfill(10))
    rows = scores.join(lists, on=LIST, maintain_order="left").with_columns(query="list")
    own = _figures(rows, pl.col("score"), metrics, convention, scale).drop("query")
    return lists.drop("list").hstack(own)


def _baseline_figures(
    rows: pl.DataFrame, metrics: Sequence[str], convention: str, scale: LabelScale
) -> pl.DataFrame:
    columns = []
    for name in dict.fromkeys(["baseline/random", *rows.select("^baseline/.*$").columns]):
        random = name not in rows.columns
        score = pl.col("score" if random else name)
        figures = _figures(rows, score, metrics, convention, scale, average_ties=random)
        columns += figures.select(pl.exclude("query").name.prefix(f"{name}/")).get_columns()
    return figures.select("query").hstack(columns)


def _figures(
    rows: pl.DataFrame,
    score: pl.Expr,
    metrics: Sequence[str],
    convention: str,
    scale: LabelScale,
    average_ties: bool = False,
) -> pl.DataFrame:
    run = rows.select("query", "document", score=score.fill_nan(None)).drop_nulls("score")
    return evaluate(judgements_of(rows), run, metrics, convention, scale, average_ties)


def check_depth(metrics: Sequence[str], depth: int | None) -> None:
    """Refuse a metric that reads further than the `depth` at which the rankings are cut."""
    if not depth:
        return
    for metric in map(Metric.parse, metrics):
        if (metric.depth or depth + 1) > depth:
            raise NeurankError(
                f"Only the top {depth} of the whole catalogue are kept, and {metric} reads "
                f"further. Use a metric such as map@{depth}, or raise data.holdout.depth."
            )


def means(
    queries: pl.DataFrame, part: str, metrics: Sequence[str], prefix: str = ""
) -> dict[str, float]:
    """Each metric's mean over the queries of one part."""
    rows = queries.filter(part=part)
    return {metric: float(rows[prefix + metric].to_numpy().mean()) for metric in metrics}
