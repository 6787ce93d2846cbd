"""The folder of a refit: `refit.json`, and a folder for each model."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from neurank.errors import FileError
from neurank.io.atomic import needing_room
from neurank.io.checksums import read_checked, write_checked
from neurank.results.job_files import REFIT_FILE, jobs_in
from neurank.study.model.baseline import BaselineModel
from neurank.study.model.blended import BlendedModel, Member
from neurank.study.model.predictor import Predictor
from neurank.upgrade import FORMAT


@dataclass(frozen=True, kw_only=True, repr=False)
class Refit:
    """What `refit.json` says. It has no test figure, as the model was trained on all queries."""

    format: int = FORMAT
    data: str
    simulated: bool
    queries: int
    metric: str
    convention: str
    cross_validated: float
    """The test figure of the folds' models, which is no measurement of this one."""
    tested_on: str | None = None
    """The data set of that figure, if the job had `test_data`."""
    same_data: bool
    """Whether the data is still that on which they were cross-validated."""
    models: dict[str, dict[str, Any]]
    """By folder: the `job`, its `ranker`, the `settings` from its folds, and `validated`."""
    members: list[dict[str, Any]] = field(default_factory=list)
    """Of a blend: each one's `model`, `weight` and `recipe`, and a baseline's name and `column`."""
    retrievers: list[str] = field(default_factory=list)
    same_candidates: bool = True
    inputs: dict[str, str]
    """The files and folders that it was trained from, each with its setting."""
    versions: dict[str, str]

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            values = read_checked(folder / REFIT_FILE)
        except FileError as error:
            raise FileError(
                folder, f"{REFIT_FILE} is damaged or was edited. Refit again."
            ) from error
        if values["format"] > FORMAT:
            raise FileError(folder, f"has format {values['format']}. Upgrade neurank to read it.")
        return cls(**values)

    def write(self, folder: Path) -> None:
        write_checked(folder / REFIT_FILE, asdict(self))

    def predictor(self, load: Callable[[str], Predictor]) -> Predictor:
        """The one model, or the blend. `load` opens a model by the name of its folder."""
        models = {name: load(name) for name in self.models}
        if not self.members:
            return next(iter(models.values()))
        members = []
        for member in self.members:
            model = models[member["model"]]
            if "baseline" in member:
                model = BaselineModel(model, member["baseline"], [member["column"]])
            members.append(Member(model, {1: member["weight"]}, member["recipe"]))
        retrievers = [models[name] for name in self.retrievers]
        return BlendedModel(
            members=members, retrievers=retrievers, same_candidates=self.same_candidates
        )

    def __repr__(self) -> str:
        lines = [
            f"Trained on {self.queries:,} {'simulated ' * self.simulated}queries of {self.data}."
        ]
        for member in self.members:
            name = member.get("baseline") or self._described(member["model"])
            column = f" {member['column']}" if name == "best_column" else ""
            lines.append(f"{member['weight']:6.0%} {name}{column}")
        if not self.members:
            lines += [f"  {self._described(name)}" for name in self.models]
        of = "the folds' blends" if self.members else "the folds' models"
        then = "" if self.same_data else " on the data as it was then"
        there = f" on {self.tested_on}" if self.tested_on else ""
        lines.append(
            f"A refit has no test figure of its own. In cross-validation{then}, {of} reached "
            f"{self.metric} {self.cross_validated:.4f}{there} ({self.convention} convention)."
        )
        return "\n".join(lines)

    def _described(self, name: str) -> str:
        model = self.models[name]
        settings = (f"{key}={_short(value)}" for key, value in model["settings"].items())
        return " ".join([model["job"], *settings])


def is_refit(folder: Path) -> bool:
    """A folder that jobs were later written to is a result folder."""
    return (folder / REFIT_FILE).is_file() and not jobs_in(folder)


def model_name(number: int) -> str:
    """The folder of a refit's model, from 1."""
    return f"model{number}"


@contextmanager
def whole_refit(folder: Path) -> Iterator[Path]:
    """Give a hidden folder to write to. It then replaces an earlier refit, and no other file."""
    if folder.is_file():
        raise FileError(folder, "This is a file. Name a folder for the refit.")
    if folder.is_dir() and not is_refit(folder) and any(folder.glob("[!.]*")):
        raise FileError(folder, "This folder has other files. Name a new one for the refit.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    parent = folder if folder.is_dir() else folder.parent  # It may be on a volume of its own.
    with needing_room(folder), tempfile.TemporaryDirectory(prefix=".", dir=parent) as draft:
        yield Path(draft)
        folder.mkdir(exist_ok=True)
        earlier = [one.parent for one in folder.glob("model*/model.json")]
        # The record goes first and comes last, so an interrupted move leaves no refit.
        (folder / REFIT_FILE).unlink(missing_ok=True)
        for model in earlier:
            if re.fullmatch(r"model\d+", model.name):
                shutil.rmtree(model)
        for part in sorted(Path(draft).iterdir(), key=lambda part: part.name == REFIT_FILE):
            part.rename(folder / part.name)


def _short(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_short, value))}]"
    return f"{value:.3g}" if isinstance(value, float) else str(value)
