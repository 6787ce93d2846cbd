"""Power and false alarms on simulated differences, whose variance of training is known."""

from argparse import ArgumentParser
from typing import NamedTuple

import numpy as np

from neurank.evaluation.significance import t_test
from neurank.evaluation.training_variance import Variance, training_variance

PEOPLE = 100
EFFECT = 2.83
"""The gain, in standard errors, that the plain t-test finds 80% of the time."""


class Design(NamedTuple):
    seeds: int
    folds: int
    given: bool = False


DESIGNS = {
    "Five folds, one seed": Design(1, 5),
    "Five folds, three seeds": Design(3, 5),
    "Five given folds, three seeds": Design(3, 5, given=True),
    "One split, three seeds": Design(3, 1, given=True),
}


def draw(
    random: np.random.Generator, design: Design, noise: float, fit: float, seed: float
) -> tuple[np.ndarray, Variance]:
    """Each person's difference, in standard errors of the mean, and the estimated variance.

    `noise` is the share of a figure's variance that changes with the model. `fit` and `seed` are
    what each fit's and each seed's luck add to the variance of the mean, in units of the people's.
    """
    seeds, count, given = design
    folds = np.array([random.permutation(PEOPLE) % count for _ in range(seeds)])
    if given:
        folds[:] = folds[0]
    scale = np.sqrt(PEOPLE / (1 - noise + noise / seeds))
    people = random.normal(0, scale * np.sqrt(1 - noise), PEOPLE)
    luck = random.normal(0, np.sqrt(fit * seeds * count), (seeds, count))
    luck += random.normal(0, np.sqrt(seed * seeds), (seeds, 1))

    def figures(models: np.ndarray) -> np.ndarray:
        own = random.normal(0, scale * np.sqrt(noise), folds.shape)
        return people + own + np.take_along_axis(luck, models, axis=1)

    test = figures(folds)
    validation = figures((folds - 1) % count) if count > 1 else None
    return test.mean(0), training_variance(test, folds, validation=validation)


def cell(design: Design, noise: float, gain: float = 0, fit: float = 0, seed: float = 0) -> str:
    """How often the plain test and ours fire."""
    random = np.random.default_rng(arguments.seed)
    draws = [draw(random, design, noise, fit, seed) for _ in range(arguments.draws)]
    gaps = np.array([gaps for gaps, _ in draws]) + gain
    training = Variance(*np.transpose([variance for _, variance in draws]))
    plain, ours = (100 * (p < 0.05).mean() for p in (t_test(gaps), t_test(gaps, training)))
    return f"{plain:.0f} / {ours:.0f}"


parser = ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=100)
parser.add_argument("--draws", type=int, default=2000)
arguments = parser.parse_args()

print("| Design | Noise | Power | Lucky fits, ×2 | Lucky fits, ×5 | Lucky seeds, ×2 |")
print("|---" + "|--:" * 5 + "|")
for name, design in DESIGNS.items():
    for noise in (0.5, 1):
        cells = [cell(design, noise, gain=EFFECT), *(cell(design, noise, fit=n) for n in (1, 4))]
        cells.append(cell(design, noise, seed=1) if min(design.seeds, design.folds) > 1 else "")
        print(f"| {name} | {noise:.0%} | {' | '.join(cells)} |", flush=True)
