"""The blend and the selected row against the strongest baseline, without and with it as a rival."""

import gzip
import json
import logging
from argparse import ArgumentParser
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from neurank import feature_set, read_frame, read_letor
from neurank.data.ranking_set import RankingSet
from neurank.data.trec import read_trec2015
from neurank.data.yelp import read_yelp
from neurank.rankers.linear import Linear
from neurank.rankers.trees import LambdaMart
from neurank.report.comparison import compare
from neurank.report.results import as_jobs
from neurank.study.cross_validation import cross_validate

REGIONS = {
    "north": lambda venue: venue["latitude"] > 42.0,
    "south": lambda venue: venue["latitude"] <= 41.87,
    "west": lambda venue: venue["longitude"] < -87.95,
}
TABLES = [*REGIONS, "yelp_il", "trec2015", "wikitables", "target_types", "mq2008"]


def region(folder: Path, holds: Callable[[dict], bool], out: Path) -> Path:
    """Write a part of Yelp's files to `out`."""
    venues: set[str] = set()
    for kind in ("business", "review", "user"):
        name = f"yelp_academic_dataset_{kind}.json"
        with gzip.open(folder / f"{name}.gz") as lines:
            rows = [json.loads(line) for line in lines]
        if kind == "business":
            venues = {row["business_id"] for row in rows if holds(row)}
        kept = (row for row in rows if kind == "user" or row["business_id"] in venues)
        (out / name).write_text("\n".join(map(json.dumps, kept)))
    return out


def load(root: Path, name: str) -> RankingSet:
    folder = root / name
    if name in REGIONS:
        with TemporaryDirectory() as out:
            venues = read_yelp(region(root / "yelp_il", REGIONS[name], Path(out)))
        return feature_set("full").fit_transform(venues)
    if read := {"yelp_il": read_yelp, "trec2015": read_trec2015}.get(name):
        return feature_set("full").fit_transform(read(folder))
    if name == "mq2008":
        return read_letor(folder)
    qrels = folder / "qrels.txt" if name == "target_types" else None
    return read_frame(folder / "features.parquet", qrels=qrels)


parser = ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="a folder that holds the data sets")
parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
arguments = parser.parse_args()
logging.disable(logging.WARNING)

print(
    "| Table | Queries | Baseline | `blend`, without | `blend` | `selected`, without | `selected` |"
)
print("|---" + "|--:" * 6 + "|")
for name in arguments.tables:
    data = load(arguments.data, name)
    metric = "ndcg@20" if name == "wikitables" else "ndcg@5"
    convention = "trec_eval" if name in ("wikitables", "target_types") else "default"
    results = [
        cross_validate(ranker(seed=seed, metric=metric), data, convention=convention)
        for ranker in (Linear, LambdaMart)
        for seed in range(1 if name == "mq2008" else 3)
    ]
    jobs, _ = as_jobs(results)
    alone = [replace(job, summary=replace(job.summary, rival_baselines=[])) for job in jobs]
    without, board = compare(alone).boards[0], compare(jobs).boards[0]
    baseline = max(row.test[metric] for row in board.rows if row.kind == "baseline")
    rows = without.blend, board.blend, without.selected, board.selected
    leads = " | ".join(f"{row.test[metric] - baseline:+.4f}" for row in rows)
    print(f"| {name} | {len(data)} | {baseline:.4f} | {leads} |", flush=True)
