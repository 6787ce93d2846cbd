"""A training step on a CPU, as a few compiled passes over the batch.

PyTorch would take a pass and a node of the graph for each operation, and with networks this small
those cost more than the arithmetic. Its version in the package above defines each step, serves
every other device and precision, and is what the tests compare these with.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from neurank.errors import NeurankError

Singles = NDArray[np.float32]


def suits(tensor: Tensor) -> bool:
    """Whether the compiled passes can take this tensor."""
    return tensor.is_cpu and tensor.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")


def refuse_second_order() -> None:
    """For a compiled `backward`, whose gradients autograd would take for constants."""
    if torch.is_grad_enabled():
        raise NeurankError(
            "The compiled training step has no second derivatives. For create_graph=True, give "
            "trainer.precision=64."
        )
