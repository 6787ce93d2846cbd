"""Evaluate run files against a file of judgements."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from neurank.data.ranking_set import LabelScale
from neurank.errors import FileError, NeurankError, unknown
from neurank.evaluation import trec2014
from neurank.evaluation.metrics import Convention, Metric
from neurank.evaluation.runs import evaluate
from neurank.io.trec_files import read_qrels, read_run

METRICS = ("ndcg@5", "p@5", "mrr")

log = logging.getLogger(__name__)


class Evaluation(NamedTuple):
    """Each run's `{metric: mean}`, and a sentence on how they were measured."""

    means: list[dict[str, float]]
    basis: str


def evaluate_files(
    qrels: str | Path,
    runs: Sequence[str | Path],
    *,
    metrics: Sequence[str] | None = None,
    convention: str | None = None,
    relevant_from: float | None = None,
    max_label: float | None = None,
) -> Evaluation:
    """`neurank eval` from Python. `qrels` may be TREC 2014's judgements, which set their rules."""
    if trec2014.Judgements.are_at(qrels):
        if (convention, relevant_from, max_label) != (None, None, None):
            raise NeurankError(
                "TREC 2014's judgements have their own rules. Leave out --convention, "
                "--relevant-from and --max-label."
            )
        return _submissions(qrels, runs, metrics or trec2014.METRICS)
    names = [str(Metric.parse(metric)) for metric in metrics or METRICS]
    convention = convention or "default"
    Convention.named(convention)
    judgements = read_qrels(qrels)
    scale = _scale(judgements, relevant_from, max_label)
    means = [
        _means(evaluate(judgements, _run(p, judgements), names, convention, scale)) for p in runs
    ]
    return Evaluation(
        means,
        f"Means over {judgements['query'].n_unique():,} judged queries, convention {convention}, "
        f"relevant from label {scale.relevant_from:g}",
    )


def _scale(judgements: pl.DataFrame, relevant_from: float | None, top: float | None) -> LabelScale:
    largest = float(judgements["label"].to_numpy().max())
    least = 1 if relevant_from is None else relevant_from
    if not 0 < least < math.inf:
        raise NeurankError(f"--relevant-from must be a label above 0, not {least:g}.")
    if top is not None and not largest <= top < math.inf:
        raise NeurankError(f"--max-label must be at least the largest label, {largest:g}.")
    if largest < least:
        log.warning("No label reaches %g, so no document is relevant.", least)
    return LabelScale(least, max(largest, 1) if top is None else top)


def _run(path: str | Path, judgements: pl.DataFrame) -> pl.DataFrame:
    run = read_run(path)
    judged, ranked = set(judgements["query"].unique()), set(run["query"].unique())
    if judged.isdisjoint(ranked):
        raise FileError(
            path,
            f"The run shares no query with the qrels: it has ids such as {min(ranked)!r}, and they "
            f"have {min(judged)!r}. Give the qrels that were made for it.",
        )
    if missing := len(judged - ranked):
        log.warning(
            "%s lacks %d of the %d judged queries; they count 0.", path, missing, len(judged)
        )
    if run.join(judgements, on=["query", "document"], how="semi").is_empty():
        log.warning("%s ranks no judged document. Do its document ids match the qrels?", path)
    return run


def _submissions(qrels: str | Path, runs: Sequence[str | Path], asked: Sequence[str]) -> Evaluation:
    metrics = list(dict.fromkeys(metric.strip().lower() for metric in asked))
    for metric in metrics:
        if metric not in trec2014.METRICS:
            raise unknown("TREC 2014 metric", metric, trec2014.METRICS)
    judgements = trec2014.Judgements.read(qrels)
    return Evaluation(
        [_means(judgements.evaluate(path).select(metrics)) for path in runs],
        f"Means over {len(judgements.topics):,} judged topics, convention of TREC 2014, depth 5",
    )


def _means(queries: pl.DataFrame) -> dict[str, float]:
    return {c.name: float(c.to_numpy().mean()) for c in queries if c.name != "query"}
