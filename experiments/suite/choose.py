"""Choose the members of ranker=deep on nine tables, and see how the choice does on the tenth.

Each candidate is trained alone, and every set of them is weighted as `deep` weights its members.
The figures are fair validation figures: one half of the validation queries picks the epochs and
weights for the other. No test query is scored.
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
from tables import TABLES, overrides

from neurank.data.ranking_set import Role
from neurank.evaluation.metrics import Measure
from neurank.rankers.fair_validation import crossed
from neurank.rankers.neural.member_weights import member_weights
from neurank.rankers.validation import halves
from neurank.study.config.build import build_ranker, load_data
from neurank.study.config.composer import compose
from neurank.study.cross_validation.folds import assign_roles
from neurank.study.job.inputs import Inputs

CANDIDATES = {
    "A": {"loss": "gain_pairs_mse", "bins": "auto"},
    "B": {"loss": "gain_pairs_mse", "bins": 0},
    "C": {"loss": "gain_pairs_mse", "bins": 16},
    "D": {"loss": "gain_pairs", "bins": "auto"},
    "E": {"loss": "gain_pairs", "bins": 0},
    "F": {"loss": "listnet", "bins": "auto", "noise": 0.1, "input_dropout": 0.3},
    "G": {"loss": "gain_pairs_mse", "bins": "auto", "noise": 0.1, "input_dropout": 0.3},
    "H": {"loss": "ranknet", "bins": "auto", "noise": 0.03},
}
DEEP = "ABGH"
UNSET = {"noise": None, "input_dropout": None, "ensemble": 1, "stop_on": "valid"}
MOST_ROWS = 80_000
"""Of a larger training fold, every second or third query is used, or as many as it takes."""


def folds_of(data):
    """Five folds of a small table, two of a middling one and one of a large one."""
    roles = assign_roles(data).T
    rows = len(data.labels)
    for fold in roles[:: 1 if rows < 20_000 else 3 if rows < 100_000 else 5]:
        train = data.take(fold == Role.TRAIN)
        step = -(-len(train.labels) // MOST_ROWS)
        yield train.take(np.arange(len(train)) % step == 0), data.take(fold == Role.VALIDATION)


def figures(table, arguments):
    """The figure of each candidate alone, and of each set of as many as `deep` has."""
    config = compose(["ranker=deep", *overrides(table, arguments.data), *arguments.overrides])
    inputs = Inputs(load_data(config))
    data = inputs.matrix(config, inputs.features(config), cached=True)
    deep = build_ranker(config)
    sets = [*CANDIDATES, *map("".join, combinations(CANDIDATES, len(DEEP)))]
    values = {names: [] for names in sets}
    for number, (train, valid) in enumerate(folds_of(data)):
        choices = {}
        for name, settings in CANDIDATES.items():
            stored = arguments.out / f"{table}-{number}-{name}.npy"
            if not stored.exists():
                fitted = deep.clone(**UNSET | settings).fit(train, valid)
                np.save(stored, fitted.validation_choices)
            choices[name] = np.load(stored)
        measure = Measure.of(valid, deep.metric)
        for names in sets:
            by_half = zip(np.stack([choices[x] for x in names], 1), halves(valid), strict=True)
            mixed = [member_weights(x, valid, deep.metric, half) @ x for x, half in by_half]
            values[names].extend(measure(crossed(np.array(mixed), valid)))
    return {"table": table} | {names: np.mean(found) for names, found in values.items()}


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="the folder of the data sets")
parser.add_argument("overrides", nargs="*", help="further overrides, such as cache=")
parser.add_argument("--out", type=Path, default=Path("choice"), help="where fits are kept")
parser.add_argument("--tables", nargs="+", default=list(TABLES), choices=TABLES)
arguments = parser.parse_args()
arguments.out.mkdir(exist_ok=True)

table = pl.DataFrame([figures(name, arguments) for name in arguments.tables])
table.write_csv(arguments.out / "figures.csv")


def choice(options):
    """Per table: the option that is best over the other tables, and its figure on this one."""
    values = options.to_numpy()
    best = (values.sum(axis=0) - values).argmax(axis=1)
    return pl.Series(np.array(options.columns)[best]), pl.Series(values[range(len(best)), best])


singles, ensembles = table.select(*CANDIDATES), table.drop("table", *CANDIDATES)
shown = table.select("table", *CANDIDATES, DEEP)
for kind, options in {"single": singles, "set": ensembles}.items():
    names, held_out = choice(options)
    shown = shown.with_columns(names.alias(f"{kind} chosen"), held_out.alias(f"{kind} held out"))
with pl.Config(tbl_cols=-1, tbl_rows=-1, tbl_width_chars=200, float_precision=4):
    print(shown, shown.mean(), sep="\n")
