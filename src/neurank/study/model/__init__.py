"""A job's model: every fold's ranker, the fitted features and the column names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from neurank.data.columns import ColumnInfo, ModelColumns
from neurank.data.ranking_set import RankingSet
from neurank.data.text.text_data import TextData
from neurank.errors import NeurankError, UnsupportedError
from neurank.evaluation.kernels import Floats
from neurank.features.assembly import Data
from neurank.features.feature_set import FeatureSet
from neurank.features.learned.fitted import FittedFeatures
from neurank.io.checksums import write_checked
from neurank.rankers._schema import report_unseen_values
from neurank.rankers.adapters import FrameLayout
from neurank.rankers.ranker import Ranker
from neurank.results.store import StoredJob
from neurank.study.cross_validation import predict
from neurank.study.model import loading
from neurank.study.model.predictor import ALL_FOLDS, Predictor
from neurank.study.model.training_rows import TrainingRows, recognisable
from neurank.upgrade import FORMAT


@dataclass(frozen=True, eq=False, repr=False)
class Model(Predictor):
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
    learned: Sequence[FittedFeatures] = ()
    """Each fold's learned features, if there are any. `columns` does not list what they give."""

    def __repr__(self) -> str:
        options = "".join(f"{group}={option}, " for group, option in self.options.items())
        return f"Model({options}{self._folds_in_words()}, {len(self.columns)} columns)"

    @property
    def folds(self) -> int:
        """The number of folds."""
        return len(self.rankers)

    @property
    def column_kinds(self) -> ModelColumns:
        """The columns with their kinds, which a reader needs to read new data as in training."""
        kinds = self.rankers[0]._schema().kinds
        return {name: kinds.get(name, "number") for name in self.columns} if kinds else self.columns

    def used(self, data: RankingSet) -> RankingSet:
        """`data` with only the columns that the model reads."""
        return data.select(self.columns)

    def matrix(self, data: Data | RankingSet, fold: int | None = None) -> RankingSet:
        """The features of new data, computed with the saved state.

        Learned features add the candidates that they propose in `fold`, or by default in any fold.
        Their columns are left to `predict`.
        """
        if isinstance(data, RankingSet):
            return data
        if self.features is None and isinstance(data, TextData) and data.rows is not None:
            return data.rows
        if self.features is None:
            raise UnsupportedError(
                "The model was trained on a table of features, and this data has ratings or texts. "
                "Give data=letor or data=frame, and data.path."
            )
        rows = self.features.transform(data)
        if not (self.learned and self.features.retrieves(data)):
            return rows
        folds = self.fold_numbers(fold)
        proposed = pl.concat(self.learned[number - 1].proposals(rows) for number in folds)
        if proposed.is_empty():
            return rows
        rows = self.features.transform(data, proposed)
        marker = np.ones((len(rows.labels), 1)), {ALL_FOLDS: ColumnInfo()}
        return rows.with_columns(*marker) if len(folds) > 1 else rows

    predict = Predictor.predict  # Named here for the reference.

    def _frame_layout(self) -> FrameLayout:
        layouts = [ranker._frame_layout() for ranker in self.rankers]
        rows_alone = all(layout.rows_alone for layout in layouts) and not self.learned
        reads_ids = layouts[0].reads_ids or bool(self.learned)
        return FrameLayout(self.column_kinds, layouts[0].query, rows_alone, reads_ids)

    def _scores(self, data: RankingSet, fold: int | None) -> Floats:
        if self.numbered and data.sparse and _shifted(self.columns, data.columns):
            raise NeurankError(
                f"The model's features are numbered from {self.columns[0]}, and the data's from "
                f"{data.columns[0]}. Number them as in training."
            )
        self.check_candidates(data, fold)
        data, scores = data.select(self.columns), []
        for number in self.fold_numbers(fold):
            own = self.learned[number - 1].added_to(data) if self.learned else data
            scores.append(predict(self.rankers[number - 1], own))
        report_unseen_values([ranker._schema() for ranker in self.of_fold(fold)], data)
        return np.mean(scores, axis=0, dtype=np.float64)

    def trained_queries(self, data: RankingSet, fold: int | None = None) -> pl.Series:
        """The queries of `data` that the model has seen, so that their scores measure nothing."""
        rows = self._training_rows()
        if rows is None:
            return data.queries.clear()
        data = data.select(self.columns)
        return rows.queries_in(recognisable(data) if self.learned else data, fold)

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
        for number, fitted in enumerate(self.learned, 1):
            fitted.save(folder / "learned", number)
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
        baseline: str | None = None,
    ) -> Predictor:
        """Open a saved model through the known config options.

        Args:
            job: A job folder or its `model` folder, a result folder for its blend, or a refit.
            config_dirs: The folders of your own options, as in training.
            given: Overrides. Those that tell the encoder where and how to run are used, and one
                that contradicts the training is refused.
            trained_on: The name of the data set, for a result folder that has several.
            baseline: One of a job's baselines, such as "mean_rating", to rank by instead.
        """
        return loading.load(cls, Path(job), config_dirs, given, trained_on, baseline)


def _shifted(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Whether the same features are numbered from 0 on one side and from 1 on the other."""
    low, high = sorted([int(n) for n in side if n.isdecimal()] for side in (ours, theirs))
    return low[:1] == [0] and [number + 1 for number in low] == high
