"""Write a job's files. docs/results.md describes the format."""

import glob
import json
import shutil
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import yaml

from neurank.errors import FileError
from neurank.evaluation.runs import ranked
from neurank.features.feature_set import FeatureSet
from neurank.io.atomic import whole_file
from neurank.io.trec_files import write_qrels, write_run
from neurank.study.cross_validation import CrossValidation
from neurank.study.digests import own_code_digest, table_digest, versions
from neurank.study.figures import means
from neurank.study.model import Model
from neurank.study.selection import slot
from neurank.study.settings import Settings
from neurank.study.store import CURVES, FORMAT, StoredJob, checksum, job_files


def finished_job(folder: Path) -> StoredJob | None:
    """The job in `folder`, or None if it is absent or damaged.

    A job that a later one superseded, as after an edit that was then undone, becomes the newest.
    """
    try:
        job = StoredJob.open(folder)
    except FileError:
        return None
    for other in folder.parent.glob(f"{glob.escape(folder.name.rpartition('-')[0])}-*"):
        with suppress(OSError, ValueError, KeyError):
            rival = StoredJob(other, json.loads((other / "metrics.json").read_bytes()))
            if rival.summary["finished"] > job.summary["finished"] and slot(rival) == slot(job):
                write_summary(folder, job.summary)
                return StoredJob.open(folder)
    return job


def save_job(
    folder: Path,
    work: Path,
    settings: Settings,
    result: CrossValidation,
    features: FeatureSet | None,
    sources: dict[str, str],
) -> StoredJob:
    """Write a job under `work`, then move it to `folder`, where the user's own files stay."""
    draft = work / folder.name
    shutil.rmtree(draft, ignore_errors=True)
    try:
        write_job(draft, settings, result, features, sources)
        if folder.exists():
            _move_files(draft, folder)
        else:
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return StoredJob.open(folder)


def _move_files(draft: Path, folder: Path) -> None:
    """The summary goes first and comes last, so an interrupted move leaves no finished job."""
    (folder / "metrics.json").unlink(missing_ok=True)
    for file in sorted(job_files(draft), key=lambda file: file.name == "metrics.json"):
        target = folder / file.relative_to(draft)
        target.parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)


def write_job(
    folder: Path,
    settings: Settings,
    result: CrossValidation,
    features: FeatureSet | None,
    sources: dict[str, str],
) -> None:
    """Fill a new folder, which is already named for the job."""
    folder.mkdir()
    config, test = settings.config, result.rows.filter(part="test")
    run = test.select("query", "document", "score").drop_nulls()
    write_run(ranked(run, result.convention), folder / "run.txt", "neurank")
    write_qrels(test.select("query", "document", "label"), folder / "qrels.txt")
    result.rows.write_parquet(folder / "scores.parquet")
    result.queries.write_parquet(folder / "queries.parquet")
    _curves(result).write_csv(folder / "curves.csv")
    checksums = {file.name: checksum(file) for file in sorted(folder.iterdir())}
    # Not checked, as people edit it to run a variant of the job.
    (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))

    parts = ("ranker", "features", "encoder") if features else ("ranker",)
    options = {group: settings.flat[group] for group in parts if group in settings.flat}
    data = result.data
    code = own_code_digest({group: config[group] for group in options})
    Model(result.rankers, data.columns, features, options, data.sparse, code).save(folder / "model")
    model = (file.relative_to(folder).as_posix() for file in sorted(folder.glob("model/**/*.*")))
    write_summary(
        folder,
        _summary(settings, result)
        | {
            "left_out": features.left_out_ if features else {},
            "judgements": table_digest(test.select("query", "document", "label")),
            "hash": folder.name.rpartition("-")[2],
            "sources": {name: value[:16] for name, value in sources.items()},
            "files": checksums | dict.fromkeys(model),
        },
    )


def write_summary(folder: Path, summary: dict[str, Any]) -> None:
    """Write metrics.json, stamped with the present time."""
    stamped = summary | {"finished": datetime.now(UTC).isoformat(timespec="microseconds")}
    with whole_file(folder / "metrics.json") as draft:
        draft.write_text(json.dumps(stamped, indent=2) + "\n")


def _summary(settings: Settings, result: CrossValidation) -> dict[str, Any]:
    flat, folds, metrics = settings.flat, result.folds, result.metrics
    by_fold = result.queries.partition_by("fold", as_dict=True)
    return {
        "format": FORMAT,
        "data": flat["data.name"],
        "simulated": flat["data"] == "demo",
        **{key: flat[key] for key in ("features", "ranker", "seed", "metric", "convention")},
        "family": result.rankers[0].family,
        "scale": {key: float(value) for key, value in asdict(result.data.scale).items()},
        "test": result.test,
        "validation": result.validation,
        "baselines": result.baselines,
        "folds": [
            {
                "fold": number,
                "test": means(by_fold[number,], "test", metrics),
                "validation": means(by_fold[number,], "validation", metrics),
                "cpu_seconds": fold.cpu_seconds,
                "trials": fold.trials,
                "tuned": fold.tuned,
            }
            for number, fold in enumerate(folds, 1)
        ],
        "columns": list(result.data.columns),
        "importance": {
            column: float(np.mean([fold.importance[column] for fold in folds]))
            for column in folds[0].importance
        },
        "settings": flat,
        "overrides": settings.overrides,
        "configuration": settings.configuration,
        "split": table_digest(result.queries.select("part", "fold", "query")),
        "trials": folds[0].trials,
        "cpu_seconds": sum(fold.cpu_seconds for fold in folds),
        "versions": versions(),
    }


def _curves(result: CrossValidation) -> pl.DataFrame:
    points = [
        (number, name, step, float(value))
        for number, ranker in enumerate(result.rankers, 1)
        for name, values in getattr(ranker, "curves_", {}).items()
        for step, value in enumerate(values, 1)
    ]
    return pl.DataFrame(points, schema=CURVES, orient="row")
