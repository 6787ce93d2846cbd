"""Train on simulated clicks over graded data, and test on the true grades.

Each result is added to a Parquet file as it comes, and one that is there already is not run again.
"""

import argparse
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
import xgboost

from neurank import RankingSet, read_letor
from neurank.data.clicks.impressions import was_shown
from neurank.data.clicks.propensities import with_training_propensities
from neurank.data.clicks.simulation import simulate_clicks
from neurank.data.ranking_set import Role
from neurank.evaluation.metrics import Measure
from neurank.rankers.row_order import in_shown_order
from neurank.study.config.build import build_ranker
from neurank.study.config.composer import compose

METRIC, SESSIONS = "ndcg@10", 10
TREES = (10, 25, 50, 100, 150, 200)
"""A library keeps the number of trees that is best by the weighted validation metric."""
SETTING = ("logging_queries", "insight", "shuffle", "bias")
SETTINGS = [(queries, 0.0, 0.5, bias) for queries in (2, 10, 100) for bias in (1.0, 2.0)]
SETTINGS += [(100, 0.3, 0.0, 1.0), (10, 0.0, 0.5, 0.0), (100, 0.3, 0.0, 0.0)]
SYSTEMS = ["logger", "LightGBM", "XGBoost", "deep", "lambdamart", "mart", "linear"]
SYSTEMS += ["lambdamart flat", "lambdamart none", "linear none"]
WITHOUT_BIAS = ["deep flat", "deep none"]
"""These take long, so they run only where the clicks have no bias."""


def grow_lightgbm(train: RankingSet):
    settings = {"objective": "lambdarank", "learning_rate": 0.1, "num_leaves": 15}
    settings |= {"min_data_in_leaf": 50, "feature_fraction": 0.7, "num_threads": 1, "verbosity": -1}
    positions = train.role_columns["position"].astype(np.int32)
    rows = lightgbm.Dataset(train.matrix, train.labels, group=train.sizes, position=positions)
    booster = lightgbm.train(settings, rows, max(TREES))
    return lambda trees, data: booster.predict(data.matrix, num_iteration=trees, num_threads=1)


def grow_xgboost(train: RankingSet):
    settings = {"objective": "rank:ndcg", "lambdarank_unbiased": True, "eta": 0.1, "max_depth": 4}
    settings |= {"colsample_bytree": 0.7, "nthread": 1}
    train = in_shown_order(train, "lambdarank_unbiased")
    rows = xgboost.QuantileDMatrix(train.matrix, train.labels, group=train.sizes, nthread=1)
    booster = xgboost.train(settings, rows, max(TREES))
    return lambda trees, data: booster.inplace_predict(data.matrix, iteration_range=(0, trees))


def fit(system: str, train: RankingSet, valid: RankingSet, weighted: Measure):
    """A function from a `RankingSet` to its scores."""
    if system == "logger":
        return lambda data: data.baselines["logged_order"]
    if grow := {"LightGBM": grow_lightgbm, "XGBoost": grow_xgboost}.get(system):
        predict = grow(train)
        return partial(predict, max(TREES, key=lambda trees: weighted.mean(predict(trees, valid))))
    name, _, variant = system.partition(" ")
    overrides = [f"ranker={name}", f"metric={METRIC}", "threads=1"]
    if variant == "none":
        overrides.append("ranker.correction=none")
    if variant == "flat":  # The same loss and pooling, as if every result were examined.
        train, valid = (
            part.with_role_columns(propensity=np.ones(len(part.labels))) for part in (train, valid)
        )
    return build_ranker(compose(overrides)).fit(train, valid).predict


def results(graded: RankingSet, number: int, setting: dict, systems: list[str]):
    """The two biases of a logging ranker share its seed. Settings take the five folds in turn."""
    log = simulate_clicks(graded, sessions=SESSIONS, seed=20 + number // 2, **setting)
    roles, shown = log.roles[:, number % 5], was_shown(log)
    train, valid = (log.take(shown & (roles == role)) for role in (Role.TRAIN, Role.VALIDATION))
    test = log.take(~shown & (roles == Role.TEST))
    test = replace(test, labels=test.role_columns["grade"], role_columns={})
    weighted = Measure.of(with_training_propensities(train, valid)[1], METRIC)
    for system in systems:
        start = time.process_time()
        predict = fit(system, train, valid, weighted)
        seconds, scores = time.process_time() - start, predict(valid)
        yield setting | {
            "system": system,
            "per_query": Measure.of(test, METRIC)(predict(test)).tolist(),
            "weighted": weighted.mean(scores),
            "plain": Measure.of(valid, METRIC).mean(scores),
            "seconds": round(seconds, 1),
        }


def differences(table: pl.DataFrame, ours: str, rivals: list[str]) -> pl.DataFrame:
    """In each setting, one system less the best of its rivals, with the paired standard error."""
    others = table.filter(pl.col("system").is_in(rivals))
    best = others.filter(pl.col("test") == pl.max("test").over(SETTING))
    pairs = table.filter(system=ours).join(best, on=SETTING, maintain_order="left")
    gaps = pl.col("per_query") - pl.col("per_query_right")
    error = gaps.list.std() / gaps.list.len().sqrt()
    return pairs.select(*SETTING, "system", rival="system_right", gap=gaps.list.mean(), error=error)


def report(table: pl.DataFrame) -> None:
    table = table.with_columns(test=pl.col("per_query").list.mean())
    agreement = {name: pl.corr("test", name, method="spearman") for name in ("weighted", "plain")}
    with pl.Config(tbl_rows=-1, tbl_cols=-1, float_precision=4, tbl_width_chars=200):
        print(table.pivot("system", index=list(SETTING), values="test"))
        print(differences(table, "deep", ["LightGBM", "XGBoost"]))
        print(differences(table, "lambdamart", ["LightGBM"]))
        for name in ("deep", "lambdamart"):
            for variant in ("none", "flat"):
                print(differences(table, name, [f"{name} {variant}"]))
        print(table.group_by(SETTING, maintain_order=True).agg(pl.len(), **agreement))
        print(table.group_by("system", maintain_order=True).agg(pl.mean("seconds")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a LETOR folder with five folds")
    parser.add_argument("out", type=Path, help="the Parquet file of results")
    arguments = parser.parse_args()
    graded = read_letor(arguments.data)
    rows = pl.read_parquet(arguments.out).to_dicts() if arguments.out.exists() else []
    for number, values in enumerate(SETTINGS):
        setting = dict(zip(SETTING, values, strict=True))
        wanted = SYSTEMS if setting["bias"] else SYSTEMS + WITHOUT_BIAS
        done = {row["system"] for row in rows if setting.items() <= row.items()}
        if systems := [system for system in wanted if system not in done]:
            for row in results(graded, number, setting, systems):
                rows.append(row)
                pl.DataFrame(rows).write_parquet(arguments.out)
    report(pl.DataFrame(rows))


if __name__ == "__main__":
    main()
