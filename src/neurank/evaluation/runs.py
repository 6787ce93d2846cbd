"""Evaluate a run, a table of scored documents, against a table of judgements."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from neurank.data.ranking_set import LabelScale, shuffle_keys
from neurank.errors import NeurankError
from neurank.evaluation.kernels import Ints
from neurank.evaluation.metrics import Convention, Measure, metric_names

NO_DOCUMENT = "(unjudged)"


def ranked(run: pl.DataFrame, convention: str = "default") -> pl.DataFrame:
    """`run` sorted by query and descending score, with ties in the convention's order.

    Where the convention averages ties, they follow a hash of the ids, which says nothing.
    """
    rules = Convention.named(convention)
    if (ties := rules.ties) == "document":
        score = pl.col("score").cast(pl.Float32 if rules.single_precision else pl.Float64)
        return run.sort("query", score, "document", descending=[False, True, True])
    last = np.arange(len(run)) if ties == "input" else shuffle_keys(run["query"], run["document"])
    return run.sort("query", "score", pl.Series(last), descending=[False, True, False])


def evaluate(
    judgements: pl.DataFrame,
    run: pl.DataFrame,
    metrics: Iterable[str],
    convention: str = "default",
    scale: LabelScale | None = None,
    average_ties: bool = False,
    skip_empty: bool = False,
) -> pl.DataFrame:
    """Measure a run on each judged query.

    An unjudged document is not relevant, and a judged query that the run lacks scores 0.

    Args:
        judgements: `query`, `document` and `label`.
        run: `query`, `document` and `score`.
        metrics: Names such as `ndcg@5`.
        convention: `default`, `trec_eval`, `trec_eval10`, `ranklib` or `lightgbm`.
        scale: The lowest relevant label and the top label. By default 1 and the highest label.
        average_ties: Average over the orders of equal scores, whatever the convention.
        skip_empty: Leave out the queries for which nothing is judged relevant.

    Returns:
        A row per judged query, sorted by `query`, with a column per metric.

    >>> judgements = pl.DataFrame({"query": "q", "document": ["a", "b"], "label": [0, 1]})
    >>> run = pl.DataFrame({"query": "q", "document": ["a", "b"], "score": [2.0, 1.0]})
    >>> evaluate(judgements, run, ["mrr"]).rows()
    [('q', 0.5)]
    """
    judgements = judgements.cast({"label": pl.Float64}).sort("query")
    queries = judgements["query"].unique(maintain_order=True)
    rows = ranked(run.filter(pl.col("query").is_in(queries.implode())), convention).join(
        judgements, on=["query", "document"], how="left", maintain_order="left"
    )
    averaged = average_ties or Convention.named(convention).ties == "average"
    scores = rows["score"].to_numpy() if averaged else -np.arange(len(rows))
    labels, offsets = rows["label"].to_numpy(), _offsets(rows, queries)
    judged = judgements["label"].to_numpy(), _offsets(judgements, queries)
    scale = scale or LabelScale(max_label=judged[0].max(initial=1))
    answered = np.diff(offsets) > 0
    values = {
        name: Measure(name, labels, offsets, scale, convention, judged)(scores) * answered
        for name in metric_names(metrics, convention)
    }
    figures = pl.DataFrame({"query": queries, **values})
    if skip_empty:
        return figures.filter(queries.is_in(with_relevant(judgements, scale, convention).implode()))
    return figures


def with_relevant(
    judgements: pl.DataFrame, scale: LabelScale, convention: str = "default"
) -> pl.Series:
    """The queries that have a relevant document. Raises if there is none."""
    relevant = Convention.named(convention).read(judgements["label"]) >= scale.relevant_from
    if not relevant.any():
        raise NeurankError(
            f"No label reaches {scale.relevant_from:g}, so every query would be skipped as empty."
        )
    return judgements["query"].filter(relevant).unique()


def judgements_of(rows: pl.DataFrame) -> pl.DataFrame:
    """`query`, `document` and `label` of a job's judged rows.

    A query with no judged row keeps one line, for a document that no run ranks, so that it
    still counts in a mean.
    """
    if "raw_label" not in rows.columns:
        return rows.select("query", "document", "label")
    judged = rows.select("query", "document", label="raw_label").drop_nulls()
    bare = rows.select("query").unique(maintain_order=True)
    bare = bare.join(judged, on="query", how="anti", maintain_order="left")
    filler = bare.with_columns(document=pl.lit(NO_DOCUMENT), label=pl.lit(0.0))
    return pl.concat([judged, filler])


def _offsets(rows: pl.DataFrame, queries: pl.Series) -> Ints:
    starts = rows["query"].search_sorted(queries).to_numpy()
    return np.append(starts.astype(np.int64), len(rows))
