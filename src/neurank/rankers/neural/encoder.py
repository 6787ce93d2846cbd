"""From a batch's rows to a network's inputs: bins, and in training noise and dropout."""

import numpy as np
import torch
from torch import Tensor, nn

from neurank.rankers.neural.batches import ROUND, Batch
from neurank.rankers.neural.compiled import suits
from neurank.rankers.neural.compiled.inputs import with_bins, without_bins
from neurank.rankers.neural.draws import STRIDE, Draws
from neurank.rankers.neural.encoding import Encoding, Rows
from neurank.rankers.neural.ranks import RANK_UNIT
from neurank.rankers.neural.recipe import Recipe
from neurank.threads import each

BLOCK_ROWS, BLOCK_INPUTS = 512, 2**18
"""A block, which is one thread's part of a step, has at least this many rows and inputs in all."""
NOTHING = np.empty(0, np.float32)


class Encoder(nn.Module):
    """Turns a batch of `Rows` into inputs and codes, which it corrupts in training.

    It learns nothing, and the members of an ensemble share what it gives. With `packed` it gives
    the batch's packed rows, for a scorer of single rows, and otherwise padded lists.
    """

    binned: Tensor
    bins: Tensor
    sources: Tensor
    blank: Tensor
    missing: Tensor

    def __init__(self, encoding: Encoding, recipe: Recipe, packed: bool) -> None:
        super().__init__()
        self.recipe, self.packed, transform = recipe, packed, encoding.transform
        self.columns = len(transform.centres)
        sources = [*range(self.columns), *transform.flagged, *encoding.ranked, *encoding.categories]
        blank = [0] * self.columns + [1] * len(transform.flagged) + [0] * len(encoding.ranked)
        self.parts = [len(blank), self.columns if recipe.column_dropout else 0, len(encoding.bins)]
        """The number of inputs that are values or ranks, marks of missing values, and bins."""
        self.width = sum(self.parts)
        lows, widths, means = encoding.bins[:, 1:].T
        buffers = {
            "binned": torch.tensor(encoding.bins[:, 0]).long(),
            "bins": torch.stack([torch.tensor(row) for row in (lows, 1 / widths, means)]).float(),
            "sources": torch.tensor(sources).long(),
            "blank": torch.tensor(blank).float(),
            "missing": torch.tensor([len(table) - 1 for table in encoding.effects]).long(),
        }
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor, persistent=False)
        kept = 1 - recipe.input_dropout
        self.noise = Draws(torch.randn_like, recipe.reuse_noise, 0)
        self.kept = Draws(lambda x: torch.rand_like(x).lt_(kept).div_(kept), recipe.reuse_noise, 1)

    def forward(self, held: Rows, batch: Batch, corrupt: bool = False) -> tuple[Tensor, Tensor]:
        rows, recipe = batch.packed if self.packed else batch.rows.flatten(), self.recipe
        inputs = held.values.index_select(0, rows)
        codes = held.codes.index_select(0, rows)
        if held.ranks.shape[1]:
            ranks = held.ranks.index_select(0, rows).to(inputs.dtype)
            inputs = torch.cat([inputs, ranks.div_(RANK_UNIT)], 1)
        if corrupt and recipe.column_dropout:
            inputs, codes = self._without_some_columns(inputs, codes, batch)
        inputs = self._widened(inputs, recipe.noise if corrupt else 0)
        if corrupt and recipe.input_dropout:
            inputs *= self.kept.like(inputs)
            codes = self._some_unseen(codes)
        if self.packed:
            return inputs, codes
        shape = batch.rows.shape
        return inputs.contiguous().unflatten(0, shape), codes.unflatten(0, shape)

    def inputs(
        self, held: Rows, batch: Batch, corrupt: bool = False
    ) -> tuple[Tensor | list[Tensor], Tensor]:
        """What `Ensemble.scores` takes: as `forward`, with packed rows in a list of blocks."""
        if self.packed and suits(held.values) and not self.recipe.column_dropout:
            return self._compiled(held, batch.packed, corrupt)
        inputs, codes = self(held, batch, corrupt)
        return [inputs] if self.packed else inputs, codes

    def _compiled(self, held: Rows, rows: Tensor, corrupt: bool) -> tuple[list[Tensor], Tensor]:
        recipe, width = self.recipe, self.width
        own, count, binned = self.parts[0], rows.shape[0], bool(self.parts[2])
        noise, kept, codes = NOTHING, NOTHING, held.codes[:0]
        if corrupt and recipe.noise:
            noise = self.noise.run(*((own, count) if binned else (count, own)), held.values).numpy()
        if codes.shape[1]:
            codes = held.codes.index_select(0, rows)
        if corrupt and recipe.input_dropout:
            shape = (width, count) if binned else (count, width)
            kept, codes = self.kept.run(*shape, held.values).numpy(), self._some_unseen(codes)
        parts = max(1, min(count // BLOCK_ROWS, count * width // BLOCK_INPUTS))
        size = -(-count // (parts * ROUND)) * ROUND

        def block(start: int) -> Tensor:
            part, skipped = rows.numpy()[start : start + size], start * (1 if binned else STRIDE)
            given = held.values.numpy(), held.ranks.numpy(), part
            draws = noise[skipped:], np.float32(recipe.noise), kept[skipped:]
            if not binned:
                without_bins(*given, *draws, inputs := np.empty((len(part), width), np.float32))
                return torch.from_numpy(inputs)
            bins = self.binned.numpy(), self.bins.numpy()
            with_bins(*given, *draws, *bins, inputs := np.empty((width, len(part)), np.float32))
            return torch.from_numpy(inputs.T)

        return each(block, range(0, count, size)), codes

    def forget_draws(self) -> None:
        """Free the pools of random numbers."""
        self.noise.pool = self.kept.pool = torch.empty(0)

    def of_column(self, held: Rows, column: int) -> tuple[Tensor, Tensor]:
        """The places of the inputs that are made from one column, and those inputs by rows."""
        (own, marks, _), width = self.parts, held.values.shape[1]
        direct = (self.sources[:own] == column).nonzero()[:, 0]
        mark = torch.arange(column, column + bool(marks))
        bins = (self.binned == column).nonzero()[:, 0]
        value = held.values[:, column]
        inputs = [
            held.values.T[direct[direct < width]],
            held.ranks.T[direct[direct >= width] - width] / RANK_UNIT,
            (value == 0).expand(len(mark), -1),
            _fill(value.repeat(len(bins), 1), self.bins[:, bins]),
        ]
        return torch.cat([direct, own + mark, own + marks + bins]), torch.cat(inputs)

    def _widened(self, values: Tensor, noise: float) -> Tensor:
        """The values with noise, then their marks and bins."""
        if self.width == values.shape[1]:
            return values.add_(self.noise.like(values), alpha=noise) if noise else values
        # Each input lies whole in memory, so that picking a bin's column is a plain copy.
        inputs = values.new_empty(self.width, len(values))
        own, marks, bins = inputs.split(self.parts)
        own.copy_(values.T)
        if len(marks):  # A missing value is exactly the mean, and must differ from a middling one.
            marks.copy_(own[: len(marks)]).eq_(0)
        if noise:
            own.add_(self.noise.like(own), alpha=noise)
        _fill(torch.index_select(own, 0, self.binned, out=bins), self.bins)
        return inputs.T

    def _some_unseen(self, codes: Tensor) -> Tensor:
        if not codes.numel():
            return codes
        unseen = torch.rand(codes.shape, device=codes.device) < self.recipe.input_dropout
        return torch.where(unseen, self.missing - 1, codes)

    def _without_some_columns(
        self, inputs: Tensor, codes: Tensor, batch: Batch
    ) -> tuple[Tensor, Tensor]:
        """Some lists lose a random share of their columns, as if those were missing."""
        draws = torch.rand(len(batch.rows), self.columns + 2, device=inputs.device)
        lost = (draws[:, :1] < self.recipe.column_dropout) & (draws[:, 2:] < draws[:, 1:2])
        ends = (batch.mask if self.packed else torch.ones_like(batch.mask)).sum(1).cumsum(0)
        lists = torch.bucketize(
            torch.arange(len(inputs), device=ends.device), ends[:-1], right=True
        )
        of_inputs, of_codes = lost[:, self.sources][lists].tensor_split([len(self.blank)], -1)
        return torch.where(of_inputs, self.blank, inputs), torch.where(
            of_codes, self.missing, codes
        )


def _fill(values: Tensor, bins: Tensor) -> Tensor:
    """Turn each line of values, in place, into how far they fill its bin, less the mean of that."""
    lows, slopes, means = bins.unsqueeze(-1)
    return values.sub_(lows).mul_(slopes).clamp_(0, 1).sub_(means)
