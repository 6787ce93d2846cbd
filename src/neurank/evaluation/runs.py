"""Evaluate a run, a table of scored documents, against a table of judgements."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from neurank.data.ranking_set import LabelScale, shuffle_keys
from neurank.evaluation.kernels import Ints
from neurank.evaluation.metrics import Convention, Measure, Metric


def ranked(run: pl.DataFrame, convention: str = "default") -> pl.DataFrame:
    """`run` sorted by query and descending score, with ties in the convention's order.

    Where the convention averages ties, they follow a hash of the ids, which says nothing.
    """
    ties = Convention.named(convention).ties
    if ties == "document":
        # trec_eval holds scores as 32-bit floats, so it sees more ties than there are.
        keys = [pl.col("query"), pl.col("score").cast(pl.Float32), pl.col("document")]
        return run.sort(keys, descending=[False, True, True])
    last = np.arange(len(run)) if ties == "input" else shuffle_keys(run["query"], run["document"])
    return run.sort("query", "score", pl.Series(last), descending=[False, True, False])


def evaluate(
    judgements: pl.DataFrame,
    run: pl.DataFrame,
    metrics: Iterable[str],
    convention: str = "default",
    scale: LabelScale | None = None,
    average_ties: bool = False,
) -> pl.DataFrame:
    """Measure a run on each judged query.

    An unjudged document has label 0, and a judged query that the run lacks scores 0.

    Args:
        judgements: `query`, `document` and `label`.
        run: `query`, `document` and `score`.
        metrics: Names such as `ndcg@5`.
        convention: `default`, `trec_eval`, `ranklib` or `lightgbm`.
        scale: The lowest relevant label and the top label. By default 1 and the highest label.
        average_ties: Average over the orders of equal scores, whatever the convention.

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
    labels, offsets = rows["label"].fill_null(0).to_numpy(), _offsets(rows, queries)
    judged = judgements["label"].to_numpy(), _offsets(judgements, queries)
    scale = scale or LabelScale(max_label=judged[0].max(initial=1))
    answered = np.diff(offsets) > 0
    values = {
        name: Measure(name, labels, offsets, scale, convention, judged)(scores) * answered
        for name in (str(Metric.parse(metric)) for metric in metrics)
    }
    return pl.DataFrame({"query": queries, **values})


def _offsets(rows: pl.DataFrame, queries: pl.Series) -> Ints:
    starts = rows["query"].search_sorted(queries).to_numpy()
    return np.append(starts.astype(np.int64), len(rows))
