"""Train on simulated clicks over graded data, and test on the true grades of its first fold.

Each result is added to a CSV file as it comes, and one that is there already is not run again.
"""

import argparse
import time
from dataclasses import replace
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

METRIC, SESSIONS, SEED, TREES = "ndcg@10", 10, 10, 200
SETTING = ("logging_queries", "shuffle", "bias")
SETTINGS = [(queries, 0.5, bias) for queries in (2, 10, 100) for bias in (1.0, 2.0)]
SETTINGS += [(10, 0.0, 1.0), (10, 0.5, 0.0), (10, 0.0, 0.0)]
OURS = {
    "deep": ["ranker=deep"],
    "lambdamart": ["ranker=lambdamart"],
    "mart": ["ranker=mart"],
    "linear": ["ranker=linear"],
    "ranknet": ["ranker=ranknet"],
    "deep none": ["ranker=deep", "ranker.correction=none"],
    "lambdamart none": ["ranker=lambdamart", "ranker.correction=none"],
    "linear none": ["ranker=linear", "ranker.correction=none"],
}
SYSTEMS = ["logger", "LightGBM", "XGBoost", *OURS]


def fit_lightgbm(train: RankingSet):
    settings = {"objective": "lambdarank", "learning_rate": 0.05, "num_leaves": 15}
    settings |= {"min_data_in_leaf": 50, "feature_fraction": 0.7, "num_threads": 1, "verbosity": -1}
    positions = train.role_columns["position"].astype(np.int32)
    rows = lightgbm.Dataset(train.matrix, train.labels, group=train.sizes, position=positions)
    booster = lightgbm.train(settings, rows, TREES)
    return lambda data: booster.predict(data.matrix, num_threads=1)


def fit_xgboost(train: RankingSet):
    settings = {"objective": "rank:ndcg", "lambdarank_unbiased": True, "eta": 0.05, "max_depth": 4}
    settings |= {"colsample_bytree": 0.7, "nthread": 1}
    train = in_shown_order(train, "lambdarank_unbiased")
    rows = xgboost.QuantileDMatrix(train.matrix, train.labels, group=train.sizes, nthread=1)
    booster = xgboost.train(settings, rows, TREES)
    return lambda data: booster.inplace_predict(data.matrix)


def fit(system: str, train: RankingSet, valid: RankingSet):
    """A function from a `RankingSet` to its scores."""
    if system == "logger":
        return lambda data: data.baselines["logged_order"]
    if system in OURS:
        ranker = build_ranker(compose([*OURS[system], f"metric={METRIC}", "threads=1"]))
        return ranker.fit(train, valid).predict
    return fit_lightgbm(train) if system == "LightGBM" else fit_xgboost(train)


def results(graded: RankingSet, setting: dict, systems: list[str]):
    log = simulate_clicks(graded, sessions=SESSIONS, seed=SEED, **setting)
    roles, shown = log.roles[:, 0], was_shown(log)
    train, valid = (log.take(shown & (roles == role)) for role in (Role.TRAIN, Role.VALIDATION))
    test = log.take(~shown & (roles == Role.TEST))
    test = replace(test, labels=test.role_columns["grade"], role_columns={})
    weighted = with_training_propensities(train, valid)[1]
    for system in systems:
        start = time.process_time()
        predict = fit(system, train, valid)
        seconds, scores = time.process_time() - start, predict(valid)
        yield setting | {
            "system": system,
            "test": Measure.of(test, METRIC).mean(predict(test)),
            "weighted": Measure.of(weighted, METRIC).mean(scores),
            "plain": Measure.of(valid, METRIC).mean(scores),
            "seconds": round(seconds, 1),
        }


def report(table: pl.DataFrame) -> None:
    agreement = {name: pl.corr("test", name, method="spearman") for name in ("weighted", "plain")}
    with pl.Config(tbl_rows=-1, tbl_cols=-1, float_precision=4, tbl_width_chars=200):
        print(table.pivot("system", index=list(SETTING), values="test"))
        print(table.group_by(SETTING, maintain_order=True).agg(pl.len(), **agreement))
        print(table.group_by("system", maintain_order=True).agg(pl.mean("seconds")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a LETOR folder")
    parser.add_argument("out", type=Path, help="the CSV file of results")
    parser.add_argument("--systems", nargs="*", default=SYSTEMS, choices=SYSTEMS)
    arguments = parser.parse_args()
    graded = read_letor(arguments.data)
    rows = pl.read_csv(arguments.out).to_dicts() if arguments.out.exists() else []
    for values in SETTINGS:
        setting = dict(zip(SETTING, values, strict=True))
        done = {row["system"] for row in rows if setting.items() <= row.items()}
        if setting["bias"]:  # It trains on every session, which is slow.
            done.add("deep none")
        if systems := [system for system in arguments.systems if system not in done]:
            for row in results(graded, setting, systems):
                rows.append(row)
                pl.DataFrame(rows).write_csv(arguments.out)
    report(pl.DataFrame(rows))


if __name__ == "__main__":
    main()
