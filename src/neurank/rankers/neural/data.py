"""The LightningDataModule: one fold's rows as batches of padded lists."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from neurank.data.ranking_set import RankingSet
from neurank.evaluation.kernels import Floats, Ints
from neurank.rankers.neural.batches import ListBatches, Lists, ShuffledListBatches


class Batch(NamedTuple):
    """Some queries' lists. Unless a field says otherwise, it is queries by candidates."""

    inputs: Any
    """What the network reads, such as `Preprocessed` columns or texts."""
    mask: Tensor
    """False where a list is padded."""
    labels: Tensor
    weights: Tensor
    """Members by queries: each query's weight in the loss of each member of the ensemble."""
    rows: Tensor
    """Each candidate's place among the rows of its `RankingSet`."""
    role_columns: dict[str, Tensor]
    """Those of the `RankingSet`, such as `position`. They are for the loss, and never an input."""


class Inputs(Protocol):
    """What a network reads of each row of a `RankingSet`."""

    def take(self, rows: Ints) -> Any:
        """The inputs of a batch, whose `rows` are queries by candidates."""


class Split(NamedTuple):
    """The training or the validation part of a fold."""

    data: RankingSet
    inputs: Inputs
    weights: Floats | NDArray[np.bool_]
    """Members by queries."""


class RankingData(LightningDataModule):
    """Training passes over `train_lists`, and validation over all of its queries."""

    def __init__(self, train: Split, valid: Split, train_lists: ShuffledListBatches) -> None:
        super().__init__()
        self.splits = {"train": train, "valid": valid}
        self.train_lists = train_lists
        self.valid_lists = ListBatches(valid.data.offsets)

    def train_dataloader(self) -> Iterable[Batch]:
        loader = _Loader(self.train_lists, lambda lists: self.batch("train", lists))
        if self.trainer.overfit_batches:  # type: ignore[union-attr]
            # The same batches in every epoch.
            return DataLoader(list(loader), batch_size=None)  # type: ignore[arg-type]
        return loader

    def val_dataloader(self) -> Iterable[Batch]:
        return _Loader(self.valid_lists, lambda lists: self.batch("valid", lists))

    def batch(self, split: str, lists: Lists) -> Batch:
        """The tensors of some lists of "train" or "valid", or of this device's share of them."""
        data, inputs, weights = self.splits[split]
        factor = 1
        if self.trainer and self.trainer.world_size > 1:
            lists, factor = lists.share(self.trainer.global_rank, self.trainer.world_size)
        return Batch(
            inputs=inputs.take(lists.rows),
            mask=torch.from_numpy(lists.mask),
            labels=_tensor(data.labels[lists.rows]),
            weights=torch.from_numpy(factor * weights[:, lists.queries].astype(np.float32)),
            rows=torch.from_numpy(lists.rows),
            role_columns={role: _tensor(x[lists.rows]) for role, x in data.role_columns.items()},
        )

    def transfer_batch_to_device(
        self, batch: Batch, device: torch.device, dataloader_idx: int
    ) -> Batch:
        if device.type == "cpu":  # Lightning would walk the batch for nothing.
            return batch
        moved: Batch = super().transfer_batch_to_device(batch, device, dataloader_idx)
        return moved

    def close(self) -> None:
        """Let go of the rows, as a Trainer's reference cycles outlive several folds."""
        self.splits.clear()


def _tensor(values: NDArray[Any]) -> Tensor:
    """Real numbers in single precision, and others as they are."""
    tensor = torch.from_numpy(values)
    return tensor.float() if tensor.is_floating_point() else tensor


@dataclass
class _Loader:
    """It does without a `DataLoader`, whose own work would be a twentieth of a small step."""

    lists: ListBatches | ShuffledListBatches
    batch: Callable[[Lists], Batch]

    def __len__(self) -> int:
        return len(self.lists)

    def __iter__(self) -> Iterator[Batch]:
        return map(self.batch, self.lists)
