"""What `ranker=xgboost` and `ranker=catboost` add to their library's own CPU time."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import catboost
import numpy as np
import xgboost

from neurank import CatBoost, RankingSet, XGBoost, read_letor
from neurank.data.ranking_set import Role
from neurank.study.folds import assign_roles

TREES = 200
XGBOOST = {"max_depth": 5, "learning_rate": 0.05, "subsample": 0.7, "colsample_bytree": 0.7}


def direct_xgboost(train: RankingSet, valid: RankingSet, test: RankingSet) -> None:
    ranker = xgboost.XGBRanker(
        n_estimators=TREES, reg_lambda=10, eval_metric="ndcg@10", n_jobs=1, **XGBOOST
    )
    checks = {"eval_set": [(valid.matrix, valid.labels)], "eval_group": [valid.sizes]}
    ranker.fit(train.matrix, train.labels, group=train.sizes, verbose=False, **checks)
    ranker.predict(test.matrix)


def direct_catboost(train: RankingSet, valid: RankingSet, test: RankingSet) -> None:
    top = train.labels.max()
    pools = [
        catboost.Pool(d.matrix, d.labels / top, group_id=d.query_index) for d in (train, valid)
    ]
    ranker = catboost.CatBoostRanker(
        iterations=TREES,
        learning_rate=0.05,
        eval_metric="NDCG:top=10",
        thread_count=1,
        allow_writing_files=False,
        verbose=False,
    )
    ranker.fit(pools[0], eval_set=pools[1]).predict(test.matrix, thread_count=1)


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+", help="LETOR folders or files")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    shared = {"metric": "ndcg@10", "early_stopping_rounds": TREES}
    pairs = {
        "xgboost": (XGBoost(n_estimators=TREES, **XGBOOST, **shared), direct_xgboost),
        "catboost": (CatBoost(iterations=TREES, **shared), direct_catboost),
    }
    print("| Data | Ranker | CPU s | The library directly | Ratio |\n|---|---|--:|--:|--:|")
    for path in arguments.paths:
        data = read_letor(path)
        roles = assign_roles(data)[:, 0]
        fold = [data.take(roles == role) for role in (Role.TRAIN, Role.VALIDATION, Role.TEST)]
        for name, (ranker, direct) in pairs.items():
            ranker.warm_up()

            def wrapped(train, valid, test, ranker=ranker):
                ranker.clone().fit(train, valid).predict(test)

            times = [
                [seconds(w, *fold) for w in (wrapped, direct)] for _ in range(arguments.repeats)
            ]
            ours, theirs = np.median(times, axis=0)
            print(f"| `{path.name}` | `{name}` | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
