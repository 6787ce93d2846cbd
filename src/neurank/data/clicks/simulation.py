"""Simulated click logs, from graded data and a weak logging ranker."""

from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from neurank.data.clicks.impressions import NOT_SHOWN, Floats, Ints
from neurank.data.frame import read_frame
from neurank.data.letor import read_letor
from neurank.data.ranking_set import RankingSet, Role, shuffle_keys
from neurank.errors import NeurankError
from neurank.settings import Amount, Count, InputFile, Seed, Share, check_settings, checked, takes

TABLES = {".csv", ".tsv", ".parquet", ".json", ".jsonl", ".xlsx"}


@dataclass(frozen=True, kw_only=True)
class Simulation:
    """See `simulate_clicks` for their meaning."""

    model: Literal["position", "cascade"] = "position"
    bias: Amount = 1.0
    noise: Share = 0.1
    sessions: Count = 20
    shown: Count = 10
    logging_queries: Count = 10
    shuffle: Amount = 0.5
    insight: Amount = 0.0
    seed: Seed = 0


@checked("data")
@takes(Simulation)
def read_simulated_clicks(path: InputFile, **settings: Any) -> RankingSet:
    """Simulate a click log over a graded data set, whose grades then are the test.

    Args:
        path: LETOR data, or a feature table whose columns have the usual names.

    The other arguments are those of `simulate_clicks`.

    Returns:
        The simulated sessions, and each query's graded list.

    Example:
        >>> log = read_simulated_clicks("MQ2008", bias=2)  # doctest: +SKIP
    """
    graded = read_frame(path) if TABLES & set(Path(path).suffixes) else read_letor(path)
    assert isinstance(graded, RankingSet)
    return simulate_clicks(graded, **settings)


@takes(Simulation)
def simulate_clicks(graded: RankingSet, **settings: Any) -> RankingSet:
    """Simulate sessions in which a weak ranker shows its top results, and a reader clicks.

    A reader clicks an examined result with the chance
    `noise + (1 - noise) * (2**grade - 1) / (2**top - 1)`. Jobs train and validate on the simulated
    clicks, and are tested on the true grades of all candidates.

    Args:
        graded: Queries with true grades.
        model: With `position`, position k is examined with the chance `k**-bias`. With `cascade`,
            the reader goes down the list and stops at the first click.
        bias: The strength of the position bias. With 0 there is none.
        noise: The chance that an examined result of grade 0 is clicked.
        sessions: The number of sessions per query.
        shown: The number of results in a session.
        logging_queries: The logging ranker is a ridge regression on this many graded queries. They
            are left out of the result.
        shuffle: The deviation of the noise that each session adds to the logging ranker's
            standardised scores. With 0, no document ever changes its place.
        insight: The weight of the standardised true grades in those scores. Above 0, the logging
            ranker knows more than the features say, as that of a real log usually does.
        seed: Seeds the choice of those queries, the orders and the clicks.

    Returns:
        The sessions, and for each query a list that was never shown and has the true grades.

    Example:
        >>> graded = RankingSet.from_rows([1, 2, 3, 4], ["x"], [*"ppqq"], [*"abab"], [0, 1, 0, 2])
        >>> simulate_clicks(graded, sessions=5, logging_queries=1)
        RankingSet(6 queries, 12 rows, 1 columns)
    """
    check_settings(Simulation, settings, "data")
    given = Simulation(**settings)
    if not graded.judged or given.logging_queries >= len(graded):
        raise NeurankError(
            f"The simulation needs more graded queries than data.logging_queries="
            f"{given.logging_queries}. Lower that, or give data with labels."
        )
    taught = _logging_queries(graded, given)
    data = graded.take(~taught)
    scores = _standardised(data, _logging_scores(graded.take(taught), data))
    scores += given.insight * _standardised(data, data.labels)
    rows, positions, clicks = _sessions(data, scores, given)
    owners = np.arange(len(data)).repeat(given.sessions)

    # Each query's graded list comes after all sessions.
    whole = np.arange(len(data.labels))
    sizes = np.concatenate([data.sizes[owners].clip(max=given.shown), data.sizes])
    lists = np.concatenate([owners, np.arange(len(data))])
    rows = np.concatenate([rows, whole])
    log = data.rearranged(lists, rows, np.concatenate([[0], sizes.cumsum()]))
    suffixes = [f"/{number + 1}" for number in range(given.sessions)] * len(data) + [""] * len(data)
    log = replace(
        log,
        queries=log.queries + pl.Series(suffixes),
        grouping=log.groups,
        labels=np.concatenate([clicks, np.zeros(len(whole))]),
        raw_labels=None,
        positions=np.arange(len(rows)),
        role_columns={
            "position": np.concatenate([positions, np.full(len(whole), NOT_SHOWN)]),
            "grade": np.concatenate([np.full(len(clicks), np.nan), data.labels]),
        },
        baselines={**log.baselines, "logged_order": scores[rows]},
        simulated=True,
    )
    return log.take(log.queries.arg_sort().to_numpy())


def _logging_queries(graded: RankingSet, given: Simulation) -> np.ndarray:
    """Marks some queries, by preference those that the data's own folds never test."""
    tested = np.zeros(len(graded)) if graded.roles is None else (graded.roles == Role.TEST).any(1)
    order = np.lexsort((shuffle_keys(graded.queries, seed=given.seed), tested))
    return np.isin(np.arange(len(graded)), order[: given.logging_queries])


def _logging_scores(taught: RankingSet, data: RankingSet) -> Floats:
    """A ridge regression's scores for `data`."""
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler

    steps = SimpleImputer(keep_empty_features=True), MinMaxScaler(clip=True), Ridge()
    model = make_pipeline(*steps).fit(taught.matrix.astype(np.float64), taught.labels)
    return np.asarray(model.predict(data.matrix.astype(np.float64)))


def _standardised(data: RankingSet, scores: Floats) -> Floats:
    """The scores with a mean of 0 in each list, and a deviation of 1 over all lists."""
    centred = data.centred(scores)
    return np.asarray(centred / (centred.std() or 1))


def _sessions(data: RankingSet, scores: Floats, given: Simulation) -> tuple[Ints, Ints, Floats]:
    """The row, position and click of each shown result, session by session."""
    random = np.random.default_rng(given.seed)
    gains = (np.exp2(data.labels) - 1) / (2**data.scale.max_label - 1)
    attraction = given.noise + (1 - given.noise) * gains
    parts = []
    for start, end in pairwise(data.offsets):
        noise = given.shuffle * random.standard_normal((given.sessions, end - start))
        shown = start + np.argsort(-(scores[start:end] + noise), kind="stable")[:, : given.shown]
        clicks = _clicks(attraction[shown], given, random)
        places = shown.argsort()  # The order of a RankingSet's rows must tell a ranker nothing.
        parts.append((np.sort(shown), places + 1, np.take_along_axis(clicks, places, 1)))
    rows, positions, clicks = (np.concatenate(part, axis=None) for part in zip(*parts, strict=True))
    return rows, positions, clicks


def _clicks(attraction: Floats, given: Simulation, random: np.random.Generator) -> Floats:
    """The clicks of some sessions, each a row in the order that was shown."""
    if given.model == "cascade":
        attractive = random.random(attraction.shape) < attraction
        return 1.0 * (attractive & (attractive.cumsum(axis=1) == 1))
    examination = np.arange(1.0, attraction.shape[1] + 1) ** -given.bias
    return (random.random(attraction.shape) < attraction * examination).astype(np.float64)
