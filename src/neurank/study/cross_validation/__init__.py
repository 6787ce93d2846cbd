"""Cross-validate one ranker on one RankingSet."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurank.cost import own_time
from neurank.data.clicks.impressions import is_click_log
from neurank.data.clicks.pooling import pooled
from neurank.data.clicks.propensities import described
from neurank.data.collection import VenueData
from neurank.data.frame import from_frame
from neurank.data.missing_queries import has_candidates
from neurank.data.ranking_set import RankingSet, Role
from neurank.errors import FileError, NeurankError
from neurank.evaluation.metrics import Convention, Metric, metric_names
from neurank.features.assembly import Data
from neurank.features.feature_set import FeatureSet
from neurank.io.mapped import freeze
from neurank.progress import track
from neurank.rankers.curves import section
from neurank.rankers.fair_validation import crossed, fit_with_choices
from neurank.rankers.ranker import Ranker, is_ours
from neurank.rankers.teacher import teacher_set_apart
from neurank.results.query_metrics import check_depth, cut_at
from neurank.study.cross_validation.click_folds import ClickFolds, click_metrics, click_roles
from neurank.study.cross_validation.descriptions import check_metrics
from neurank.study.cross_validation.fold_features import FoldFeatures
from neurank.study.cross_validation.folds import Splitter, assign_roles, for_fitting, with_answers
from neurank.study.cross_validation.importance import permutation_importance
from neurank.study.cross_validation.learned_result import LearnedValidation
from neurank.study.cross_validation.result import CrossValidation, FoldResult
from neurank.study.tuning import Tuning

log = logging.getLogger(__name__)


def cross_validate(
    ranker: Ranker,
    data: RankingSet | Any,
    *,
    features: FeatureSet | FoldFeatures | None = None,
    folds: int | str | Splitter | None = None,
    seed: int | None = None,
    metrics: Sequence[str] = (),
    convention: str = "default",
    tuning: Tuning | None = None,
    importance: bool = False,
    checkpoints: Path | None = None,
    ratings: VenueData | None = None,
) -> CrossValidation:
    """Fit a clone of a ranker in each fold, and measure it on that fold's test queries.

    In each fold one part of the groups tests, the next validates and the rest train. The test
    figure is the mean over queries, `sum(metric(q) for q in test queries) / n`, where each query
    is scored by the one fold that tests it.

    Args:
        ranker: The ranker, which is left as it is.
        data: A `RankingSet`, or a pandas or polars frame whose columns `from_frame` recognises.
            To name the columns yourself, pass `from_frame(frame, query=..., label=...)`.
        features: Features to compute, among which may be learned ones. `data` is then what a reader
            of text or venues returned, or a table to add learned columns to.
        folds: A number, or "people" to leave one person out. By default the data's own folds,
            or else five.
        seed: Draws the folds. By default it is the ranker's seed.
        metrics: What to measure besides the ranker's own metric, such as `["p@5", "mrr"]`.
        convention: The metric convention: "default", "trec_eval", "ranklib" or "lightgbm".
        tuning: A budget of trials or seconds and a search space, to tune within each fold.
        importance: Whether to measure each column's permutation importance.
        checkpoints: A folder for finished folds and trials, from which the same call resumes.
            Give each ranker and data set a folder of its own.
        ratings: The rating data that a `RankingSet` was made from. Novelty, diversity, the items'
            titles and slices by history need it.

    Returns:
        The fitted rankers, their out-of-fold scores and the figures. `compare` takes it.

    >>> import polars as pl
    >>> from neurank.rankers.linear import Linear
    >>> frame = pl.DataFrame(
    ...     {
    ...         "query": [query for query in "abcde" for _ in range(3)],
    ...         "bm25": [0.3, 2.1, 1.2] * 5,
    ...         "label": [0, 2, 1] * 5,
    ...     }
    ... )
    >>> cross_validate(Linear(), frame).test
    {'ndcg@5': 1.0}
    """
    ratings = data if isinstance(data, VenueData) else ratings
    data, per_fold = _shared_matrix(data, features)
    tuning = tuning or Tuning()
    if not data.judged:
        raise NeurankError("This data has no labels to train on. Rank it with `neurank score`.")
    Convention.named(convention)
    names = metric_names((ranker.metric, *(cut_at(m, data.depth) for m in metrics)), convention)
    check_depth(names, data.depth)
    Metric.parse(ranker.metric).check_guides(int(data.sizes.max()))
    check_metrics(names, data, ratings)
    if not (data.labels >= data.scale.relevant_from).any():
        log.warning("No label reaches %g, so nothing is relevant.", data.scale.relevant_from)
    teacher = ranker._added("teacher")
    if not per_fold:
        data = teacher_set_apart(data, teacher)
    roles, clicks = assign_roles(data, folds, ranker.seed if seed is None else seed), None
    if is_click_log(data):
        data, names, roles = described(data), click_metrics(names), click_roles(data, roles)
        clicks = ClickFolds(data, roles)
        clicks.warn_if_unidentified()
        if ranker._added("correction") == "auto" and teacher is None:
            method = ranker.click_treatments()[0].replace("sessions", "the library's own")
            log.info("For position bias, ranker.correction is %s.", method)
    rankers, results, learned = [], [], []
    for number in track(range(1, roles.shape[1] + 1), "Folds"):
        stem = checkpoints / f"fold{number}" if checkpoints else None
        own_data, own_roles = data, roles[:, number - 1]
        if per_fold:
            own_data, learned_fold = per_fold.fit(data, own_roles)
            own_data = teacher_set_apart(own_data, teacher)
            learned.append(replace(learned_fold, columns=own_data.columns))
        if clicks:
            own_data = clicks.for_fitting(own_data, number - 1)
        with section(f"fold{number}"):
            fitted, fold = _restored(ranker, stem) or _run_fold(
                ranker, own_data, own_roles, tuning, importance, stem
            )
        rankers.append(fitted)
        results.append(fold)
    fitted_folds = roles, rankers, results, names, convention, ranker.clone(), tuning
    if learned:
        shared = data.select(learned[0].shared_columns)
        return LearnedValidation(shared, *fitted_folds, learned, ratings=ratings)
    return CrossValidation(data, *fitted_folds, ratings=ratings)


def _shared_matrix(
    data: Any, features: FeatureSet | FoldFeatures | None
) -> tuple[RankingSet, FoldFeatures | None]:
    """The rows and columns that all folds share, and what each fold adds to them."""
    is_for_features = isinstance(features, FeatureSet) and isinstance(data, Data)
    if not (isinstance(data, RankingSet) or is_for_features):
        if not hasattr(data, "columns"):
            raise NeurankError(
                f"data must be a RankingSet or a data frame, not a {type(data).__name__}. "
                "For venue or text data, pass the result of FeatureSet.fit_transform, or give the "
                "set as features=."
            )
        data = from_frame(data)
    if not isinstance(features, FeatureSet):
        return data, features
    matrix = features.fit_without_labels(data)
    return matrix, FoldFeatures(features, data) if features.learned else None


def _restored(ranker: Ranker, stem: Path | None) -> tuple[Ranker, FoldResult] | None:
    """A fold from its checkpoint, unless that is absent or damaged."""
    with suppress(FileError):
        if stem:
            fold = FoldResult.load(stem.with_suffix(".scores"))
            return ranker.clone().restore(stem.with_suffix(".ranker")), fold
    return None


def _run_fold(
    ranker: Ranker,
    data: RankingSet,
    roles: NDArray[np.int8],
    tuning: Tuning,
    importance: bool,
    stem: Path | None,
) -> tuple[Ranker, FoldResult]:
    train, valid = _for_training(data, roles)
    if is_ours(ranker):  # Others may write into their rows.
        freeze(train.matrix)
        freeze(valid.matrix)
    ranker.warm_up()
    start = own_time()
    choices: NDArray[np.float64] | None
    if tuning.searches:
        journal = stem and stem.with_suffix(".trials")
        fitted, tuned, trials, choices = tuning.search_with_choices(ranker, train, valid, journal)
        start = own_time() - sum(trial.cpu_seconds for trial in trials)
    else:
        (fitted, choices), tuned, trials = fit_with_choices(ranker, train, valid), {}, []
    fold = FoldResult(
        validation=predict(fitted, valid) if choices is None else crossed(choices, valid),
        test=predict(fitted, data.take(roles == Role.TEST)),
        cpu_seconds=own_time() - start,
        trials=len(trials),
        tuned=tuned,
        history=tuning.history(trials),
        importance=permutation_importance(fitted, valid) if importance else {},
    )
    if stem:
        fitted.save(stem.with_suffix(".ranker"))
        fold.save(stem.with_suffix(".scores"))
    return fitted, fold


def _for_training(data: RankingSet, roles: NDArray[np.int8]) -> list[RankingSet]:
    """The training and validation queries, with no trace of the test labels or the input order."""
    trains = (roles == Role.TRAIN) & has_candidates(data)
    if not trains.any():
        raise NeurankError(
            "No training query of a fold has candidates. If they are only a sample, give "
            "data.skip_missing=true."
        )
    return for_fitting(data, [with_answers(data, trains), roles == Role.VALIDATION])


def predict(ranker: Ranker, data: RankingSet) -> NDArray[np.float64]:
    """A ranker's scores, checked. It sees no label and no input order.

    A click log's sessions are pooled as in training, so that each distinct row is scored once.
    """
    if is_click_log(data) and ranker._added("correction") != "none":
        sums, pooled_rows = pooled(replace(data, weights=None))
        return predict(ranker, sums.without_labels())[pooled_rows]
    rows = len(data.labels)
    scores = np.asarray(ranker.predict(data.without_labels()), np.float64)
    if scores.shape != (rows,) or not np.isfinite(scores).all():
        raise NeurankError(
            f"{type(ranker).__name__} did not give a finite score for each of {rows:,} rows. "
            "If its training diverged, lower the learning rate."
        )
    return scores
