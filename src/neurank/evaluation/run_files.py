"""Evaluate run files against a file of judgements."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from neurank.data.formats.trec_files import TRAINED_TAG, read_qrels, read_run
from neurank.data.ranking_set import LabelScale
from neurank.errors import FileError, NeurankError, unknown
from neurank.evaluation import trec2014
from neurank.evaluation.metrics import Convention, Metric, metric_names
from neurank.evaluation.runs import labelled, measure, with_relevant
from neurank.io.ids import refuse_near_misses

METRICS = ("ndcg@5", "p@5", "mrr")
SAMPLED_ROWS = 200_000
"""About this many rows of a run show whether it spells its ids as the qrels do."""

log = logging.getLogger(__name__)


class Evaluation(NamedTuple):
    """Each run's `{metric: mean}`, and a sentence on how they were measured."""

    means: list[dict[str, float]]
    basis: str


class MeasuredRuns(NamedTuple):
    """Each run's figures on each judged query, with what they were measured against."""

    figures: list[pl.DataFrame]
    basis: str
    convention: str
    judgements: pl.DataFrame | None = None
    relevant_from: float = 1

    @property
    def means(self) -> list[dict[str, float]]:
        return [
            {column.name: float(column.to_numpy().mean()) for column in queries.drop("query")}
            for queries in self.figures
        ]


def evaluate_files(
    qrels: str | Path,
    runs: Sequence[str | Path],
    *,
    metrics: Sequence[str] | None = None,
    convention: str | None = None,
    relevant_from: float | None = None,
    max_label: float | None = None,
    skip_empty: bool = False,
    skip_missing: bool = False,
) -> Evaluation:
    """Evaluate run files, as `neurank eval` does.

    Args:
        qrels: A qrels file, or TREC 2014's judgements, which set their own rules.
        runs: The run files.
        metrics: Names such as `ndcg@10`. By default nDCG@5, P@5 and MRR.
        convention: `default`, `trec_eval`, `trec_eval10`, `ranklib` or `lightgbm`.
        relevant_from: The lowest label that counts as relevant. By default 1.
        max_label: The top of the label scale, for ERR. By default the highest label.
        skip_empty: Leave out the queries for which nothing is judged relevant.
        skip_missing: Leave out the judged queries that all the runs lack. By default they count 0.

    Returns:
        Each run's means over all judged queries, and a sentence on how they were measured.
    """
    measured = measure_files(
        qrels, runs, metrics, convention, relevant_from, max_label, skip_empty, skip_missing
    )
    return Evaluation(measured.means, measured.basis)


def measure_files(
    qrels: str | Path,
    runs: Sequence[str | Path],
    metrics: Sequence[str] | None = None,
    convention: str | None = None,
    relevant_from: float | None = None,
    max_label: float | None = None,
    skip_empty: bool = False,
    skip_missing: bool = False,
) -> MeasuredRuns:
    """As `evaluate_files`, with a figure for each query."""
    if trec2014.Judgements.are_at(qrels):
        skips = skip_empty or skip_missing
        if (convention, relevant_from, max_label) != (None, None, None) or skips:
            raise NeurankError(
                "TREC 2014's judgements have their own rules. Leave out --convention, "
                "--relevant-from, --max-label, --skip-empty and --skip-missing."
            )
        return _submissions(qrels, runs, metrics or trec2014.METRICS)
    convention = convention or "default"
    names, rules = metric_names(metrics or METRICS, convention), Convention.named(convention)
    judgements = read_qrels(qrels)
    if cut := (rules.read(judgements["label"]) != judgements["label"].to_numpy()).sum():
        log.warning("%s: %d labels lose their fractions, as in trec_eval.", qrels, cut)
    scale = _scale(judgements, relevant_from, max_label)
    total = judgements["query"].n_unique()
    if skip_missing:
        judgements = _of_ranked_queries(judgements, runs)
    built_in = (metric for metric in map(Metric.parse, names) if not metric.reads_documents)
    thresholded = any(not metric.graded and metric.name != "judged" for metric in built_in)
    figures = []
    for path in runs:
        rows = _run(path, qrels, judgements)
        if thresholded and relevant_from is None:
            _check_threshold(qrels, judgements["label"], rows["label"])
        figures.append(measure(judgements, rows, names, convention, scale, skip_empty=skip_empty))
    judged = judgements["query"].n_unique()
    counted = len(with_relevant(judgements, scale, convention)) if skip_empty else judged
    reasons = [f"{total - judged:,} without candidates"] if skip_missing else []
    reasons += [f"{judged - counted:,} with nothing relevant"] if skip_empty else []
    skipped = f" ({' and '.join(reasons)} skipped)" if reasons else ""
    return MeasuredRuns(
        figures,
        f"Means over {counted:,} judged queries{skipped}, convention {convention}, "
        f"relevant from label {scale.relevant_from:g}",
        convention,
        judgements,
        scale.relevant_from,
    )


