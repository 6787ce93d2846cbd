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
from folds import ONE_NETWORK, deep_and_folds
from tables import TABLES

from neurank.evaluation.metrics import Measure
from neurank.rankers.fair_validation import crossed
from neurank.rankers.neural.member_weights import member_weights
from neurank.rankers.validation import halves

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


def figures(table, arguments):
    """The figure of each candidate alone, and of each set of as many as `deep` has."""
    deep, folds = deep_and_folds(table, arguments)
    sets = [*CANDIDATES, *map("".join, combinations(CANDIDATES, len(DEEP)))]
    values = {names: [] for names in sets}
    for number, (train, valid) in enumerate(folds):
        choices = {}
        for name, settings in CANDIDATES.items():
            stored = arguments.out / f"{table}-{number}-{name}.npy"
            if not stored.exists():
                fitted = deep.clone(**ONE_NETWORK | settings).fit(train, valid)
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
