"""Ranked places for each request, with what a person needs to read of them."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.collection import VenueData
from neurank.data.ranking_set import RankingSet
from neurank.errors import unknown
from neurank.evaluation.runs import ranked
from neurank.study.model.predictor import Predictor
from neurank.suggest.reasons import Wording, main_reasons
from neurank.suggest.taste import against_taste, taste_score
from neurank.suggest.venue import Venue, look_up

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Suggestion:
    """One place in a list."""

    venue: Venue
    score: float
    reasons: Sequence[str] = ()


@dataclass(frozen=True)
class Answer:
    """A request, and its places from the best down."""

    request: str
    person: str
    city: str | None
    suggestions: list[Suggestion]

    def shortlist(self, top: int) -> "Answer":
        """The first `top` places with distinct websites."""
        distinct: dict[str, Suggestion] = {}
        for suggestion in self.suggestions:
            site = re.sub(r"^https?://(www\.)?|/+$", "", (suggestion.venue.url or "").lower())
            distinct.setdefault(site or suggestion.venue.id, suggestion)
        return replace(self, suggestions=list(distinct.values())[:top])


def suggest(
    model: Predictor,
    data: VenueData,
    matrix: RankingSet | None = None,
    *,
    fold: int | None = None,
    requests: Sequence[str] = (),
    explain: bool = False,
    held_out: bool = False,
) -> list[Answer]:
    """Rank every candidate of each request.

    Equal scores follow a hash of the ids, since an id or the given order can give a label away.

    Args:
        model: A job's model, or a result folder's blend.
        data: The requests and their candidates.
        matrix: Replaces `model.matrix(data)`, as when it has joined columns.
        fold: The fold whose ranker scores, from 1. By default all folds' scores are averaged.
        requests: The ids of the requests to answer. By default all are answered.
        explain: Whether to find each place's main reasons.
        held_out: Whether a request of the model's own training data is scored only by the fold
            that tested it, so that the lists can be evaluated.

    Returns:
        An answer for each request, with its places from the best down.
    """
    matrix = model.used(_asked(model.matrix(data) if matrix is None else matrix, requests))
    scores = _held_out_scores(model, matrix, fold) if held_out else model.predict(matrix, fold)
    by_taste = against_taste(matrix, scores)
    scores = np.where(by_taste, taste_score(matrix), scores)

    def predict(changed: RankingSet) -> NDArray[np.float64]:
        return np.where(by_taste, taste_score(changed), model.predict(changed, fold))

    run = matrix.ids().with_columns(score=scores).with_row_index("row")
    themes = main_reasons(matrix, predict) if explain else []
    lists = ranked(run).partition_by("query", include_key=False, as_dict=True)
    answers = []
    for collection in data.collections:
        venues = look_up(collection, run["document"].unique())
        wording = Wording(collection) if explain else None
        for query, person, city in collection.requests.select("query", "person", "city").rows():
            if requests and query not in requests:
                continue
            suggestions = []
            for row, document, score in lists.get((query,), pl.DataFrame()).rows():
                venue = venues[document]
                reasons = wording.reasons(themes[row], query, venue) if wording else ()
                suggestions.append(Suggestion(venue, score, tuple(reasons)))
            answers.append(Answer(query, person or query, city, suggestions))
    return answers


def _held_out_scores(model: Predictor, matrix: RankingSet, fold: int | None) -> NDArray[np.float64]:
    """Each request's mean score over the folds that have not seen it, if there are any."""
    scores, seen = model.predict(matrix, fold), model.trained_queries(matrix, fold)
    if len(seen) and fold is None:
        folds = model.fold_numbers()
        trained = (model.trained_queries(matrix, number).implode() for number in folds)
        unseen = np.array([~matrix.queries.is_in(queries) for queries in trained])
        weights = unseen[:, matrix.query_index]
        total = (weights * [model.predict(matrix, number) for number in folds]).sum(axis=0)
        np.divide(total, weights.sum(axis=0), out=scores, where=weights.any(axis=0))
        if tested := int(unseen.any(axis=0).sum() - unseen.all(axis=0).sum()):
            log.info("%d requests are the job's own, and scored by their test fold.", tested)
        seen = matrix.queries.filter(pl.Series(np.asarray(~unseen.any(axis=0))))
    if len(seen):
        message = "The model was trained on %d of these requests, so do not evaluate their lists."
        log.warning(message, len(seen))
    return scores


def _asked(matrix: RankingSet, requests: Sequence[str]) -> RankingSet:
    for request in requests:
        if request not in matrix.queries:
            raise unknown("request", request, matrix.queries)
    return matrix.take(matrix.queries.is_in(requests).to_numpy()) if requests else matrix
