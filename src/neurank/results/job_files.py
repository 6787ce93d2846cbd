"""Which files make up a job folder. Any others in it are the user's."""

import os
import re
from pathlib import Path
from typing import Any

import yaml

from neurank.errors import FileError

FILES = (
    *("config.yaml", "run.txt", "qrels.txt", "scores.parquet"),
    *("queries.parquet", "curves.csv", "metrics.json"),
    *("documents.parquet", "slices.parquet"),
)
MODULES = "modules"
"""The folder with a copy of the user's modules."""
REFIT_FILE = "refit.json"
"""It marks the folder of a refit, which is no job."""
MODEL_FILES = r"model\.json|features/candidates\.json|[^/]+\.npz|\w+/[^/]+\.npz"


def damaged(folder: Path, name: str, how: str = "is damaged or was edited") -> FileError:
    """The error for a file of a job that is not as it was written."""
    return FileError(folder, f"{name} {how}. Run the job again.")


def is_job(folder: Path) -> bool:
    """Whether a folder is a job's, whole or damaged."""
    found = {name for name in (*FILES, "model/model.json") if os.path.isfile(folder / name)}
    named = re.search(r"-seed\d+-[0-9a-f]{10}$", folder.name)
    # Any one of these names could also be a file of the user's.
    telling = found & {"metrics.json", "queries.parquet", "scores.parquet", "model/model.json"}
    return len(telling) > 1 or bool(named and found)


def jobs_in(folder: Path) -> list[Path]:
    """The job folders of a result folder, by name. A job folder gives itself."""
    if not folder.is_dir():
        raise FileError(folder, "is not a folder. Give the `out` of a run.")
    if is_job(folder):
        return [folder]
    return [path for path in sorted(folder.iterdir()) if path.name[0] != "." and is_job(path)]


def job_files(folder: Path) -> list[Path]:
    """The files that neurank writes into a job folder. Any others are the user's."""
    model = folder / "model"
    named = [*(folder / name for name in FILES), model / "model.json"]
    arrays, modules = model.rglob("*.npz"), (folder / MODULES).rglob("*.py")
    return [*named, *model.glob("features/candidates.json"), *arrays, *modules]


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
        raise damaged(folder, "config.yaml", "is missing or damaged") from error
