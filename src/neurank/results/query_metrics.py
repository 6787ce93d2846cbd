"""From a job's scores to each query's figures, for the ranker and the baselines alike."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from neurank.data.ranking_set import LabelScale
from neurank.errors import NeurankError
from neurank.evaluation.kernels import Ints
from neurank.evaluation.metrics import TITLES, Metric
from neurank.evaluation.runs import CLICK_WEIGHT, measure_lists, offsets_of, ranked
from neurank.io.checksums import digest

LIST = ["part", "fold", "query"]
"""The columns that tell one ranked list from another."""
BEST_COLUMN, RANDOM = "baseline/best_column", "baseline/random"
NAMED_RANKS = 10
ROWS_AT_ONCE = 500_000

_latest: dict[str, pl.DataFrame] = {}


def metrics_per_query(
    scores: pl.DataFrame,
    metrics: Sequence[str],
    convention: str,
    scale: LabelScale,
    documents: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """One row per list in `scores` (see docs/results.md), with its and the baselines' metrics."""
    how = metrics, convention, scale, documents
    earlier, count = _latest.copy(), len(scores) // ROWS_AT_ONCE
    _latest.clear()
    if count < 2:
        return _all_figures(scores, earlier, *how)
    shares = scores["query"].hash() % count
    parts = (_all_figures(scores.filter(shares == one), earlier, *how) for one in shares.unique())
    return pl.concat(parts).sort(LIST)


def _all_figures(
    scores: pl.DataFrame,
    earlier: dict[str, pl.DataFrame],
    metrics: Sequence[str],
    convention: str,
    scale: LabelScale,
    documents: pl.DataFrame | None,
) -> pl.DataFrame:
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
    if key in earlier and not any(Metric.parse(name).reads_documents for name in metrics):
        _latest[key] = earlier[key]
    else:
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
    scores = pl.col("score").abs() * 0 if is_drawn else pl.col(column).cast(pl.Float64)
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
        if lists.has_ranks(name):
            figures += lists.figures_at_ranks(name)
        else:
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
        self._metrics = metrics
        self._measure = partial(
            measure_lists,
            judged=judged,
            convention=convention,
            scale=scale,
            documents=documents,
        )

    def figures(
        self,
        scores: str | pl.Expr,
        prefix: str = "",
        average_ties: bool = False,
        metrics: Sequence[str] | None = None,
    ) -> list[pl.Series]:
        """A series per metric. A row without a score is judged, but not ranked."""
        rows = self._rows.select("query", "document", "label", f"^{CLICK_WEIGHT}$", score=scores)
        scored = rows["score"].is_not_nan().fill_null(False)
        rows = rows.filter(scored)
        offsets, metrics = self._offsets_among(scored), metrics or self._metrics
        values = self._measure(rows, offsets, metrics=metrics, average_ties=average_ties)
        return [pl.Series(prefix + name, figures) for name, figures in values.items()]

    def has_ranks(self, column: str) -> bool:
        """Whether a baseline's scores are whole numbers: the negatives of ranks in a catalogue."""
        return column in self._rows and self._rows[column].dtype.is_integer()

    def figures_at_ranks(self, column: str) -> list[pl.Series]:
        """As `figures`. The ranks that no row has belong to documents that nobody judged."""
        ranks = -self._rows[column].fill_null(0).to_numpy()
        sizes = np.diff(self._offsets_among(self._rows["score"].is_not_null()))
        offsets, stored = offsets_of(pl.Series(sizes)), np.flatnonzero(ranks)
        owners = np.searchsorted(self._offsets, stored, "right") - 1
        labels = np.full(offsets[-1], np.nan)
        labels[offsets[owners] + ranks[stored] - 1] = self._rows["label"].to_numpy()[stored]
        places = offsets[:-1].repeat(sizes) - np.arange(len(labels), dtype=np.float64)
        rows = pl.DataFrame({"label": labels, "score": places}, nan_to_null=True)
        of_documents = [name for name in self._metrics if Metric.parse(name).reads_documents]
        of_labels = [name for name in self._metrics if name not in of_documents]
        values = self._measure(rows.with_columns(document=pl.lit("")), offsets, metrics=of_labels)
        figures = [pl.Series(f"{column}/{name}", own) for name, own in values.items()]
        if of_documents:
            scores = pl.col(column).cast(pl.Float64)
            figures += self.figures(scores, f"{column}/", metrics=of_documents)
        return figures

    def _offsets_among(self, kept: pl.Series) -> Ints:
        return offsets_of(kept)[self._offsets]


def cut_at(name: str, depth: int | None) -> str:
    """A metric of the whole list becomes that of the `depth` at which the rankings end, if any."""
    metric = Metric.parse(name)
    cuttable = metric.depth is None and _has_depth(metric)
    return str(replace(metric, depth=depth)) if cuttable and depth else name


def _has_depth(metric: Metric) -> bool:
    """Whether it may be cut at a depth, as MAP may and R-precision may not."""
    return metric.is_own or "{}" in TITLES[metric.name]


def named_ranks(metrics: Iterable[str]) -> int:
    """How many of a baseline's top documents a job with these metrics stores, relevant or not."""
    depths = (one.depth or 0 for one in map(Metric.parse, metrics) if one.reads_documents)
    return max([NAMED_RANKS, *depths])


def check_named_ranks(metrics: Sequence[str], stored: Iterable[str]) -> None:
    """Refuse a metric that needs more of the baselines' documents than the `stored` metrics did."""
    if named_ranks(metrics) > (kept := named_ranks(stored)):
        raise NeurankError(
            f"The job names only the top {kept} items of each baseline, and novelty, diversity, "
            "coverage or a metric of your own reads further. Run it again with that in metrics=."
        )


def check_depth(metrics: Sequence[str], depth: int | None) -> None:
    """Refuse a metric that reads further than the `depth` at which the rankings are cut."""
    if not depth:
        return
    for metric in map(Metric.parse, metrics):
        if (metric.depth or depth + 1) > depth:
            shallower = replace(metric, depth=depth) if _has_depth(metric) else f"map@{depth}"
            remedy = ", or raise data.holdout.depth" if metric.depth else ""
            raise NeurankError(
                f"Only the top {depth} of the whole catalogue are kept, and {metric} reads "
                f"further. Use a metric such as {shallower}{remedy}."
            )


def means(
    queries: pl.DataFrame, part: str, metrics: Sequence[str], prefix: str = ""
) -> dict[str, float]:
    """Each metric's mean over the queries of one part."""
    rows = (queries["part"] == part).to_numpy()
    return {metric: float(queries[prefix + metric].to_numpy()[rows].mean()) for metric in metrics}
