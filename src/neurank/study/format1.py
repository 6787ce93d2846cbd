"""Read the job folders of format 1, which recorded checksums for only some of their files.

The others are checked against each other: the summary's figures against `queries.parquet`, its
settings against `config.yaml` and `model.json`, and each `.npz` file against its own checksums.
"""

import hashlib
import json
import math
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import polars as pl

from neurank.errors import FileError
from neurank.io.arrays import DAMAGED
from neurank.io.checksums import read_checked, table_digest
from neurank.study.job_files import damaged, read_config
from neurank.study.summary import Summary

SUMMARY_KEYS = frozenset(field.name for field in fields(Summary)) - {
    *("seeds", "data_path", "fair_validation", "column_groups", "personal_columns")
}
MODEL_KEYS = frozenset(
    {"format", "options", "folds", "features", "columns", "numbered", "own_code"}
)

_verified_labels: set[tuple[int | None, str]] = set()


def upgraded(values: dict[str, Any], folder: Path) -> Summary:
    """The summary with today's keys, once the files without a checksum agree with it."""
    settings = values["settings"] | {"seed": values["seed"]}
    seeds = {key: value for key, value in settings.items() if key.endswith("seed")}
    config = read_config(folder)
    _check_settings(values, config, folder)
    _check_model(values, folder)
    path = config["data"].get("path")
    named_by_path = path and Path(path).name == values["data"]
    path = path if named_by_path else None
    return Summary(**values, seeds=seeds, data_path=path, fair_validation=_is_fair(values))


def _is_fair(values: dict[str, Any]) -> bool:
    """Whether the job neither stopped nor tuned on its validation queries."""
    ranker, settings = values["ranker"], values["settings"]
    return values["trials"] < 2 and (
        ranker in ("linear", "svr", "interpolation", "column")
        or settings.get("ranker.stop_on") == "held_out"
        or (
            ranker in ("mart", "lambdamart", "random_forest")
            and not settings.get("ranker.early_stopping_round", ranker != "random_forest")
        )
    )


def digests_agree(
    summary: Summary, queries: pl.DataFrame, labels: Callable[[], pl.DataFrame]
) -> bool:
    """Whether the digests are those of the tables. Labels that jobs share are read once."""
    key = summary.files.get("qrels.txt"), summary.judgements
    if key not in _verified_labels:
        if table_digest(labels()) != summary.judgements:
            return False
        _verified_labels.add(key)
    return table_digest(queries.select("part", "fold", "query")) == summary.split


def means_agree(summary: Summary, queries: pl.DataFrame) -> bool:
    """Whether the summary's means are those of the figures per query."""
    part, fold = queries["part"].to_numpy(), queries["fold"].to_numpy()
    rows = {name: part == name for name in ("test", "validation")}
    claims = [
        *((summary[name], "", rows[name]) for name in rows),
        *(
            (one[name], "", rows[name] & (fold == one["fold"]))
            for one in summary.folds
            for name in rows
        ),
        *((means, f"baseline/{name}/", rows["test"]) for name, means in summary.baselines.items()),
    ]
    values = {column.name: column.to_numpy() for column in queries if column.dtype.is_float()}
    return all(
        chosen.any() and math.isclose(mean, values[prefix + metric][chosen].mean(), rel_tol=1e-10)
        for means, prefix, chosen in claims
        for metric, mean in means.items()
    )


def _check_settings(values: dict[str, Any], config: dict[str, Any], folder: Path) -> None:
    settings = values["settings"]
    compared = {
        key: value
        for key, value in settings.items()
        if key not in ("data.name", "metrics", "importance") and not key.endswith("seed")
    }
    digest = hashlib.sha256(json.dumps([compared], sort_keys=True).encode()).hexdigest()
    repeated = {key: values[key] for key in ("features", "ranker", "seed", "metric", "convention")}
    repeated |= {"data.name": values["data"], **values["overrides"]}
    seconds = sum(fold["cpu_seconds"] for fold in values["folds"])
    if (
        values["configuration"] != digest[:16]
        or any(settings.get(key, value) != value for key, value in repeated.items())
        or not math.isclose(values["cpu_seconds"], seconds)
    ):
        raise damaged(folder, "metrics.json")
    written = dict(_leaves(config)) | dict(config.get("options") or {})
    for key, value in settings.items():
        derived = key == "ranker.space" or (key, value) == ("features", "given")
        # A path may have been edited to follow its file.
        movable = isinstance(value, str) and os.path.isabs(value)
        if not (derived or movable) and written.get(key, ...) != value:
            raise damaged(folder, "config.yaml")


def _check_model(values: dict[str, Any], folder: Path) -> None:
    name = "model/model.json"
    try:
        model = read_checked(folder / name, MODEL_KEYS)
        files = {f"model/features/{feature}.npz" for feature in model.get("features") or ()}
        files |= {f"model/fold{fold['fold']}.npz" for fold in values["folds"]}
        if not (
            model.keys() == MODEL_KEYS
            and (model["columns"], model["folds"]) == (values["columns"], len(values["folds"]))
            and all(values["settings"].get(g) == one for g, one in model["options"].items())
            and files == {file for file in values["files"] if file.endswith(".npz")}
        ):
            raise FileError(name, "disagrees with metrics.json")
        for name in sorted(files):
            with zipfile.ZipFile(folder / name) as archive:
                if archive.testzip() or "manifest.npy" not in archive.namelist():
                    raise FileError(name, "fails its checksums")
    except (FileError, *DAMAGED) as error:
        raise damaged(folder, name) from error


def _leaves(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in node.items():
        yield f"{prefix}{name}", value
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{name}.")
