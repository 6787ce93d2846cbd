"""A job's model, a refit or a blend as one ONNX file. docs/models.md describes it."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from neurank.data.columns import ColumnInfo, Kind
from neurank.data.precision import Rescaling
from neurank.data.ranking_set import RankingSet
from neurank.errors import UnsupportedError, import_extra, listing
from neurank.progress import track
from neurank.rankers.column import LAST
from neurank.rankers.onnx import column_scores, is_exportable, ranker_scores
from neurank.rankers.onnx.columns import Numbering, numbered
from neurank.rankers.onnx.graph import (
    DOUBLE,
    Operators,
    Value,
    finished,
    inexpressible,
    mean,
    new_graph,
    take_columns,
)
from neurank.study.model import Model
from neurank.study.model.baseline import BaselineModel
from neurank.study.model.blended import BlendedModel
from neurank.study.model.predictor import Predictor

runtime = import_extra("onnxruntime", "onnx")

CHECKED_LISTS = (1, 20, 50)
"""The sizes of the made-up lists on which a file is compared with its model."""


def onnx_file(model: Predictor, fold: int | None = None) -> bytes:
    """The file that scores one query as `model.predict` does, in one fold or as the mean of all."""
    folds, trained = model.fold_numbers(fold), list(_trained_models(model))
    _refuse_inexpressible(model, trained)
    vocabularies: dict[str, list[str]] = defaultdict(list)
    for ranker in (ranker for own in trained for ranker in own.rankers):
        for name, values in ranker.vocabularies_.items():
            vocabularies[name] += values
    numbering = {name: numbered(values) for name, values in vocabularies.items()}
    graph = _Graph(*new_graph(len(model.columns)), list(model.columns), numbering)
    scores = mean(graph.op, [graph.scores(model, one) for one in track(folds, "Folds")])
    metadata = {"columns": json.dumps(graph.columns), "categories": json.dumps(numbering)}
    file = finished(graph.op, scores, metadata)
    _check(file, model, fold, numbering)
    return file


@dataclass(frozen=True)
class _Graph:
    """The graph that is being built, and what its input holds."""

    op: Operators
    features: Value
    columns: list[str]
    numbering: Numbering

    def scores(self, model: Predictor, fold: int) -> Value:
        op = self.op
        if isinstance(model, BlendedModel):
            members = (member for member in model.members if fold in member.weights)
            votes = [
                op.Mul(_standardised(op, self.scores(member.model, fold)), member.weights[fold])
                for member in members
            ]
            return op.Sum(*votes)
        if isinstance(model, BaselineModel):
            name = model.by_fold[fold - 1]
            if name in self.columns:
                return column_scores(op, self.features, self.columns.index(name))
            return column_scores(op, self.features, self.columns.index(name[1:]), sign=-1.0)
        assert isinstance(model, Model)
        ranker, own = model.rankers[fold - 1], self.features
        if list(model.columns) != self.columns:
            own = take_columns(op, own, [self.columns.index(name) for name in model.columns])
        return ranker_scores(op, own, model.columns, ranker, self.numbering)


def _standardised(op: Operators, scores: Value) -> Value:
    """`results.blend.standardised` of one list."""
    missing, count = op.Equal(scores, LAST), op.Cast(op.Size(scores), to=DOUBLE)
    low, high = op.ReduceMin(op.Where(missing, -LAST, scores)), op.ReduceMax(scores)
    span = op.Where(op.Greater(high, low), op.Sub(high, low), 1.0)
    unit = op.Where(missing, op.Div(-1.0, count), op.Div(op.Sub(scores, low), span))
    unit = op.Sub(unit, op.ReduceMin(unit))
    centred = op.Sub(unit, op.ReduceMean(unit))
    spread = op.Sqrt(op.ReduceMean(op.Mul(centred, centred)))
    return op.Div(centred, op.Where(op.Greater(spread, 0.0), spread, 1.0))


def _trained_models(model: Predictor) -> Iterator[Model]:
    """Those whose rankers have a part in the scores."""
    if isinstance(model, Model):
        yield model
    elif isinstance(model, BlendedModel):
        yield from (member.model for member in model.members if isinstance(member.model, Model))


def _refuse_inexpressible(model: Predictor, trained: Sequence[Model]) -> None:
    """Before the first network has taken its seconds to convert."""
    is_blend = isinstance(model, BlendedModel)
    for own in trained:
        if own.learned:
            raise inexpressible("learned features", "train again without them")
        if not is_exportable(ranker := own.rankers[0]):
            name = f"ranker={own.options['ranker']}" if own.options else type(ranker).__name__
            raise inexpressible(
                f"{name}, which is in the blend" if is_blend else name,
                "export a job with trees, a linear ranker or a network on columns",
            )
    if rescaled := [name for name, kind in _kinds(model).items() if isinstance(kind, Rescaling)]:
        raise inexpressible(
            f"columns whose values 32-bit floats would erase ({listing(rescaled, 5)})",
            "train on their logarithm or logit",
        )
    if isinstance(model, BlendedModel) and (how := _disagreement(model)):
        raise inexpressible(f"a blend whose members {how}", "export one of its jobs")


def _disagreement(blend: BlendedModel) -> str | None:
    """Why the members cannot share one matrix, if they cannot."""
    if not blend.same_candidates:
        return "retrieve different candidates"
    kinds, settings = defaultdict(set), defaultdict(set)
    for member in blend.members:
        for name, kind in _kinds(member.model).items():
            kinds[name].add(kind)
        for key, value in member.recipe.items() if member.model.features else ():
            settings[key].add(str(value))
    if mixed := [name for name in kinds if len(kinds[name]) > 1]:
        return f"take {listing(mixed, 3)} both as numbers and as categories"
    own_to_each = ("features", "columns", "sources")
    if differ := [key for key in settings if len(settings[key]) > 1 and key not in own_to_each]:
        return f"compute their columns in different ways ({listing(differ, 3)})"
    return None


def _kinds(model: Predictor) -> Mapping[str, Kind | Rescaling]:
    """A model of format 1 knows no kinds, and has only numbers."""
    kinds = model.column_kinds
    return kinds if isinstance(kinds, Mapping) else {}


def _check(file: bytes, model: Predictor, fold: int | None, numbering: Numbering) -> None:
    """Compare the file with the model, as a scorer or a subclass of the user's may do anything."""
    data = _made_up_lists(model.columns, numbering)
    matrix = data.matrix.copy()
    for name, numbers in numbering.items():
        column = matrix[:, data.columns.index(name)]
        known = ~np.isnan(column)
        column[known] = np.array(list(numbers.values()))[column[known].astype(int)]
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        session = runtime.InferenceSession(file, options, ["CPUExecutionProvider"])
        lists = np.split(matrix, data.offsets[1:-1])
        scores = np.concatenate([session.run(None, {"features": rows})[0] for rows in lists])
    except Exception as error:  # ONNX Runtime's errors have no public class.
        raise UnsupportedError(f"ONNX Runtime cannot run this model: {error}") from error
    expected = model.predict(data, fold)
    if not np.allclose(scores, expected, rtol=1e-5, atol=1e-4 * np.ptp(expected) + 1e-9):
        raise inexpressible("this model, as its file gave other scores on made-up lists")


def _made_up_lists(columns: Sequence[str], numbering: Numbering) -> RankingSet:
    """Values of many sizes with ties and gaps, and the known values of each category."""
    random, rows = np.random.default_rng(0), sum(CHECKED_LISTS)
    shape = rows, len(columns)
    matrix = random.normal(1, 2, shape).round(1) * 10.0 ** random.integers(-1, 3, shape)
    for name, numbers in numbering.items():
        matrix[:, columns.index(name)] = (
            random.integers(len(numbers), size=rows) if numbers else np.nan
        )
    matrix[1:][random.random(shape)[1:] < 0.1] = np.nan
    queries = np.repeat(np.arange(len(CHECKED_LISTS)), CHECKED_LISTS)
    ids = pl.Series(queries), pl.int_range(rows, eager=True)
    data = RankingSet.from_rows(matrix.astype(np.float32), columns, *ids)
    info = {name: ColumnInfo(vocabulary=tuple(numbers)) for name, numbers in numbering.items()}
    return replace(data, info=info)
