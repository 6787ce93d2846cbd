"""Where does a configuration beat the median of other systems' runs? Maps P@5 by city."""

import argparse

import polars as pl
from matplotlib.figure import Figure
from scipy.stats import f_oneway, spearmanr

from neurank.data.formats.trec_files import read_run
from neurank.evaluation.runs import evaluate
from neurank.results.store import read_jobs

MARGIN = 0.1
PLACE = {f"context/{name}": name for name in ("city", "latitude", "longitude")}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("results", help="a result folder with cmu and svr jobs")
parser.add_argument("picture")
parser.add_argument("runs", nargs="+", help="TREC runs on the same requests")
arguments = parser.parse_args()

jobs = [
    job
    for job in read_jobs(arguments.results)[0]
    if (job.summary["features"], job.summary["ranker"]) == ("cmu", "svr")
]
theirs = (
    pl.concat(evaluate(jobs[0].judgements(), read_run(path), ["p@5"]) for path in arguments.runs)
    .group_by("query")
    .agg(median=pl.median("p@5"))
)
requests = (
    pl.concat(job.queries.filter(part="test") for job in jobs)
    .rename(PLACE)
    .group_by("query", *PLACE.values())
    .agg(ours=pl.mean("p@5"))
    .join(theirs, on="query")
    .with_columns(gain=(pl.col("ours") - pl.col("median")).round(9))
)
cities = requests.group_by(*PLACE.values()).agg(pl.mean("gain").round(9), pl.len(), gains="gain")
groups = {
    "better": (pl.col("gain") > MARGIN, "*", "#1b9e77"),
    "worse": (pl.col("gain") < -MARGIN, "s", "#c2453d"),
    f"within {MARGIN}": (pl.col("gain").abs() <= MARGIN, "o", "#8a93a0"),
}

print(f"P@5 {requests['ours'].mean():.4f}; the median of the runs {requests['median'].mean():.4f}")
print(f"{len(cities)} cities, {(cities['len'] == 1).sum()} of them with one request")
print(f"Do cities differ? One-way ANOVA p = {f_oneway(*cities['gains'].to_list()).pvalue:.3f}")
for axis in ("latitude", "longitude"):
    found = spearmanr(cities[axis], cities["gain"])
    print(f"Spearman with {axis}: {found.statistic:+.2f}, p = {found.pvalue:.2f}")

figure = Figure((7, 4.2), layout="constrained")
axes = figure.add_subplot(xlabel="Longitude", ylabel="Latitude", aspect=1.25)
for name, (condition, marker, colour) in groups.items():
    some = cities.filter(condition)
    label = f"{name} ({len(some)})"
    axes.scatter(some["longitude"], some["latitude"], 30, colour, marker=marker, label=label)
    print(label)
axes.spines[["top", "right"]].set_visible(False)
figure.legend(loc="outside lower center", ncols=3, frameon=False)
figure.savefig(arguments.picture, dpi=130)
