"""A neural ranker's network, converted by `torch.onnx` from the `forward` that also trains it."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import Any

import torch
from torch import Tensor, nn

from neurank.rankers.neural.network import Network
from neurank.rankers.neural.ranker import NeuralRanker
from neurank.rankers.onnx.graph import (
    DOUBLE,
    OPSET,
    Operators,
    Value,
    inexpressible,
    inlined,
    ir,
    onnxscript,
)

EXAMPLE_ROWS = 11

aten = torch.ops.aten
standard = getattr(onnxscript, f"opset{OPSET}")


class OneList(nn.Module):
    """The members' mean score for the candidates of one query."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, columns: Tensor) -> Tensor:
        mask = torch.ones(1, columns.shape[0], dtype=torch.bool)
        scores: Tensor = self.network(columns[None], mask).mean(0)[0]
        return scores


def network_scores(op: Operators, matrix: Value, ranker: NeuralRanker) -> Value:
    example = torch.zeros(EXAMPLE_ROWS, len(ranker.statistics_["centres"]))
    try:
        with _quiet():
            program = torch.onnx.export(
                OneList(ranker.network()).eval(),
                (example,),
                dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
                opset_version=OPSET,
                custom_translation_table=TRANSLATIONS,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).strip().splitlines()[0]
        raise inexpressible(f"this network's scorer, as torch.onnx says: {reason}") from error
    assert program is not None
    return op.Cast(inlined(op, program.model, matrix), to=DOUBLE)


def _asinh(values: Any) -> Any:
    """ONNX Runtime has no Asinh in 64 bits."""
    size, one = standard.Abs(values), standard.CastLike(1.0, values)
    root = standard.Sqrt(standard.Add(standard.Mul(size, size), one))
    return standard.Mul(standard.Sign(values), standard.Log(standard.Add(size, root)))


def _stable_sort(
    values: Any, stable: bool = True, dim: int = -1, descending: bool = False
) -> tuple[Any, Any]:
    """TopK keeps equal values in their order."""
    length = standard.Gather(standard.Shape(values), standard.Constant(value_ints=[dim]))
    return tuple(standard.TopK(values, length, axis=dim, largest=int(descending)))


def _searchsorted(ascending: Any, values: Any, right: bool = False) -> Any:
    """For each value, how many entries of its row of `ascending` come before it."""
    entries, values = standard.Unsqueeze(ascending, [-2]), standard.Unsqueeze(values, [-1])
    before = (standard.LessOrEqual if right else standard.Less)(entries, values)
    return standard.ReduceSum(standard.Cast(before, to=ir.DataType.INT64), [-1], keepdims=0)


TRANSLATIONS: dict[Any, Any] = {
    aten.asinh.default: _asinh,
    aten.searchsorted.Tensor: _searchsorted,
    aten.sort.stable: _stable_sort,
}
"""What the converter or ONNX Runtime lacks."""


@contextmanager
def _quiet() -> Iterator[None]:
    """The converter lists absent libraries and empty indices, and on failure its whole graph."""
    levels = {logger: logger.level for logger in map(logging.getLogger, ("torch.onnx", "onnx_ir"))}
    for logger in levels:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
