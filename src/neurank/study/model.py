"""A job's model: every fold's ranker, the fitted features and the column names."""

import logging
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import yaml
from numpy.typing import NDArray

from neurank.component import Component
from neurank.data.columns import ModelColumns
from neurank.data.ranking_set import RankingSet
from neurank.data.text.text_data import TextData
from neurank.errors import FileError, NeurankError, UnsupportedError
from neurank.features.assembly import Data
from neurank.features.feature_set import FeatureSet
from neurank.io.checksums import read_checked, write_checked
from neurank.rankers._schema import report_unseen_values
from neurank.rankers.ranker import Ranker
from neurank.study.config import compose_options
from neurank.study.cross_validation import predict
from neurank.study.digests import own_code_digest
from neurank.study.job_files import damaged, is_job, jobs_in
from neurank.study.parts import build_features, build_ranker
from neurank.study.schema import JobConfig
from neurank.study.store import StoredJob
from neurank.study.taste import following_taste, has_taste
from neurank.study.training_rows import TrainingRows
from neurank.upgrade import FORMAT

MODEL_KEYS = {"format", "options", "folds", "features", "columns", "numbered", "own_code"}
OPTION = r"(ranker|features|encoder)=[\w./-]+"
FIXED_BY_TRAINING = r"(ranker|features|encoder|columns|split|tune|metrics?|importance)(\..*)?"

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained job's rankers and features, to score new data with.

    Its score for a row `x` is the mean over the folds, `sum(ranker(x) for ranker in rankers) / n`.
    Open one with `Model.load`. Its files hold only arrays and settings, never code.

    Args:
        rankers: Each fold's fitted ranker.
        columns: The names of the columns that they were trained on.
        features: The fitted features, or None if the data brought its own columns.
        options: The config option of each part, such as `{"ranker": "listnet"}`.

    >>> from neurank.rankers.linear import Linear
    >>> from neurank.study.cross_validation import cross_validate
    >>> queries, x = sorted("abcde" * 2), [[0.0], [1.0]] * 5
    >>> data = RankingSet.from_rows(x, ["x"], queries, ["low", "high"] * 5, [0, 1] * 5)
    >>> model = Model(cross_validate(Linear(), data).rankers, ["x"], None, {"ranker": "linear"})
    >>> low, high = data.in_input_order(model.predict(data))[:2]
    >>> bool(low < high)
    True
    """

    rankers: Sequence[Ranker]
    columns: Sequence[str]
    features: FeatureSet | None
    options: dict[str, str]
    numbered: bool = False
    """Whether the columns' names are the feature numbers of a LETOR file."""
    own_code: str | None = None
    """A digest of the user's code behind the options, as it was in training."""
    training_rows: TrainingRows | Path | None = None
    """What it was trained on, or the folder to read that from when it is needed."""

    def __repr__(self) -> str:
        options = "".join(f"{group}={option}, " for group, option in self.options.items())
        return f"Model({options}{len(self.rankers)} folds, {len(self.columns)} columns)"

    @property
    def folds(self) -> int:
        """The number of folds."""
        return len(self.rankers)

    @property
    def column_kinds(self) -> ModelColumns:
        """The columns with their kinds, which a reader needs to read new data as in training."""
        return self.rankers[0]._schema().kinds or self.columns

    def used(self, data: RankingSet) -> RankingSet:
        """`data` with only the columns that the model reads."""
        return data.select(self.columns)

    def matrix(self, data: Data | RankingSet) -> RankingSet:
        """The features of new data, computed with the saved state."""
        if isinstance(data, RankingSet):
            return data
        if self.features is None and isinstance(data, TextData) and data.rows is not None:
            return data.rows
        if self.features is None:
            raise UnsupportedError(
                "The model was trained on a table of features, and this is venue or text data. "
                "Give data=letor or data=frame, and data.path."
            )
        return self.features.transform(data)

    def predict(self, data: RankingSet, fold: int | None = None) -> NDArray[np.float64]:
        """Score each row of `data`, whose columns are matched by name.

        Where only a person's taste tells a request's places apart, as in a city without ratings,
        and the model contradicts that taste, the request is ranked by `taste_score` instead.

        Args:
            data: What `matrix` gave.
            fold: One fold's ranker, counted from 1. By default the mean of all.

        Returns:
            A score per row. `data.in_input_order` puts them in the order of the input.
        """
        scores = self.own_scores(data, fold)
        return following_taste(self.used(data), scores) if has_taste(data) else scores

    def own_scores(self, data: RankingSet, fold: int | None = None) -> NDArray[np.float64]:
        """As `predict`, but always the rankers' own scores."""
        if self.numbered and data.sparse and _shifted(self.columns, data.columns):
            raise NeurankError(
                f"The model's features are numbered from {self.columns[0]}, and the data's from "
                f"{data.columns[0]}. Number them as in training."
            )
        data, rankers = data.select(self.columns), self.of_fold(fold)
        scores = np.mean([predict(ranker, data) for ranker in rankers], axis=0)
        report_unseen_values([ranker._schema() for ranker in rankers], data)
        return scores

    def trained_queries(self, data: RankingSet, fold: int | None = None) -> pl.Series:
        """The queries of `data` that the model has seen, so that their scores measure nothing."""
        rows = self._training_rows()
        if rows is None:
            return data.queries.clear()
        return rows.queries_in(data.select(self.columns), fold)

    def training_sample(self, fold: int | None = None) -> dict[str, list[Any]] | None:
        """What an exported model needs for `sampled_queries` to recognise its training data."""
        rows = self._training_rows()
        return rows.sample(fold) | {"columns": list(self.columns)} if rows else None

    def _training_rows(self) -> TrainingRows | None:
        folder = self.training_rows
        if not isinstance(folder, Path):
            return folder
        if (folder / "training.npz").exists():
            return TrainingRows.load(folder / "training.npz")
        if (folder.parent / "scores.parquet").exists():
            job = StoredJob.open(folder.parent, only=("scores.parquet",))
            return TrainingRows.of_scores(job.rows())
        return None

    def of_fold(self, fold: int | None) -> Sequence[Ranker]:
        """The ranker of one fold, counted from 1, or those of all."""
        return [self.rankers[number - 1] for number in self.fold_numbers(fold)]

    def fold_numbers(self, fold: int | None = None) -> Sequence[int]:
        """One fold's number, checked, or those of all."""
        numbers = range(1, self.folds + 1)
        if fold is not None and (type(fold) is not int or fold not in numbers):
            raise NeurankError(f"There is no fold {fold}. Give 1 to {self.folds}.")
        return numbers if fold is None else [fold]

    def save(self, folder: Path) -> None:
        """Write the model to a new folder. A feature whose columns were all dropped is left out."""
        folder.mkdir(parents=True)
        names = None
        if self.features is not None:
            names = self.features.names_for(self.columns)
            self.features.save(folder / "features", names)
        if rows := self._training_rows():
            rows.save(folder / "training.npz")
        for number, ranker in enumerate(self.rankers, 1):
            ranker.save(folder / f"fold{number}.npz")
        manifest = {
            "format": FORMAT,
            "options": self.options,
            "folds": len(self.rankers),
            "features": names,
            "columns": list(self.columns),
            "numbered": self.numbered,
            "own_code": self.own_code,
        }
        write_checked(folder / "model.json", manifest)

    @classmethod
    def load(
        cls,
        job: str | Path,
        config_dirs: Sequence[str | Path] = (),
        given: Sequence[str] = (),
        trained_on: str | None = None,
    ) -> "Model":
        """Open a saved model through the known config options.

        Args:
            job: A job folder or its `model` folder, or a result folder for its blend.
            config_dirs: The folders of your own options, as in training.
            given: Overrides. Those that tell the encoder where and how to run are used, and one
                that contradicts the training is refused.
            trained_on: The name of the data set, for a result folder that has several.
        """
        if Path(job).is_dir() and not is_job(Path(job)) and jobs_in(Path(job)):
            from neurank.study.blended_model import BlendedModel

            return BlendedModel.of(Path(job), config_dirs, given, trained_on)
        if trained_on is not None:
            raise NeurankError("trained_on chooses among a result folder's jobs. Leave it out.")
        folder = Path(job, "model") if Path(job, "model").is_dir() else Path(job)
        manifest, settings = _read_manifest(folder)
        options, names, folds = manifest["options"], manifest["features"], manifest["folds"]
        overrides = [f"{group}={option}" for group, option in options.items()]
        if odd := [text for text in overrides if not re.fullmatch(OPTION, text)]:
            raise FileError(job, f"names no config option: {odd[0]}. Run the job again.")

        _refuse_changes([t for t in given if not _tells_encoder(t)], settings | options)
        overrides += [text for text in given if re.match(r"\+*(cache=|encoder\.)", text)]
        config = _options(overrides, config_dirs)
        ranker, features = build_ranker(config), None
        rankers = [ranker.clone().restore(folder / f"fold{n}.npz") for n in range(1, folds + 1)]
        if names is not None:
            features = build_features(config)
            if lacking := [name for name in names if name not in features.features]:
                raise FileError(
                    job,
                    f"needs the feature {lacking[0]}, which features={options['features']} lacks. "
                    "Put it back into that option's YAML file.",
                )
            features.restore(folder / "features", names)
        _refuse_changes_to_encoder(given, features.encoder if features else None)
        code = manifest["own_code"]
        if code != own_code_digest({group: getattr(config, group) for group in options}):
            log.warning("Your own code has changed since %s was trained; scores may differ.", job)
        columns, numbered = manifest["columns"], manifest["numbered"]
        return cls(rankers, columns, features, options, numbered, code, folder.resolve())


