"""How often the paired test fires between models that are equally good, and what it still finds."""

import logging
import pickle
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pool as pools
from pool import METRIC, pool

from neurank import feature_set
from neurank.data.demo import simulate
from neurank.data.letor import read_letor
from neurank.data.ranking_set import RankingSet
from neurank.data.trec import read_trec2015
from neurank.evaluation.significance import randomisation_test, t_test
from neurank.report.rows import LEVEL, Pair, Row
from neurank.results.selection import QueryMetrics

Pool = list[list[QueryMetrics]]

NULLS = {
    "seeds, ListNet": (pools.listnet, pools.unchanged, 12),
    "seeds, trees": (pools.trees, pools.unchanged, 24),
    "noisy features": (pools.linear, pools.noisy_features, 50),
    "noise column": (pools.linear, pools.noise_column, 50),
    "random labels": (pools.linear, pools.some_columns, 150),
}
BLOCK = 5
"""How many models share one shuffle of the labels. Only those are paired."""
SIGNAL = 0.25
"""The weight of the label in the planted column."""
SHIFT = 0.02
"""The planted gain in nDCG@5."""

parser = ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="a folder that holds trec2015 and mq2008")
parser.add_argument("--seed", type=int, default=100)
parser.add_argument("--cache", type=Path, default=Path("results/false_alarms"))
arguments = parser.parse_args()


@cache
def load(name: str) -> RankingSet:
    if name == "mq2008":
        return read_letor(arguments.data / name)
    if name == "trec2015":
        return feature_set("full").fit_transform(read_trec2015(arguments.data / name))
    people = 50 if name == "small" else 200
    return feature_set("full").fit_transform(simulate(people=people, seed=arguments.seed))


def fitted(name: str, null: str) -> tuple[Pool, np.ndarray]:
    """A null's pool on one data set, and each query's person. It is fitted once."""
    path = arguments.cache / f"{name} {null} {arguments.seed}.pickle"
    if not path.exists():
        planted = pools.linear, partial(pools.noise_column, signal=SIGNAL), 20
        data, (ranker, vary, size) = load(name), NULLS.get(null, planted)
        # With given folds, a deterministic ranker's seeds are copies.
        copies = 3 if name == "mq2008" and ranker is pools.linear else 1
        fit = partial(pool, ranker=ranker, vary=vary, seeds=3 // copies)
        if name == "small":
            fit, size = partial(fit, folds="people", seeds=1), 24
        if null == "random labels":
            members = []
            for seed in range(arguments.seed, arguments.seed + size // BLOCK):
                shuffled = pools.shuffled_labels(data, np.random.default_rng([seed, 1, 1]))
                members += fit(shuffled, size=BLOCK, seed=seed)
        else:
            members = fit(data, size=size, seed=arguments.seed)
        members = [copies * repeats for repeats in members]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps((members, data.people.rank("dense").to_numpy())))
    return pickle.loads(path.read_bytes())


def fired(
    ours: Sequence[QueryMetrics], theirs: Sequence[QueryMetrics], people: np.ndarray
) -> list[bool]:
    """Whether the plain test and ours fire: as the rows are, then with `SHIFT` added to one."""
    rows = (Row("", "configuration", repeats) for repeats in (ours, theirs))
    pair = Pair(*rows, METRIC, people)
    gaps = pair.differences + np.array([[0], [SHIFT]])
    swapped = randomisation_test(pair.differences, 399, training=pair.training)
    plain, full = t_test(gaps), t_test(gaps, pair.training)
    return [p < LEVEL for p in (plain[0], full[0], swapped, plain[1], full[1])]


def rates(
    ours: Sequence[QueryMetrics], theirs: Sequence[QueryMetrics], people: np.ndarray, seeds: int
):
    """`fired`, averaged over all the ways to cut the repeats into runs of `seeds`."""
    cuts = (slice(start, start + seeds) for start in range(0, len(ours), seeds))
    return np.mean([fired(ours[cut], theirs[cut], people) for cut in cuts], axis=0)


def line(title: str, members: Pool, people: np.ndarray, seeds: int) -> np.ndarray:
    """Print the rates over all pairs. Pairs share members, so the error is a jackknife's."""
    pairs = np.array(list(combinations(range(len(members)), 2)))
    units = pairs
    if "random labels" in title:
        pairs = pairs[pairs[:, 0] // BLOCK == pairs[:, 1] // BLOCK]
        units = pairs // BLOCK
    found = np.array([rates(members[a], members[b], people, seeds) for a, b in pairs])
    without = [found[(units != unit).all(1)].mean(0) for unit in np.unique(units)]
    mean, error = 100 * found.mean(0), 100 * np.std(without, 0) * np.sqrt(len(without) - 1)
    print(
        f"| {title} | {seeds} | {len(members)} | {mean[0]:.1f} ± {error[0]:.1f} | "
        f"{mean[1]:.1f} ± {error[1]:.1f} | {mean[2]:.1f} | {mean[3]:.0f} | {mean[4]:.0f} |",
        flush=True,
    )
    return np.array([mean, error])


def first_fold(members: Pool, people: np.ndarray) -> tuple[Pool, np.ndarray]:
    kept = members[0][0].test_folds == 1
    return [[one.tested_on(kept) for one in repeats] for repeats in members], people[kept]


def heading(first: str) -> None:
    print(
        f"\n| {first} | Seeds | Models | Plain | Ours | Randomisation | Plain power | Our power |"
    )
    print("|---" + "|--:" * 7 + "|")


def cases() -> Iterator[tuple[str, str]]:
    for name, null in product(("trec2015", "mq2008", "simulated"), NULLS):
        if null != "seeds, ListNet" or name == "trec2015":
            yield name, null


def main() -> None:
    logging.disable(logging.WARNING)  # One person often lacks a column, and each fit would say so.
    for seeds in (1, 3):
        heading("Data, null")
        found = np.array([line(", ".join(case), *fitted(*case), seeds) for case in cases()])
        mean, error = found[:, 0].mean(0), np.linalg.norm(found[:, 1], axis=0) / len(found)
        print(
            f"| **Mean** | {seeds} | | {mean[0]:.1f} ± {error[0]:.1f} | {mean[1]:.1f} ± "
            f"{error[1]:.1f} | {mean[2]:.1f} | {mean[3]:.0f} | {mean[4]:.0f} |"
        )
    heading("Split, null")
    for null, seeds in product(list(NULLS)[1:], (1, 3)):
        if seeds == 1 or null == "seeds, trees":
            line(f"One fold of mq2008, {null}", *first_fold(*fitted("mq2008", null)), seeds)
    for null in ("noisy features", "noise column"):
        line(f"One person out, simulated, {null}", *fitted("small", null), 1)
    print("\n| Data | Seeds | Gain | Plain power | Our power |\n|---|--:|--:|--:|--:|")
    for name, seeds in product(("trec2015", "mq2008", "simulated"), (1, 3)):
        (better, people), (others, _) = fitted(name, "planted"), fitted(name, "noise column")
        # Members of the same number drew the same noise.
        pairs = list(product(better, others[len(better) : 2 * len(better)]))
        gain = np.mean([a[0].test[METRIC].mean() - b[0].test[METRIC].mean() for a, b in pairs])
        plain, ours, *_ = 100 * np.mean([rates(a, b, people, seeds) for a, b in pairs], axis=0)
        print(f"| {name} | {seeds} | {gain:+.3f} | {plain:.0f} | {ours:.0f} |", flush=True)


main()
