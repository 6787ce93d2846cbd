"""Linear layers in a lower precision. They take three quarters of a transformer's time."""

import numpy as np
import torch
from torch import Tensor, nn

from neurank.errors import import_extra
from neurank.features.embeddings.encoders.precision import Precision

NARROWEST = 64
"""A layer with fewer inputs or outputs, such as the one that gives a score, stays in float32."""
LARGEST_INPUT = 127
LARGEST_WEIGHT = 64
"""Some CPUs add two products in 16 bits. Up to here that sum fits, so all give the same result."""
TINY = 1e-20

INT8_PRODUCT = """
<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
product (float[tokens, inputs] x, float[tokens] steps) => (float[tokens, outputs] y)
<float one = {1}, uint8 zero = {128}>
{
    count = Shape(steps)
    zeros = Expand(zero, count)
    rounded = QuantizeLinear<axis = 0>(x, steps, zeros)
    y = com.microsoft.MatMulIntegerToFloat(rounded, weights, one, weight_steps, zero)
}
"""
"""y = round(x / steps) @ weights * weight_steps, in ONNX's text format."""


class Replacement(nn.Module):
    """Stands in for a linear layer, with the attributes that a model's code may read."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        self.in_features, self.out_features = layer.in_features, layer.out_features


class Float32Linear(Replacement):
    """Ignores autocast. Scores in bfloat16 would have three digits, and many would tie."""

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return nn.functional.linear(x.float(), self.weight, self.bias)


class Int8Linear(Replacement):
    """Multiplies 8-bit integers, with ONNX Runtime on one thread.

    Each token is rounded on a scale of its own, so it owes nothing to the other texts of a batch.
    Transformers have a few inputs with huge values and small weights, which would take up that
    scale. So each input is first multiplied by the length of its weights, and they are divided by
    it, as in SmoothQuant.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer)
        onnx = import_extra("onnx", "int8")
        runtime = import_extra("onnxruntime", "int8")

        weights = layer.weight.detach().numpy().T.astype(np.float64)
        lengths = np.linalg.norm(weights, axis=1).clip(min=TINY)
        weights /= lengths[:, None]
        steps = abs(weights).max(axis=0).clip(min=TINY) / LARGEST_WEIGHT
        self.lengths = torch.from_numpy(lengths).float()
        self.offsets = torch.zeros(self.out_features) if layer.bias is None else layer.bias.detach()

        model = onnx.parser.parse_model(INT8_PRODUCT)
        constants = {
            "weights": np.rint(weights / steps).astype(np.int8),
            "weight_steps": steps.astype(np.float32),
        }
        for name, values in constants.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False  # Each layer would keep memory of its own.
        self.product = runtime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

    def forward(self, x: Tensor) -> Tensor:
        tokens = x.reshape(-1, self.in_features) * self.lengths
        largest = torch.maximum(tokens.amax(dim=1), -tokens.amin(dim=1))
        steps = largest.clamp(min=TINY) / LARGEST_INPUT
        (product,) = self.product.run(None, {"x": tokens.numpy(), "steps": steps.numpy()})
        y = torch.from_numpy(product)
        torch.addcmul(self.offsets, y, steps[:, None], out=y)
        return y.reshape(*x.shape[:-1], self.out_features)


def convert(model: nn.Module, precision: Precision) -> None:
    """Change a model in place. In bfloat16 it must then run under `torch.autocast`."""
    model.float()
    for name, layer in list(model.named_modules()):
        if type(layer) is not nn.Linear:
            continue
        is_wide = min(layer.weight.shape) >= NARROWEST
        if precision == "int8" and is_wide:
            model.set_submodule(name, Int8Linear(layer))
        elif precision == "bfloat16" and is_wide:
            layer.bfloat16()
        elif precision == "bfloat16":
            model.set_submodule(name, Float32Linear(layer))
