"""From a job's scores to each query's figures, for the ranker and the baselines alike."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from neurank.data.ranking_set import LabelScale
from neurank.errors import NeurankError
from neurank.evaluation.kernels import Ints
from neurank.evaluation.metrics import Metric
from neurank.evaluation.runs import CLICK_WEIGHT, measure_lists, offsets_of, ranked
from neurank.io.checksums import digest

LIST = ["part", "fold", "query"]
"""The columns that tell one ranked list from another."""
BEST_COLUMN, RANDOM = "baseline/best_column", "baseline/random"

_latest: dict[str, pl.DataFrame] = {}


def metrics_per_query(
    scores: pl.DataFrame,
    metrics: Sequence[str],
    convention: str,
    scale: LabelScale,
    documents: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """One row per list in `scores` (see docs/results.md), with its and the baselines' metrics."""
    lists = _Lists(scores, LIST, metrics, convention, scale, documents)
    figures = lists.keys.hstack(lists.figures("score"))
    if CLICK_WEIGHT in scores.columns:  # The weights differ from fold to fold.
        return figures.hstack(_baseline_figures(lists, scores.columns))
    if BEST_COLUMN in scores.columns:
        figures = figures.hstack(lists.figures(BEST_COLUMN, f"{BEST_COLUMN}/"))

    # Any other baseline ranks a query alike in every fold, and in every job on the same data.
    # If each fold has its own candidates, `random` is to rank those of the test.
    tests = pl.col("part") == "test"
    once = scores.filter(tests | ~tests.any().over("query"))
    once = once.drop("part", "fold", BEST_COLUMN, strict=False)
    once = once.unique(["query", "document"], keep="first", maintain_order=True)
    once = once.with_columns(score=pl.col("score").abs() * 0)
    key = digest(once, metrics, convention, scale)
    if key not in _latest or any(Metric.parse(name).reads_documents for name in metrics):
        _latest.clear()
        lists = _Lists(once, ["query"], metrics, convention, scale, documents)
        _latest[key] = lists.keys.hstack(_baseline_figures(lists, once.columns))
    return figures.join(_latest[key], on="query", maintain_order="left")


def own_metrics_per_query(
    scores: pl.DataFrame,
    metrics: Sequence[str],
    convention: str,
    scale: LabelScale,
    documents: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """As `metrics_per_query`, without the baselines."""
    lists = _Lists(scores, LIST, metrics, convention, scale, documents)
    return lists.keys.hstack(lists.figures("score"))


def run_of(rows: pl.DataFrame, column: str = "score") -> pl.DataFrame:
    """The rows that a column ranks, as a run. `random` ties them all, unless it is stored."""
    is_drawn = column == RANDOM and column not in rows
    scores = pl.col("score").abs() * 0 if is_drawn else pl.col(column)
    return rows.select("query", "document", score=scores.fill_nan(None)).drop_nulls()


def coverages(
    run: pl.DataFrame, metrics: Sequence[str], convention: str, catalogue_size: int | None
) -> dict[str, float]:
    """A run's figure on each of the metrics that are a coverage."""
    from neurank.evaluation.list_metrics import coverage

    lists = ranked(run, convention)
    return {name: coverage(lists, Metric.parse(name).depth, catalogue_size) for name in metrics}


def _baseline_figures(lists: "_Lists", columns: Sequence[str]) -> list[pl.Series]:
    figures = []
    for name in dict.fromkeys([RANDOM, *(c for c in columns if c.startswith("baseline/"))]):
        random = name not in columns
        scores = pl.col("score").abs() * 0 if random else pl.col(name)
        figures += lists.figures(scores, f"{name}/", average_ties=random)
    return figures


class _Lists:
    """The rows of `scores.parquet`, grouped into lists once for all of their columns of scores."""

    def __init__(
        self,
        scores: pl.DataFrame,
        by: Sequence[str],
        metrics: Sequence[str],
        convention: str,
        scale: LabelScale,
        documents: pl.DataFrame | None,
    ) -> None:
        lists = scores.select(by).with_row_index("rows").group_by(by).agg("rows").sort(by)
        self.keys, self._offsets = lists.drop("rows"), offsets_of(lists["rows"].list.len())
        labels = scores["raw_label" if "raw_label" in scores.columns else "label"].cast(pl.Float64)
        self._rows = scores.drop("part", "fold", strict=False).with_columns(label=labels)
        self._rows = self._rows[lists["rows"].explode()]
        labels = self._rows["label"]
        judged = labels.drop_nulls().to_numpy(), self._offsets_among(labels.is_not_null())
        self._measure = partial(
            measure_lists,
            judged=judged,
            metrics=metrics,
            convention=convention,
            scale=scale,
            documents=documents,
        )

    def figures(
        self, scores: str | pl.Expr, prefix: str = "", average_ties: bool = False
    ) -> list[pl.Series]:
        """A series per metric. A row without a score is judged, but not ranked."""
        rows = self._rows.select("query", "document", "label", f"^{CLICK_WEIGHT}$", score=scores)
        scored = rows["score"].is_not_nan().fill_null(False)
        rows = rows.filter(scored)
        values = self._measure(rows, self._offsets_among(scored), average_ties=average_ties)
        return [pl.Series(prefix + name, figures) for name, figures in values.items()]

    def _offsets_among(self, kept: pl.Series) -> Ints:
        return offsets_of(kept)[self._offsets]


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
    rows = (queries["part"] == part).to_numpy()
    return {metric: float(queries[prefix + metric].to_numpy()[rows].mean()) for metric in metrics}
