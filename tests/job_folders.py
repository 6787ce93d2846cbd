"""Job folders as docs/results.md describes them, made from scores without training anything."""

import zlib
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl

from neurank.data.ranking_set import LabelScale
from neurank.io.checksums import checksum, write_checked
from neurank.results.query_metrics import means, metrics_per_query
from neurank.results.store import StoredJob

METRICS = ["ndcg@5", "p@5", "mrr"]
FAMILIES = {"ranknet": "neural", "listnet": "neural", "lambdamart": "trees", "mart": "trees"}
DOCUMENTS, FOLDS = 8, 5
_clock = count()


def short_digest(*values):
    return f"{zlib.crc32(repr(values).encode()):08x}"


@dataclass
class Sweep:
    """Simulated jobs on one data set. Person 0 has two queries, and everyone else one."""

    folder: Path
    data: str = "town"
    size: int = 60
    label_seed: int = 0
    convention: str = "default"
    rows: pl.DataFrame = field(init=False)

    def __post_init__(self):
        random = np.random.default_rng(self.label_seed)
        query = np.repeat(np.arange(self.size), DOCUMENTS)
        labels = random.integers(3, size=len(query)).astype(float)
        self.rows = pl.DataFrame(
            {
                "query": [f"q{number:03}" for number in query],
                "document": [f"{self.data}{number % DOCUMENTS}" for number in range(len(query))],
                "label": labels,
                "person": (query - 1).clip(min=0),
                "baseline/popularity": random.normal(size=len(query)),
            }
        )

    def job(
        self,
        ranker="linear",
        skill=0.0,
        seed=0,
        features="full",
        settings=None,
        baseline_skill=0.3,
        **summary,
    ):
        """A job whose scores are `skill` times the label, plus noise. So are its baseline's."""
        settings = settings or {}
        overrides = {key: value for key, value in settings.items() if not key.endswith("seed")}
        configuration = short_digest(self.data, features, ranker, overrides)
        noise = np.random.default_rng(int(short_digest(configuration, seed, settings), 16))
        people = self.rows["person"].to_numpy()
        part = np.random.default_rng(seed).permutation(self.size - 1)[people] % FOLDS
        scores = pl.concat(
            self.rows.with_columns(
                part=pl.lit(name),
                fold=(part - shift) % FOLDS + 1,
                score=skill * self.rows["label"] + noise.normal(size=len(part)),
            )
            for shift, name in enumerate(["test", "validation"])
        )
        scores = scores.with_columns(
            pl.col("baseline/popularity") + baseline_skill * pl.col("label")
        )
        about = self.rows.unique("query").select(
            "query",
            pl.col("person").cast(pl.String),
            pl.when(pl.col("person") % 2 == 0)
            .then(pl.lit("summer"))
            .otherwise(pl.lit("<b>winter</b>"))
            .alias("context/season"),
        )
        queries = metrics_per_query(scores, METRICS, self.convention, LabelScale(1, 2))
        queries = queries.join(about, on="query", maintain_order="left")

        tick = next(_clock)
        path = self.folder / f"job-seed{seed}-{short_digest(configuration, tick)}"
        path.mkdir(parents=True)
        scores.drop("person").write_parquet(path / "scores.parquet")
        queries.write_parquet(path / "queries.parquet")
        (path / "curves.csv").write_text(
            "fold,curve,step,value\n1,validation,1,0.5\n1,validation,2,0.6\n1,loss,1,0.9\n"
        )
        summary = {
            "format": 2,
            "data": self.data,
            "simulated": False,
            "features": features,
            "ranker": ranker,
            "family": FAMILIES.get(ranker, "linear"),
            "seed": seed,
            "metric": "ndcg@5",
            "convention": self.convention,
            "scale": {"relevant_from": 1.0, "max_label": 2.0},
            "test": means(queries, "test", METRICS),
            "validation": means(queries, "validation", METRICS),
            "baselines": {
                name: means(queries, "test", METRICS, f"baseline/{name}/")
                for name in ("random", "popularity")
            },
            "importance": {},
            "settings": {"features": features, "ranker": ranker, "seed": seed} | settings,
            "overrides": overrides,
            "seeds": {"seed": seed, "split.seed": seed}
            | {k: v for k, v in settings.items() if k not in overrides},
            "configuration": configuration,
            "judgements": short_digest(self.label_seed, self.size),
            "split": short_digest(seed, self.size),
            "sources": {"data": "", "code": "", "own": ""},
            "trials": 0,
            "cpu_seconds": 2.0,
            "finished": f"2027-01-01T00:00:00.{tick:06}+00:00",
            "versions": {"neurank": "0.1.0"},
            "files": {file.name: checksum(file) for file in path.iterdir()},
        } | summary
        write_checked(path / "metrics.json", summary)
        return StoredJob.open(path)
