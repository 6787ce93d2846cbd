"""CPU time and quality of RankLib's eight rankers, here and in RankLib, on a LETOR folder."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import lightgbm
import numpy as np

from neurank.data.letor import read_letor, write_letor
from neurank.data.ranking_set import RankingSet, Role
from neurank.evaluation.metrics import Measure
from neurank.rankers.linear.adarank import AdaRank
from neurank.rankers.linear.coordinate_ascent import CoordinateAscent
from neurank.rankers.rankboost import RankBoost
from neurank.rankers.ranklib.reading import read_model
from neurank.rankers.trees import LambdaMart, Mart, RandomForest, load_booster
from neurank.study.cross_validation.folds import assign_roles

METRIC = "ndcg@10"
RANKLIB_NUMBERS = {
    "mart": 0,
    "lambdamart": 6,
    "random_forest": 8,
    "rankboost": 2,
    "adarank": 3,
    "coordinate_ascent": 4,
    "ranknet": 1,
    "listnet": 7,
}
TREES = {"mart": Mart, "lambdamart": LambdaMart, "random_forest": RandomForest}
TREE_SETTINGS = (
    *("objective", "boosting", "num_leaves", "learning_rate", "min_data_in_leaf", "max_bin"),
    *("bagging_fraction", "bagging_freq", "feature_fraction", "feature_fraction_bynode"),
    *("force_col_wise", "force_row_wise"),
)

Folds = list[list[RankingSet]]


def child_seconds(*command: object) -> float:
    """Run a command, and return the user and system time of all its threads."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stdout[-2000:] + done.stderr[-2000:])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def sweep(path: Path, seeds: range, out: Path) -> float:
    return child_seconds(
        Path(sys.executable).with_name("neurank"),
        *("run", "-m", "data=letor", f"data.path={path}", f"metric={METRIC}", f"out={out}"),
        f"seed={','.join(map(str, seeds))}",
        "experiment=rankers",
        "features=full",
    )


def ranklib(jar: Path, name: str, folds: Folds, scratch: Path) -> tuple[float, float]:
    """RankLib's test figure, and its CPU time for training, a process a fold."""
    values, seconds = [], 0.0
    for train, valid, test in folds:
        write_letor(train, scratch / "train.txt")
        write_letor(valid, scratch / "valid.txt")
        seconds += child_seconds(
            *("java", "-jar", jar, "-ranker", RANKLIB_NUMBERS[name], "-metric2t", METRIC.upper()),
            *("-train", scratch / "train.txt", "-validate", scratch / "valid.txt"),
            *("-save", scratch / "model.txt"),
        )
        values.extend(Measure.of(test, METRIC)(read_model(scratch / "model.txt").predict(test)))
    return float(np.mean(values)), seconds


def against_lightgbm(name: str, folds: Folds) -> tuple[float, float]:
    """CPU time to fit and score: ours, and LightGBM's for as many trees with its own nDCG."""
    ours = direct = 0.0
    for train, valid, test in folds:
        start = time.process_time()
        ranker = TREES[name](metric=METRIC, preset="ranklib").fit(train, valid)
        ranker.predict(test)
        ours += time.process_time() - start

        used = load_booster(ranker.model_).params
        params = {name: used[name] for name in TREE_SETTINGS} | {"num_threads": 1, "verbosity": -1}
        params |= {"metric": "ndcg", "eval_at": 10, "lambdarank_truncation_level": 10}
        params |= {"num_iterations": len(ranker.curves_["validation"]), "early_stopping_round": 0}
        kept = load_booster(ranker.model_).num_trees()
        start = time.process_time()
        sets = [lightgbm.Dataset(d.matrix, d.labels, group=d.sizes) for d in (train, valid)]
        booster = lightgbm.train(params, sets[0], valid_sets=sets[1:])
        booster.predict(test.matrix, num_iteration=kept, num_threads=1)
        direct += time.process_time() - start
    return ours, direct


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="a LETOR folder")
    parser.add_argument("--jar", type=Path, required=True, help="RankLib's jar")
    parser.add_argument(
        "--seeds", type=int, default=3, help="seeds for quality; the first is timed"
    )
    arguments = parser.parse_args()
    names, data = list(RANKLIB_NUMBERS), read_letor(arguments.path)
    parts = (Role.TRAIN, Role.VALIDATION, Role.TEST)
    folds = [
        [data.take(roles == part) for part in parts] for roles in assign_roles(data, None, 0).T
    ]
    few = folds[0][0].take(range(20))
    for compiled in (AdaRank(), CoordinateAscent(), RankBoost()):
        compiled.fit(few, few).predict(few)  # Fills numba's cache.

    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "results")
        theirs = {name: ranklib(arguments.jar, name, folds, Path(folder)) for name in names}
        total = sweep(arguments.path, range(1), out)
        if arguments.seeds > 1:
            sweep(arguments.path, range(1, arguments.seeds), out)
        jobs = [json.loads(path.read_text()) for path in out.glob("[!.]*/metrics.json")]

    print(f"| Ranker | nDCG@10, {arguments.seeds} seeds | RankLib | CPU s | RankLib |")
    print("|---|---|---|---|---|")
    rows = []
    for name in names:
        own = sorted((job for job in jobs if job["ranker"] == name), key=lambda job: job["seed"])
        quality = np.mean([job["test"][METRIC] for job in own])
        rows.append((quality, theirs[name][0], own[0]["cpu_seconds"], theirs[name][1]))
        print("| `{}` | {:.4f} | {:.4f} | {:.1f} | {:.1f} |".format(name, *rows[-1]))
    means, sums = np.mean(rows, axis=0), np.sum(rows, axis=0)
    print(f"| Start-up, reading and writing | | | {total - sums[2]:.1f} | |")
    print(f"| All | {means[0]:.4f} | {means[1]:.4f} | {total:.1f} | {sums[3]:.1f} |")
    print(f"\nRankLib takes {sums[3] / total:.1f} times the CPU time of the whole command.")

    print("\n| Ranker | CPU s | LightGBM directly | Ratio |\n|---|---|---|---|")
    for name in TREES:
        ours, direct = against_lightgbm(name, folds)
        print(f"| `{name}` | {ours:.2f} | {direct:.2f} | {ours / direct:.2f} |")


if __name__ == "__main__":
    main()