def distinct_names(runs: Sequence[Path]) -> list[str]:
    """The runs' file names, by which their results go. Those that share one go by their paths."""
    files = [path.name for path in runs]
    names = [path.name if files.count(path.name) == 1 else path.as_posix() for path in runs]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise NeurankError(f"The run {twice} is given twice. Leave one out.")
    return names


def _of_ranked_queries(judgements: pl.DataFrame, runs: Sequence[str | Path]) -> pl.DataFrame:
    """Those of the queries that any run has, so that all runs are measured on the same ones."""
    ranked = pl.concat(read_run(path)["query"].unique() for path in runs)
    kept = judgements.filter(pl.col("query").is_in(ranked.implode()))
    refuse_near_misses(runs[0], "query", ranked.unique(), judgements["query"].unique())
    return kept if len(kept) else judgements  # A run that shares no query is refused later.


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


def _check_threshold(qrels: str | Path, judged: pl.Series, ranked: pl.Series) -> None:
    """Refuse to assume that labels are relevant from 1 where that gives every order one figure."""
    if (judged >= 1).all() and judged.n_unique() > 1 and not ranked.has_nulls():
        problem = "No label is below 1, so every ranked document would count as relevant."
    elif (judged < 1).all() and (judged > 0).any():
        problem = "No label reaches 1, so no document would count as relevant."
    else:
        return
    raise FileError(qrels, f"{problem} Give the lowest relevant label as --relevant-from N.")


def _run(path: str | Path, qrels: str | Path, judgements: pl.DataFrame) -> pl.DataFrame:
    """The run's judged queries, with the `label` of each row, which is null if there is none."""
    run = read_run(path, tags=True)
    judged, ranked = (
        judgements["query"].unique().sort(),
        run["query"].rle().struct[1].unique().sort(),
    )
    run = labelled(judgements, run)
    if run.is_empty():
        raise FileError(
            path,
            f"The run shares no query with the qrels: it has ids such as {ranked[0]!r}, and they "
            f"have {judged[0]!r}. Give the qrels that were made for it.",
        )
    labels = run["label"]
    if not labels.count():
        query, document = run.select("query", "document").row(0)
        other = judgements.filter(query=query)["document"][0]
        raise FileError(
            path,
            f"The run ranks no judged document: for query {query!r} it has ids such as "
            f"{document!r}, and the qrels have {other!r}. Use the same ids in both.",
        )
    if missing := (~judged.is_in(ranked.implode())).sum():
        refuse_near_misses(path, "query", ranked, judged)
        message = "%s lacks %d of the %d judged queries; they count 0."
        log.warning(message, path, missing, len(judged))
    if labels.has_nulls():
        if labels.count() < len(judgements):
            sample = judged.gather_every(1 + len(run) // SAMPLED_ROWS).implode()
            ids = (
                rows["document"].filter(rows["query"].is_in(sample)) for rows in (judgements, run)
            )
            refuse_near_misses(qrels, "document", *ids)
        log.info("%s: %d of its %d rows are judged.", path, labels.count(), len(labels))
    if trained := run["query"].filter(run["tag"] == TRAINED_TAG).n_unique():
        message = "%s: its model was trained on %d judged queries, so these are not test figures."
        log.warning(message, path, trained)
    return run


def _submissions(
    qrels: str | Path, runs: Sequence[str | Path], asked: Sequence[str]
) -> MeasuredRuns:
    spelled = (metric.strip().lower() for metric in asked)
    metrics = list(dict.fromkeys(m if m == "tbg" else str(Metric.parse(m)) for m in spelled))
    for metric in metrics:
        if metric not in trec2014.METRICS:
            raise unknown("TREC 2014 metric", metric, trec2014.METRICS)
    judgements = trec2014.Judgements.read(qrels)
    return MeasuredRuns(
        [judgements.evaluate(path).select("query", *metrics) for path in runs],
        f"Means over {len(judgements.topics):,} judged topics, convention of TREC 2014, depth 5",
        "of TREC 2014",
    )
