"""Read the job folders of a result folder. docs/results.md describes the format."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self

import polars as pl

from neurank.errors import FileError
from neurank.io.checksums import checksum, digest, read_checked
from neurank.results.job_files import MODULES, damaged, jobs_in, read_config
from neurank.results.means_table import MeansTable
from neurank.results.summary import Summary
from neurank.upgrade import FORMAT, upgraded_summary

CURVES = pl.Schema({"fold": pl.Int64, "curve": pl.String, "step": pl.Int64, "value": pl.Float64})
TRIALS = pl.Schema(
    {"fold": pl.Int64, "number": pl.Int64, "settings": pl.String}
    | dict.fromkeys(("validation", "fair_validation", "cpu_seconds"), pl.Float64)
)
EVERYTHING = ("",)


@dataclass(frozen=True, eq=False, repr=False)
class StoredJob:
    """A finished job. `summary` is its `metrics.json`; the tables are read on first use."""

    path: Path
    summary: Summary
    name: str | None = None
    """The name of its row in a report, if the user gave one."""

    @classmethod
    def open(cls, path: str | PathLike[str], only: tuple[str, ...] = EVERYTHING) -> Self:
        """Read a job folder, or raise a `FileError` that says what is wrong with it.

        Args:
            path: The job folder.
            only: Check just the files whose names start like one of these.
        """
        folder = Path(path)
        try:
            values = read_checked(folder / "metrics.json")
        except FileError as error:
            raise damaged(folder, "metrics.json", error.message) from error
        try:
            if values["format"] > FORMAT:
                raise FileError(folder, f"has format {values['format']}. Upgrade neurank.")
            for name, written in values["files"].items():
                if name.startswith(only):
                    _check_file(folder, name, written)
            if values["format"] == 1:
                values = upgraded_summary(values, read_config(folder))
            return cls(folder, Summary(**values))
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise FileError(folder, f"cannot be read ({error}). Run the job again.") from error

    @cached_property
    def queries(self) -> pl.DataFrame:
        """Each validation and test query's figures."""
        queries = pl.read_parquet((self.path / "queries.parquet").read_bytes())
        # Before format 3, a query's group was always its person.
        return queries if "group" in queries else queries.with_columns(group="person")

    @cached_property
    def documents(self) -> pl.DataFrame | None:
        """What is known of the documents, such as their titles. An earlier release stored none."""
        return self._optional("documents.parquet")

    @cached_property
    def slices(self) -> pl.DataFrame | None:
        """What is known of each test query, to slice by. An earlier release stored none."""
        return self._optional("slices.parquet")

    def _optional(self, name: str) -> pl.DataFrame | None:
        stored = name in self.summary.files
        return pl.read_parquet((self.path / name).read_bytes()) if stored else None

    @cached_property
    def grouping(self) -> str:
        """A digest of which test queries are in one group, whatever the groups are called."""
        tested = self.queries.filter(part="test").sort("query")
        return digest(tested.select(pl.min("query").over("group")))

    @cached_property
    def curves(self) -> pl.DataFrame:
        """The learning curves."""
        return pl.read_csv((self.path / "curves.csv").read_bytes(), schema=CURVES)

    @property
    def trials(self) -> pl.DataFrame:
        """Every tuning trial, with its settings as JSON. docs/results.md describes the columns."""
        rows = [
            trial | {"fold": fold["fold"], "settings": json.dumps(trial["settings"])}
            for fold in self.summary.folds
            for trial in fold.get("history", ())
        ]
        return pl.DataFrame(rows, schema=TRIALS)

    @cached_property
    def without_personal(self) -> "StoredJob | None":
        """The same job without its personal columns, if a run made that baseline."""
        folder = baseline_folder(self.path)
        jobs = read_jobs(folder)[0] if folder.is_dir() else []
        return max(jobs, key=lambda job: job.summary.finished, default=None)

    def modules(self) -> dict[str, bytes]:
        """The source of the user's modules as the job ran them, by file."""
        return {name: (self.path / MODULES / name).read_bytes() for name in self.summary.modules}

    def rows(self) -> pl.DataFrame:
        """Every validation and test candidate with its label and scores."""
        return pl.read_parquet((self.path / "scores.parquet").read_bytes())

    def scores(self) -> pl.Series:
        """The `score` of `rows`, which is quicker to read alone."""
        file = (self.path / "scores.parquet").read_bytes()
        return pl.read_parquet(file, columns=["score"]).to_series()

    def run(self) -> pl.DataFrame:
        """`query`, `document` and `score` of every test candidate, in the input's order."""
        return self.rows().filter(part="test").select("query", "document", "score").drop_nulls()

    def judgements(self) -> pl.DataFrame:
        """`query`, `document` and `label` of the test queries."""
        from neurank.evaluation.runs import judgements_of

        return judgements_of(self.rows().filter(part="test"))

    def evaluate(self, metrics: Sequence[str], convention: str) -> pl.DataFrame:
        """`queries` again, measured from the stored scores by other metrics or conventions."""
        from neurank.evaluation.metrics import Metric
        from neurank.results.query_metrics import (
            LIST,
            check_depth,
            check_named_ranks,
            metrics_per_query,
        )

        summary = self.summary
        check_depth(metrics, summary.depth)
        if summary.depth and summary.format > 2:
            check_named_ranks(metrics, summary.test)
        old, pooled = summary.format == 1, summary.settings.get("data.qrels")
        if old and pooled and any(Metric.parse(name).needs_judged for name in metrics):
            raise FileError(
                self.path,
                "did not record which candidates are unjudged, which bpref and judged@K need. "
                "Run the job again.",
            )
        about = self.queries.select(*LIST, "person", "group", "^context/.*$")
        rows, scales = self.rows(), summary.scales
        figures = pl.concat(
            metrics_per_query(
                rows.filter(pl.col("part").is_in([p for p in scales if scales[p] == scale])),
                metrics,
                convention,
                scale,
                self.documents,
            )
            for scale in dict.fromkeys(scales.values())
        )
        return figures.join(about, on=LIST, maintain_order="left")

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()

    def _table(self) -> MeansTable:
        summary = self.summary
        data = "simulated data, " if summary.simulated else ""
        note = f"{self.path}: {data}{len(summary.folds)} folds, {summary.convention} convention"
        return MeansTable({"test": summary.test, **summary.baselines}, note)


def baseline_folder(job: Path) -> Path:
    """The `out` of a job's run without personal columns. Reports pass over dot-folders."""
    job = job.resolve()
    return job.parent / ".baselines" / job.name


def _check_file(folder: Path, name: str, written: int | None) -> None:
    if not (folder / name).is_file():
        raise damaged(folder, name, "is missing")
    if written is not None and checksum(folder / name) != written:
        raise damaged(folder, name)


def read_jobs(
    folder: str | PathLike[str], only: tuple[str, ...] = EVERYTHING
) -> tuple[list[StoredJob], dict[Path, str]]:
    """The jobs in a result folder, by name, and the damaged job folders with the reason.

    `folder` may also be one job's. A folder that is no job's is passed over. `only` is as for
    `StoredJob.open`.
    """
    jobs, unreadable = [], {}
    for path in jobs_in(Path(folder)):
        try:
            jobs.append(StoredJob.open(path, only))
        except FileError as error:
            unreadable[path] = error.message
    return jobs, unreadable
