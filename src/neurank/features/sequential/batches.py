"""Training batches: histories packed into rows without padding, and items to predict among."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neurank.features._common.arrays import Ints, spans
from neurank.features.collaborative.matrix import RatingMatrix


class Batch(NamedTuple):
    """Each step of each row is to predict its person's next item among the `candidates`."""

    items: Tensor
    """Rows by steps."""
    people: Tensor
    """Rows by steps: whose history each item is from."""
    candidates: Tensor
    """The next items of all steps, and some that are drawn at random."""
    log_chances: Tensor
    """For each candidate, the log of its chance to be among a batch's."""
    answers: Tensor
    """For each step, the position of its next item among the candidates."""
    seen: Tensor
    """Steps by candidates: whether the person had rated the candidate by that step."""


class Batches:
    """Each pass joins the histories in a new order, cuts them into rows, and shuffles those.

    A history that is cut goes on in another row. The steps that fill no last batch are left out.

    Args:
        histories: Each must have two items or more.
        context: The steps in a row.
        size: The steps in a batch, which are rounded down to whole rows.
        negatives: How many random items join a batch's candidates.
        seed: Seeds the order and the negatives.
    """

    def __init__(
        self, histories: RatingMatrix, context: int, size: int, negatives: int, seed: int
    ) -> None:
        self.histories, self.negatives = histories, negatives
        self.rng = np.random.default_rng(seed)
        self.steps = len(histories.columns) - len(histories)
        self.context = min(context, self.steps)
        self.size = max(min(size, self.steps) // self.context, 1) * self.context
        self.people, self.ages = histories.rows, histories.ages
        # People by items: 1 for the last of a history, 2 for the one before, and 0 if unrated.
        self.countdown = histories.sparse(self.ages + 1)
        self.log_chances = self._log_chances()

    def __len__(self) -> int:
        return self.steps // self.size

    def __iter__(self) -> Iterator[Batch]:
        order, offsets = self.rng.permutation(len(self.histories)), self.histories.offsets
        with_a_next = spans(offsets[order], offsets[order + 1] - 1)
        rows = with_a_next[: len(self) * self.size].reshape(-1, self.context)
        return map(self._batch, np.split(self.rng.permutation(rows), len(self)))

    def _batch(self, entries: Ints) -> Batch:
        items, people = self.histories.columns, self.people[entries]
        next_items = items[entries.ravel() + 1]
        drawn = self.rng.integers(len(self.histories.venues), size=self.negatives)
        candidates = np.union1d(next_items, drawn)
        arrays = (
            items[entries],
            people,
            candidates,
            self.log_chances[candidates],
            np.searchsorted(candidates, next_items),
            self._seen(entries.ravel(), candidates),
        )
        return Batch(*map(torch.from_numpy, arrays))

    def _seen(self, entries: Ints, candidates: Ints) -> np.ndarray:
        people, of_entry = np.unique(self.people[entries], return_inverse=True)
        countdown = self.countdown[people][:, candidates].toarray()
        return countdown[of_entry] > self.ages[entries, None].astype(countdown.dtype)

    def _log_chances(self) -> np.ndarray:
        """An item is no candidate if it is neither the answer of any step nor drawn."""
        items = len(self.histories.venues)
        answers = np.delete(self.histories.columns, self.histories.offsets[:-1])
        shares = np.bincount(answers, minlength=items) / len(answers)
        absent = (1 - shares) ** self.size * (1 - 1 / items) ** self.negatives
        return np.log1p(-absent).astype(np.float32)