def _read_manifest(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """`model.json`, and the settings of the job if the model is still in its folder."""
    settings, job = {}, folder.resolve().parent
    if folder.name == "model" and is_job(job) and (job / "metrics.json").exists():
        settings = StoredJob.open(job, only=("model/", "config.yaml")).summary.settings
    if not (folder / "model.json").exists():
        raise FileError(folder, "has no model.json. Give a job folder or the `out` of a run.")
    try:
        manifest = read_checked(folder / "model.json")
    except FileError as error:
        raise damaged(folder, "model.json") from error
    if manifest["format"] > FORMAT:
        raise FileError(folder, f"has format {manifest['format']}. Upgrade neurank to read it.")
    if not manifest.keys() >= MODEL_KEYS:
        raise damaged(folder, "model.json")
    return manifest, settings


def _refuse_changes(given: Sequence[str], trained: dict[str, Any]) -> None:
    """An override of what training fixed would have no effect, unless it only repeats it."""
    for text in given:
        key, _, value = text.lstrip("+~").partition("=")
        if not re.fullmatch(FIXED_BY_TRAINING, key):
            continue
        if key not in trained or text.startswith("~") or not _spells(value, trained[key]):
            raise NeurankError(
                f"{text} cannot change a trained model. Leave it out, or train with it first."
            )


def _tells_encoder(override: str) -> bool:
    return override.lstrip("+").startswith("encoder.")


def _refuse_changes_to_encoder(given: Sequence[str], encoder: Component | None) -> None:
    """A restored encoder has kept the overrides that it can use, such as its device."""
    settings = encoder.get_params() if encoder else {}
    trained = {f"encoder.{name}": value for name, value in settings.items()}
    # A file may have moved.
    changes = (t for t in given if _tells_encoder(t) and not os.path.exists(t.partition("=")[2]))
    _refuse_changes(list(changes), trained)


def _spells(text: str, value: Any) -> bool:
    with suppress(yaml.YAMLError):
        if yaml.safe_load(text) == value:
            return True
    return text.strip("[]").split(",") == (value if isinstance(value, list) else [str(value)])


def _shifted(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Whether the same features are numbered from 0 on one side and from 1 on the other."""
    low, high = sorted([int(n) for n in side if n.isdecimal()] for side in (ours, theirs))
    return low[:1] == [0] and [number + 1 for number in low] == high


def _options(overrides: list[str], config_dirs: Sequence[str | Path]) -> JobConfig:
    try:
        return compose_options({}, config_dirs, overrides)
    except NeurankError as error:
        raise NeurankError(f"{error} For an option of your own, give its --config-dir.") from error
