"""A refit against its job's model, on searches that are later than all that either has seen.

python experiments/refit/run.py DATA/expedia/searches.parquet FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import ttest_rel

from neurank import Model, from_frame, refit, run
from neurank.evaluation.metrics import Measure

RANKERS = ("linear", "lambdamart", "deep")
METRIC = "ndcg@10"
PERIODS, FIRST_LATER = 5, 2
ROLES = {"query": "srch_id", "document": "prop_id", "label": "click_bool"}
AFTER_RANKING = ("booking_bool", "gross_bookings_usd", "position")


def figures(earlier: pl.DataFrame, later: pl.DataFrame, folder: Path) -> pl.DataFrame:
    """Each later search's figure under each model."""
    folder.mkdir(parents=True, exist_ok=True)
    earlier.write_parquet(folder / "earlier.parquet")
    common = ["data=frame", f"data.path={folder}/earlier.parquet", "data.time=date_time"]
    common += [f"data.{role}={column}" for role, column in ROLES.items()]
    common += [f"metric={METRIC}", "threads=1", f"out={folder}/results"]
    sources = {name: run(*common, f"ranker={name}").path for name in RANKERS}
    tables = []
    for name, source in (sources | {"blend": folder / "results"}).items():
        refit(source, out=folder / name)
        models = {"job": Model.load(source), "refit": Model.load(folder / name)}
        data = from_frame(later, **ROLES, model_columns=models["job"].column_kinds)
        measure = Measure.of(data, METRIC)
        values = {kind: measure(model.predict(data)) for kind, model in models.items()}
        tables.append(pl.DataFrame(values).with_columns(model=pl.lit(name)))
    return pl.concat(tables)


def main() -> None:
    file, folder = map(Path, sys.argv[1:])
    log = pl.read_parquet(file).drop(AFTER_RANKING)
    moment = log["date_time"].rank("dense") - 1
    period = moment * PERIODS // moment.n_unique()
    tables = [
        figures(log.filter(period < later), log.filter(period == later), folder / f"period{later}")
        for later in range(FIRST_LATER, PERIODS)
    ]
    for (name,), rows in pl.concat(tables).group_by("model", maintain_order=True):
        job, again = rows["job"].to_numpy(), rows["refit"].to_numpy()
        test = ttest_rel(again, job)
        low, high = test.confidence_interval()
        print(
            f"{name}: {len(rows):,} searches, job {job.mean():.4f}, refit {again.mean():.4f}, "
            f"{np.mean(again - job):+.4f} ({low:+.4f} to {high:+.4f}), p={test.pvalue:.3f}"
        )


if __name__ == "__main__":
    main()
