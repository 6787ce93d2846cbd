"""Building blocks of an ONNX graph."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from neurank.errors import UnsupportedError, import_extra

onnxscript = import_extra("onnxscript", "onnx")
ir = onnxscript.ir

Value = Any
"""A tensor in a graph."""
Operators = Any
"""Adds nodes to a graph, as in `op.Add(a, b)`."""

OPSET = 20
ML, ML_OPSET = "ai.onnx.ml", 3
FLOAT, DOUBLE = ir.DataType.FLOAT, ir.DataType.DOUBLE


def new_graph(columns: int) -> tuple[Operators, Value]:
    """An empty graph, and its input."""
    graph = ir.Graph([], [], nodes=[], opset_imports={"": OPSET, ML: ML_OPSET}, name="neurank")
    builder = onnxscript.GraphBuilder(graph)
    return builder.op, builder.input("features", FLOAT, ["candidates", columns])


def finished(op: Operators, scores: Value, metadata: dict[str, str]) -> bytes:
    """The file of a graph whose output is `scores`."""
    output = op.Identity(scores)
    output.dtype, output.shape = DOUBLE, ir.Shape(["candidates"])
    op.builder.add_output(output, "scores")
    model = ir.Model(op.builder.graph, ir_version=9, producer_name="neurank")
    model.metadata_props.update(metadata)
    passes = ir.passes.common
    tidy = ir.passes.Sequential(
        passes.NameFixPass(),
        passes.ClearMetadataAndDocStringPass(),  # PyTorch's notes hold the paths of source files.
        passes.RemoveUnusedNodesPass(),
        passes.LiftConstantsToInitializersPass(size_limit=0),
        passes.DeduplicateInitializersPass(),
        passes.CommonSubexpressionEliminationPass(),  # Such as the ranks that each fold computes.
    )
    return bytes(ir.to_proto(tidy(model).model).SerializeToString())


def constant(op: Operators, values: ArrayLike, dtype: DTypeLike) -> Value:
    return op.Constant(value=ir.tensor(np.asarray(values, dtype)))


def take_columns(op: Operators, matrix: Value, places: ArrayLike) -> Value:
    """`matrix[:, places]`."""
    return op.Gather(matrix, constant(op, places, np.int64), axis=1)


def mean(op: Operators, scores: list[Value]) -> Value:
    return scores[0] if len(scores) == 1 else op.Div(op.Sum(*scores), float(len(scores)))


def inlined(op: Operators, model: Any, matrix: Value) -> Value:
    """Move the nodes of another model into the graph, where they read `matrix`."""
    graph, ours = model.graph, op.builder.graph
    graph.inputs[0].replace_all_uses_with(matrix)
    output, nodes = graph.outputs.pop(0), list(graph)
    prefix = f"part{ours.num_nodes()}/"
    for name in list(graph.initializers):
        weights = graph.initializers.pop(name)
        weights.name = prefix + name
        ours.register_initializer(weights)
    for node in nodes:
        for value in node.outputs:
            value.name = prefix + value.name
            value.shape = None  # It is in the converter's own names for the dimensions.
    graph.remove(nodes)
    ours.extend(nodes)
    return output


def inexpressible(what: str, remedy: str = "") -> UnsupportedError:
    """The error for a model that has no ONNX form."""
    return UnsupportedError(
        f"There is no ONNX export for {what}. Use neurank score{remedy and ', or '}{remedy}."
    )
