"""Write a job's files. docs/results.md describes the format."""

import io
import shutil
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import polars as pl

from neurank.component import Component
from neurank.cost import Costs, by_label
from neurank.data.formats.trec_files import write_qrels, write_run
from neurank.errors import FileError
from neurank.evaluation.runs import judgements_of, ranked
from neurank.features.embeddings.base import EmbeddingFeature
from neurank.features.feature_set import ENCODER, FeatureSet
from neurank.io.atomic import needing_room
from neurank.io.checksums import checksum, digest, write_checked
from neurank.results.job_files import MODULES, job_files
from neurank.results.query_metrics import LIST
from neurank.results.removal import set_edited_config_aside
from neurank.results.store import StoredJob
from neurank.results.summary import Summary
from neurank.results.superseded import up_to_date, with_distinct_names
from neurank.study.config.chosen_settings import with_chosen
from neurank.study.config.composer import to_yaml
from neurank.study.config.credentials import without_secrets
from neurank.study.config.digests import own_code_digest, versions
from neurank.study.config.identity import JobIdentity
from neurank.study.config.schema import Node
from neurank.study.cross_validation import CrossValidation
from neurank.study.cross_validation.learned_result import LearnedValidation
from neurank.study.cross_validation.transfer import Transfer
from neurank.study.model import Model
from neurank.study.model.training_rows import TrainingRows, recognisable


def finished_job(folder: Path, identity: JobIdentity) -> StoredJob | None:
    """The job in `folder`, or None if it is absent or damaged.

    A job that a later one superseded, as after an edit that was then undone, becomes the newest.
    """
    try:
        summary = StoredJob.open(folder).summary
    except FileError:
        return None
    inputs = identity.inputs
    # A file may have been edited in a way that changes nothing for this job.
    edited = any(inputs.get(path, old) != old for path, old in summary.inputs.items())
    if edited or _is_superseded(folder):
        summary = _stamp(folder, replace(summary, inputs=inputs))
    return StoredJob(folder, summary)


def save_job(
    folder: Path,
    work: Path,
    identity: JobIdentity,
    result: CrossValidation,
    features: FeatureSet | None,
    sources: dict[str, str],
    costs: Costs,
) -> StoredJob:
    """Write a job under `work`, then move it to `folder`, where the user's own files stay."""
    draft = work / folder.name
    shutil.rmtree(draft, ignore_errors=True)
    try:
        with needing_room(folder):
            draft.mkdir(parents=True)
            _write_results(draft, result)
            _write_job(draft, identity, result, features, sources, costs)
        if folder.exists():
            _move_files(draft, folder)
        else:
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return StoredJob.open(folder)


def _write_trec_files(folder: Path, result: CrossValidation) -> None:
    test = result.rows.drop("^baseline/.*$").filter(part="test")
    run = test.select("query", "document", "score").drop_nulls()
    write_run(ranked(run, result.convention), folder / "run.txt")
    write_qrels(judgements_of(test), folder / "qrels.txt")


def _write_results(folder: Path, result: CrossValidation) -> None:
    _write_trec_files(folder, result)
    tables = {
        "scores.parquet": result.rows,
        "queries.parquet": result.queries,
        "documents.parquet": result.documents,
        "slices.parquet": result.slices,
    }
    for name, table in tables.items():
        table.write_parquet(buffer := io.BytesIO(), compression_level=1)
        (folder / name).write_bytes(buffer.getbuffer())
    (folder / "curves.csv").write_bytes(result.curves.write_csv().encode())


def _write_job(
    folder: Path,
    identity: JobIdentity,
    result: CrossValidation,
    features: FeatureSet | None,
    sources: dict[str, str],
    costs: Costs,
) -> None:
    source = result.source if isinstance(result, Transfer) else result
    config, flat, data = identity.config, identity.flat, source.data
    recipes = [ranker.ensemble_members()[0].chosen_settings() for ranker in result.rankers]
    shown = with_chosen(config.as_dict(), recipes, [fold.tuned for fold in result.folds])
    if features:
        shown = _with_chosen_by_features(shown, features)
    (folder / "config.yaml").write_text(to_yaml(without_secrets(shown)))
    for name, text in identity.modules.items():
        (folder / MODULES / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / MODULES / name).write_bytes(text)
    groups = ("ranker", "features", "encoder") if features else ("ranker",)
    options = {group: flat[group] for group in groups if group in flat}
    code = own_code_digest({group: getattr(config, group) for group in options})
    learned = [f.features for f in result.learned] if isinstance(result, LearnedValidation) else []
    trained = TrainingRows.of(recognisable(data) if learned else data, source.roles)
    model = Model(
        result.rankers, data.columns, features, options, data.sparse, code, trained, learned
    )
    model.save(folder / "model")
    files = [file for file in sorted(job_files(folder)) if file.exists()]
    summary = result.summarise(
        data=flat["data.name"],
        data_path=identity.data_path,
        simulated="demo" in (flat["data"], flat.get("test_data")) or data.simulated,
        **{key: flat[key] for key in ("features", "ranker", "seed", "metric")},
        settings=without_secrets(flat),
        overrides=without_secrets(identity.overrides),
        seeds=identity.seeds,
        configuration=identity.configuration,
        left_out=features.left_out_ if features else {},
        feature_seconds=by_label(costs) if features else {},
        candidates=digest(result.rows.select(*LIST, "document", pl.col("score").is_null()))[:16],
        hash=folder.name.rpartition("-")[2],
        sources={name: value[:16] for name, value in sources.items()},
        inputs=identity.inputs,
        versions=versions(),
        origin=asdict(identity.origin) if identity.origin else {},
        files={file.relative_to(folder).as_posix(): checksum(file) for file in files},
    )
    _stamp(folder, summary)


def _stamp(folder: Path, summary: Summary) -> Summary:
    """Write metrics.json with the present time."""
    summary = replace(summary, finished=datetime.now(UTC).isoformat(timespec="microseconds"))
    write_checked(folder / "metrics.json", summary)
    return summary


def _is_superseded(folder: Path) -> bool:
    neighbours = []
    for file in folder.parent.glob("[!.]*/metrics.json"):
        with suppress(FileError, OSError):
            status = file.stat()
            neighbours.append(_neighbour(file.parent, status.st_ino, status.st_mtime_ns))
    return folder in up_to_date(with_distinct_names(neighbours))[1]


@cache
def _neighbour(folder: Path, inode: int, changed: int) -> StoredJob:
    """Read once while it stays the same, as each skipped job of a sweep asks for all others."""
    return StoredJob.open(folder, only=())


def _move_files(draft: Path, folder: Path) -> None:
    """The summary goes first and comes last, so an interrupted move leaves no finished job."""
    set_edited_config_aside(folder)
    (folder / "metrics.json").unlink(missing_ok=True)
    for file in sorted(job_files(draft), key=lambda file: file.name == "metrics.json"):
        target = folder / file.relative_to(draft)
        target.parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)


def _with_chosen_by_features(config: Node, features: FeatureSet) -> Node:
    """A job's configuration, with what its features and encoders chose, such as a precision."""
    parts: dict[str, Component] = {}
    for name in features.names_:
        parts[f"features.{name}"] = feature = features.features[name]
        if isinstance(feature, EmbeddingFeature):
            parts[ENCODER if feature.borrows else f"features.{name}.encoder"] = feature.encoder
    chosen = dict(config.get("chosen", {}))
    for key, part in parts.items():
        chosen |= {f"{key}.{name}": value for name, value in part.chosen_settings().items()}
    return config | {"chosen": chosen} if chosen else config
