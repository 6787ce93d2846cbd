"""The metrics that read which documents are ranked: novelty, diversity, coverage and one's own.

Each takes `lists`, the rows in rank order with the number of their `list`, and their `query`,
`document` and `label`. `documents` is a job's `documents.parquet`.
"""

import numpy as np
import polars as pl

from neurank.data.missing_queries import NO_CANDIDATE
from neurank.errors import UnsupportedError
from neurank.evaluation.kernels import Floats, Ints
from neurank.evaluation.metrics import Metric
from neurank.evaluation.own_metrics import own_metric

NEEDS = {
    "novelty": ("novelty", "how many people rated each item"),
    "diversity": ("categories", "the items' categories"),
}
"""The column of `documents` that a metric reads, and what that is."""
NO_CATALOGUE = (
    "Coverage needs the size of the catalogue. A job stores it if its documents have ids. "
    "Run files lack it, and a job of an earlier release must be run again."
)


def list_values(
    metric: Metric, lists: pl.DataFrame, judged: tuple[Floats, Ints], documents: pl.DataFrame | None
) -> Floats:
    """The metric's value on each list. `judged` has each list's judged labels, with offsets."""
    if not metric.per_query:
        raise UnsupportedError(NO_CATALOGUE)
    top = _top(lists, metric.depth, "list")
    if metric.is_own:
        found = _own(metric.name, top, judged)
    else:
        check_documents(metric, documents)
        assert documents is not None
        found = (_novelty if metric.name == "novelty" else _diversity)(top, documents)
    values = np.zeros(len(judged[1]) - 1)
    values[found["list"].to_numpy()] = found["value"].to_numpy()
    return values


def coverage(run: pl.DataFrame, depth: int | None, catalogue_size: int | None) -> float:
    """The share of the catalogue that is in the top of any list of a run, which is in rank order.

    >>> run = pl.DataFrame({"query": ["p", "p", "q", "q"], "document": ["a", "b", "a", "c"]})
    >>> coverage(run, 1, 4), coverage(run, 2, 4)
    (0.25, 0.75)
    """
    if not catalogue_size:
        raise UnsupportedError(NO_CATALOGUE)
    return _top(run, depth, "query")["document"].n_unique() / catalogue_size


def check_documents(metric: Metric, documents: pl.DataFrame | None) -> None:
    """Raise if the metric reads something that is not known of the documents."""
    column, meaning = NEEDS[metric.name]
    if documents is None or column not in documents:
        raise UnsupportedError(
            f"{metric} needs {meaning}. A job on rating data stores that, if the data has it. "
            "Run files lack it, and a job of an earlier release must be run again."
        )


def _top(lists: pl.DataFrame, depth: int | None, by: str) -> pl.DataFrame:
    real = lists.filter(pl.col("document") != NO_CANDIDATE)
    return real.filter(pl.int_range(pl.len()).over(by) < depth) if depth else real


def _novelty(top: pl.DataFrame, documents: pl.DataFrame) -> pl.DataFrame:
    """The mean self-information. An item outside the catalogue counts as its rarest."""
    items = top.join(documents.select("document", "novelty"), "document", "left")
    known = pl.col("novelty").fill_null(documents["novelty"].max())
    return items.group_by("list").agg(value=known.mean())


def _diversity(top: pl.DataFrame, documents: pl.DataFrame) -> pl.DataFrame:
    """The mean Jaccard distance over the pairs of items that both have categories."""
    described = documents.select("document", "categories").drop_nulls()
    items = top.join(described, "document").select("list", "categories").with_row_index()
    pairs = items.join(items, "list").filter(pl.col("index") < pl.col("index_right"))
    ours, theirs = pl.col("categories"), pl.col("categories_right")
    shared = ours.list.set_intersection(theirs).list.len()
    jaccard = shared / (ours.list.len() + theirs.list.len() - shared)
    return pairs.select("list", value=1 - jaccard).group_by("list").mean()


def _own(name: str, top: pl.DataFrame, judged: tuple[Floats, Ints]) -> pl.DataFrame:
    measure, (pool, offsets) = own_metric(name), judged
    lists = top.group_by("list", "query").agg("document", pl.col("label").fill_null(0))
    values = [
        measure(
            labels=np.maximum(labels, 0.0),
            judged=-np.sort(-pool[offsets[number] : offsets[number + 1]].clip(min=0)),
            documents=documents,
            query=query,
        )
        for number, query, documents, labels in lists.iter_rows()
    ]
    return lists.select("list", value=pl.Series(values, dtype=pl.Float64))
