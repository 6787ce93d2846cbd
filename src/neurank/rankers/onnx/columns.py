"""What the base class of rankers does to raw columns, as nodes: categories and ranks."""

from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl

from neurank.rankers._schema import Schema
from neurank.rankers.onnx.graph import (
    DOUBLE,
    FLOAT,
    ML,
    ML_OPSET,
    Operators,
    Value,
    constant,
    take_columns,
)
from neurank.rankers.ranks import TOP_RANK

Numbering = Mapping[str, Mapping[str, float]]
"""For each category, the number that the input holds for each of its values."""


def numbered(values: Iterable[str]) -> dict[str, float]:
    """Values such as the ids 5 and 12 stand for themselves, and any others count from 0.

    >>> numbered(["12", "5"]), numbered(["red", "blue"])
    ({'12': 12.0, '5': 5.0}, {'blue': 0.0, 'red': 1.0})
    """
    texts = sorted(set(values))
    numbers = pl.Series(texts, dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()
    is_exact = (np.abs(numbers) < 2**24).all()
    if not is_exact or len(np.unique(numbers.astype(np.float32))) < len(texts):
        numbers = np.arange(len(texts), dtype=float)
    return dict(zip(texts, numbers.tolist(), strict=True))


def prepared(op: Operators, matrix: Value, schema: Schema, numbering: Numbering) -> Value:
    """The columns as `Schema.align` and `with_ranks` give them to a ranker."""
    columns = list(schema.columns or ())
    if schema.vocabularies:
        coded = [
            _coded(op, take_columns(op, matrix, [columns.index(name)]), name, schema, numbering)
            for name in schema.vocabularies
        ]
        places = {name: len(columns) + place for place, name in enumerate(schema.vocabularies)}
        order = [places.get(name, place) for place, name in enumerate(columns)]
        matrix = take_columns(op, op.Concat(matrix, *coded, axis=1), order)
    if not schema.ranked:
        return matrix
    ranked = take_columns(op, matrix, [columns.index(name) for name in schema.ranked])
    return op.Concat(matrix, _ranks(op, ranked), axis=1)


def _coded(op: Operators, column: Value, name: str, schema: Schema, numbering: Numbering) -> Value:
    """A category as this ranker's codes, or as their target encodings."""
    known = schema.vocabularies[name]
    *values, other, missing = schema.encodings.get(name, [*range(len(known) + 1), np.nan])
    if name in schema.seldom_missing:
        missing = other
    keys = [numbering[name][value] for value in known]
    codes = op.builder.opset(ML, ML_OPSET).LabelEncoder(
        op.Where(op.IsNaN(column), np.inf, column),
        keys_floats=[*keys, np.inf],
        values_floats=list(map(float, (*values, missing))),
        default_float=float(other),
    )
    return op.Cast(codes, to=FLOAT)


def _ranks(op: Operators, matrix: Value) -> Value:
    """`list_ranks` of one list, from -1 to 1."""
    missing = op.IsNaN(matrix)
    from_bottom = _sorted_places(op, op.Where(missing, np.inf, matrix))
    from_top = _sorted_places(op, op.Where(missing, np.inf, op.Neg(matrix)))
    lead = op.Where(missing, 0.0, op.Cast(op.Sub(from_bottom, from_top), to=DOUBLE))
    count = op.Max(op.ReduceSum(op.Cast(op.Not(missing), to=DOUBLE), [0]), 1.0)
    ranks = op.Round(op.Div(op.Mul(lead, float(TOP_RANK)), count))
    return op.Cast(op.Div(ranks, float(TOP_RANK)), to=FLOAT)


def _sorted_places(op: Operators, matrix: Value) -> Value:
    """Where each value comes when its column is sorted. TopK keeps equal values in their order."""
    length = op.Shape(matrix, end=1)
    _, order = op.TopK(matrix, length, axis=0, largest=0, _outputs=2)
    first, step = constant(op, 0, np.int64), constant(op, 1, np.int64)
    places = op.Unsqueeze(op.Range(first, op.Squeeze(length), step), [1])
    return op.ScatterElements(order, order, op.Expand(places, op.Shape(matrix)), axis=0)
