"""Evaluate a run, a table of scored documents, against a table of judgements."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from neurank.compiled import FEW_ROWS, start_numba
from neurank.data.ranking_set import LabelScale, shuffle_keys
from neurank.errors import NeurankError
from neurank.evaluation.kernels import Floats, Ints, descending
from neurank.evaluation.metrics import Convention, Measure, Metric, metric_names

NO_DOCUMENT = "(unjudged)"
CLICK_WEIGHT = "click_weight"
"""In a click log's rows, what `ips_dcg` multiplies each label by."""
ROWS_AT_ONCE = 1 << 16


def ranked(run: pl.DataFrame, convention: str = "default", by: str = "query") -> pl.DataFrame:
    """`run` sorted `by` query and descending score, with ties in the convention's order.

    Where the convention averages ties, they follow a hash of the ids, which says nothing.
    """
    rules = Convention.named(convention)
    if (ties := rules.ties) == "document":
        score = pl.col("score").cast(pl.Float32 if rules.single_precision else pl.Float64)
        return run.sort(by, score, "document", descending=[False, True, True])
    last = np.arange(len(run), dtype=np.uint64)
    if ties == "average":
        tied = run["score"].is_duplicated()
        last[tied.to_numpy()] = shuffle_keys(*run["query", "document"].filter(tied))
    return run.sort(by, "score", pl.Series(last), descending=[False, True, False])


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
    rows = labelled(judgements, run)
    return measure(judgements, rows, metrics, convention, scale, average_ties, skip_empty)


def labelled(judgements: pl.DataFrame, run: pl.DataFrame) -> pl.DataFrame:
    """The run's judged queries, with a `label` that is null where a document has none."""
    queries = judgements["query"].unique().implode()
    if not run["query"].rle().struct[1].is_in(queries).all():
        run = run.filter(pl.col("query").is_in(queries))
    # Few rows of a long run are judged, and a set finds them faster than a join does.
    likely = run["document"].is_in(judgements["document"].implode()).arg_true()
    found = run.select("query", "document")[likely].with_columns(row=likely)
    found = found.join(judgements, on=["query", "document"])
    labels = np.full(len(run), np.nan)
    labels[found["row"]] = found["label"].cast(pl.Float64)
    return run.with_columns(label=pl.Series(labels, nan_to_null=True))


def measure(
    judgements: pl.DataFrame,
    rows: pl.DataFrame,
    metrics: Iterable[str],
    convention: str = "default",
    scale: LabelScale | None = None,
    average_ties: bool = False,
    skip_empty: bool = False,
    documents: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """As `evaluate`, for the rows that `labelled` gives. `documents` are those of a job."""
    rows, sizes = _grouped(rows, judgements)
    pool = sizes.join(judgements, on="query", maintain_order="left")
    pool_labels = pool["label"].cast(pl.Float64).to_numpy()
    judged = pool_labels, offsets_of(pool["query"].rle().struct[0])
    scale = scale or LabelScale(max_label=pool_labels.max(initial=1))
    offsets = offsets_of(sizes["len"])
    columns = measure_lists(
        rows, offsets, judged, metrics, convention, scale, average_ties, documents
    )
    figures = pl.DataFrame({"query": sizes["query"], **columns}).sort("query")
    if skip_empty:
        relevant = with_relevant(judgements, scale, convention)
        return figures.filter(pl.col("query").is_in(relevant.implode()))
    return figures


def measure_lists(
    rows: pl.DataFrame,
    offsets: Ints,
    judged: tuple[Floats, Ints],
    metrics: Iterable[str],
    convention: str,
    scale: LabelScale,
    average_ties: bool = False,
    documents: pl.DataFrame | None = None,
) -> dict[str, Floats]:
    """Each metric's value on each list of `rows`, which have ids, a `score` and a `label`.

    List `i` has the rows from `offsets[i]` up to `offsets[i + 1]`. `judged` has the labels of all
    judged documents, ranked or not, with offsets of their own.
    """
    asked, rules = metric_names(metrics, convention), Convention.named(convention)
    names = [name for name in asked if not Metric.parse(name).reads_documents]
    rules = replace(rules, ties="average") if average_ties else rules
    values: dict[str, list[Floats]] = {name: [np.empty(0)] for name in names}
    if len(rows) * len(names) > FEW_ROWS:
        start_numba()
    cuts = np.unique(offsets[:-1] // ROWS_AT_ONCE, return_index=True)[1].tolist()
    for first, last in pairwise([*cuts, len(offsets) - 1]):
        own, pooled = offsets[first : last + 1], judged[1][first : last + 1]
        piece, own = rows[int(own[0]) : int(own[-1])], own - own[0]
        order, scores = _in_order(piece, own, rules)
        labels = piece["label"].to_numpy()[order]
        weights = piece[CLICK_WEIGHT].to_numpy()[order] if CLICK_WEIGHT in piece else 1
        pool = judged[0][pooled[0] : pooled[-1]], pooled - pooled[0]
        for name in names:
            given = labels * weights if name.startswith("ips_dcg") else labels
            measured = Measure(name, given, own, scale, convention, pool)(scores)
            values[name].append(measured * (np.diff(own) > 0))
    if others := [name for name in asked if name not in names]:
        from neurank.evaluation.list_metrics import list_values

        numbered = rows.with_columns(list=np.arange(len(offsets) - 1).repeat(np.diff(offsets)))
        lists = ranked(numbered, "default" if average_ties else convention, by="list")
        for name in others:
            values[name] = [list_values(Metric.parse(name), lists, judged, documents)]
    return {name: np.concatenate(values[name]) for name in asked}


def offsets_of(sizes: pl.Series) -> Ints:
    """Where each list starts, and where the last one ends."""
    return np.concatenate([[0], sizes.to_numpy().cumsum(dtype=np.int64)])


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


def _grouped(rows: pl.DataFrame, judgements: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows with each query's together, and the `len` of every judged `query` in that order."""
    stretches = rows["query"].rle().struct.unnest()
    if stretches["value"].is_duplicated().any():
        return _grouped(rows.sort("query", maintain_order=True), judgements)
    sizes = stretches.select(query="value", len=pl.col("len").cast(pl.Int64))
    absent = judgements.select("query").unique().join(sizes, on="query", how="anti")
    return rows, pl.concat([sizes, absent.with_columns(len=pl.lit(0, pl.Int64))])


def _in_order(rows: pl.DataFrame, offsets: Ints, rules: Convention) -> tuple[Ints, Floats]:
    """The rows in rank order, and scores that tie only where the convention averages."""
    labels = rows["label"].to_numpy(writable=True)
    rounded = rows["score"].cast(pl.Float32 if rules.single_precision else pl.Float64)
    scores = rounded.to_numpy().astype(np.float64)
    order, places, ties = descending(scores, labels, offsets)
    if rules.ties != "input":
        # Averaged ties are sorted too, so that the order of the lines cannot change the rounding.
        tied = pl.DataFrame({"tie": ties, "row": order[places]})
        tied = tied.with_columns(rows["document"].gather(tied["row"]))
        order[places] = tied.sort("tie", "document", descending=[False, True])["row"].to_numpy()
    averaged = rules.ties == "average"
    return order, scores[order] if averaged else -np.arange(len(order), dtype=np.float64)
