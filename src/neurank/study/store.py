"""Read the job folders of a result folder. docs/results.md describes the format."""

import json
import os
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import polars as pl
import yaml

from neurank.data.ranking_set import LabelScale
from neurank.errors import FileError

FORMAT = 1
MODEL_FILES = r"model\.json|[^/]+\.npz|\w+/[^/]+\.npz"
CURVES = pl.Schema({"fold": pl.Int64, "curve": pl.String, "step": pl.Int64, "value": pl.Float64})
SUMMARY_KEYS = {
    *("data", "simulated", "features", "ranker", "family", "seed", "metric", "convention", "scale"),
    *("test", "validation", "baselines", "importance", "settings", "overrides", "configuration"),
    *("judgements", "split", "trials", "cpu_seconds", "finished", "sources", "files"),
}


@dataclass(frozen=True, eq=False)
class StoredJob:
    """A finished job. `summary` is its metrics.json; the tables are read on first use."""

    path: Path
    summary: dict[str, Any]

    @classmethod
    def open(cls, path: str | PathLike[str]) -> Self:
        """Read a job folder, or raise a `FileError` that says what is wrong with it."""
        folder = Path(path)
        try:
            summary = json.loads((folder / "metrics.json").read_bytes())
            if summary["format"] > FORMAT:
                raise FileError(folder, f"has format {summary['format']}. Upgrade neurank.")
            if lacking := SUMMARY_KEYS - summary.keys():
                raise KeyError(min(lacking))
            for name, written in summary["files"].items():
                (folder / name).stat()
                if written is not None and checksum(folder / name) != written:
                    raise FileError(folder, f"{name} has changed. Run the job again.")
        except FileNotFoundError as error:
            name = Path(error.filename).name
            raise FileError(folder, f"{name} is missing. Run the job again.") from error
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise FileError(folder, f"cannot be read ({error}). Run the job again.") from error
        return cls(folder, summary)

    @cached_property
    def queries(self) -> pl.DataFrame:
        """Each validation and test query's figures."""
        return pl.read_parquet((self.path / "queries.parquet").read_bytes())

    @cached_property
    def curves(self) -> pl.DataFrame:
        """The learning curves."""
        return pl.read_csv((self.path / "curves.csv").read_bytes(), schema=CURVES)

    def run(self) -> pl.DataFrame:
        """`query`, `document` and `score` of every test candidate, in the input's order."""
        return self._scores().filter(part="test").select("query", "document", "score").drop_nulls()

    def judgements(self) -> pl.DataFrame:
        """`query`, `document` and `label` of the test queries."""
        return self._scores().filter(part="test").select("query", "document", "label")

    def evaluate(self, metrics: Sequence[str], convention: str) -> pl.DataFrame:
        """`queries` again, measured from the stored scores by other metrics or rules."""
        from neurank.study.figures import LIST, query_figures

        scale = LabelScale(**self.summary["scale"])
        about = self.queries.select(*LIST, "person", "^context/.*$")
        figures = query_figures(self._scores(), metrics, convention, scale)
        return figures.join(about, on=LIST, maintain_order="left")

    def _scores(self) -> pl.DataFrame:
        return pl.read_parquet((self.path / "scores.parquet").read_bytes())


FILES = (
    *("config.yaml", "run.txt", "qrels.txt", "scores.parquet"),
    *("queries.parquet", "curves.csv", "metrics.json"),
)


def is_job(folder: Path) -> bool:
    """Whether a folder is a job's, whole or damaged."""
    found = {name for name in (*FILES, "model/model.json") if os.path.isfile(folder / name)}
    named = re.search(r"-seed\d+-[0-9a-f]{10}$", folder.name)
    # Any one of these names could also be a file of the user's.
    telling = found & {"metrics.json", "queries.parquet", "scores.parquet", "model/model.json"}
    return len(telling) > 1 or bool(named and found)


def job_files(folder: Path) -> list[Path]:
    """The files that neurank writes into a job folder. Any others are the user's."""
    model = folder / "model"
    return [*(folder / name for name in FILES), model / "model.json", *model.rglob("*.npz")]


def owning_job(file: Path) -> Path | None:
    """The job folder, or copied model folder, that `file` is or would be a part of."""
    for folder in file.parents[:3]:
        name = file.relative_to(folder).as_posix()
        if (name in FILES or re.fullmatch(f"model/({MODEL_FILES})", name)) and is_job(folder):
            return folder
    for folder in file.parents[:2]:
        name = file.relative_to(folder).as_posix()
        if re.fullmatch(MODEL_FILES, name) and os.path.isfile(folder / "fold1.npz"):
            return folder
    return None


def read_config(folder: Path) -> dict[str, Any]:
    """A job's `config.yaml`."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        return dict(yaml.load((folder / "config.yaml").read_bytes(), loader))
    except (OSError, ValueError, TypeError, yaml.YAMLError) as error:
        raise FileError(folder, "config.yaml is missing or damaged. Run the job again.") from error


def checksum(file: Path) -> int:
    """The CRC-32 by which a damaged file is noticed."""
    return zlib.crc32(file.read_bytes())


def read_jobs(folder: str | PathLike[str]) -> tuple[list[StoredJob], dict[Path, str]]:
    """The jobs in a result folder, by name, and the damaged job folders with the reason.

    A job folder stands for itself. A folder that holds none of a job's files is passed over.
    """
    root = Path(folder)
    if not root.is_dir():
        raise FileError(root, "is not a folder. Give the `out` of a run.")

    jobs, damaged = [], {}
    for path in [root] if (root / "queries.parquet").exists() else sorted(root.iterdir()):
        if not path.name.startswith(".") and is_job(path):
            try:
                jobs.append(StoredJob.open(path))
            except FileError as error:
                damaged[path] = error.message
    return jobs, damaged
