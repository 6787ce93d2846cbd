"""Run three networks and three tree libraries at their defaults on every table, and sum up."""

import argparse
import subprocess
from pathlib import Path

import polars as pl
from tables import TABLES, overrides

from neurank import compare

NETWORKS, TREES = ["deep", "ranknet", "listnet"], ["catboost", "xgboost", "lambdamart"]


def figures(table, folder):
    (board,) = compare(folder).boards
    rows = {row.summary.ranker: row for row in board.configurations}
    tests = {name: rows[name].test[board.metric] for name in (*NETWORKS, *TREES) if name in rows}
    seconds = {f"{name} s": rows[name].cpu_seconds for name in ("deep", "catboost") if name in rows}
    baselines = [row for row in board.rows if row not in board.configurations]
    combined = {row.name: row.test[board.metric] for row in board.leading}
    combined["baseline"] = max(row.test[board.metric] for row in baselines)
    return {"table": table} | tests | combined | seconds


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="the folder of the data sets")
parser.add_argument("overrides", nargs="*", help="further overrides, such as seed=200")
parser.add_argument("--out", type=Path, default=Path("suite"), help="gets a folder per table")
parser.add_argument("--tables", nargs="+", default=list(TABLES), choices=TABLES)
arguments = parser.parse_args()

for table in arguments.tables:
    sweep = {"ranker": ",".join(NETWORKS + TREES), "seed": "200,201,202"}
    sweep |= {"without_personal": "false", "out": str(arguments.out / table)}
    sweep |= dict(override.split("=", 1) for override in arguments.overrides)
    settings = [f"{name}={value}" for name, value in sweep.items()]
    subprocess.run(
        ["neurank", "run", "-m", *overrides(table, arguments.data), *settings], check=True
    )

summary = pl.DataFrame([figures(table, arguments.out / table) for table in arguments.tables])
with pl.Config(tbl_cols=-1, tbl_rows=-1, tbl_width_chars=200, float_precision=4):
    print(summary, summary.mean(), sep="\n")
