"""Runs a pretrained model on batches that suit its device and precision."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from neurank.features._common.arrays import Ints
from neurank.features.embeddings.encoders.cache import Vectors
from neurank.features.embeddings.encoders.precision import Precision
from neurank.threads import each, one_torch_thread

CPU_TOKENS = 1024
"""The most tokens of a batch on a CPU, whose cache then holds what the layers pass on."""


def in_batches(
    model: Any,
    precision: Precision | None,
    compute: Callable[..., ArrayLike],
    inputs: Sequence[Any],
    batch_size: int,
    task: str | None = None,
) -> Vectors:
    """A row for each of `inputs`, which are texts or pairs. `compute` is a method of `model`."""
    device = model.device.type
    if device == "cpu":
        batches = list(_unpadded_batches(token_counts(model, inputs, task), batch_size))
    else:
        batches = _split(np.arange(len(inputs)), batch_size)

    def run(batch: Ints) -> Vectors:
        with torch.autocast(device, torch.bfloat16, enabled=precision == "bfloat16"):
            rows = compute(
                [inputs[place] for place in batch], batch_size=len(batch), show_progress_bar=False
            )
        return np.asarray(rows, np.float32)

    if precision == "int8":  # Its layers use one thread, so the threads share the batches.
        with one_torch_thread(shared_by=torch.get_num_threads()):
            # The longest goes first and alone, as it may set up the tokenizer or a model's tables.
            results = [run(batches[0]), *each(run, batches[1:])]
    else:
        results = [run(batch) for batch in batches]
    return np.concatenate(results)[np.argsort(np.concatenate(batches))]


def token_counts(model: Any, inputs: Sequence[Any], task: str | None) -> Ints:
    """A model that pads nothing has no mask, and each of its texts counts as one token."""
    mask = model.preprocess(inputs, task=task).get("attention_mask")
    return np.ones(len(inputs), int) if mask is None else mask.sum(dim=1).clamp(min=1).numpy()


def _unpadded_batches(lengths: Ints, batch_size: int) -> Iterator[Ints]:
    """The places of texts of equal length, longest first.

    Padding wastes time, and changes the last bits of a sum, which a low precision then magnifies.
    """
    for length in np.unique(lengths)[::-1]:
        size = min(batch_size, max(CPU_TOKENS // length, 1))
        yield from _split(np.flatnonzero(lengths == length), size)


def _split(places: Ints, size: int) -> list[Ints]:
    return [places[start : start + size] for start in range(0, len(places), size)]
