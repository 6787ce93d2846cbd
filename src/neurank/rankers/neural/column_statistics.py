"""Fit the preprocessing on a training fold, and apply it to that fold's rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from neurank.data.ranking_set import RankingSet
from neurank.evaluation.kernels import Floats, Ints
from neurank.features.learned.target_encoding import target_encodings
from neurank.io.mapped import by_column, release
from neurank.io.spill import new_array, read_rows
from neurank.rankers.neural.batches import ListBatches, Lists
from neurank.rankers.neural.preprocess import (
    ColumnStatistics,
    Preprocess,
    Preprocessed,
    Squash,
    Transform,
)
from neurank.rankers.ranks import varies_within_queries
from neurank.rankers.reuse import reused
from neurank.threads import each

Singles = NDArray[np.float32]

PERCENTILES = np.linspace(0, 1, 101)


class PreprocessedRows(NamedTuple):
    """The parts of `Preprocessed` for all rows of a set. Large ones lie in files."""

    values: Singles
    ranks: NDArray[np.int8]
    codes: Ints

    def take(self, rows: Ints) -> Preprocessed:
        """These rows, in the shape of `rows`."""
        return Preprocessed(*(torch.from_numpy(read_rows(part, rows)) for part in self))


@reused
def preprocess_fold(
    train: RankingSet, valid: RankingSet, transform: Transform, ranks: bool
) -> tuple[ColumnStatistics, PreprocessedRows, PreprocessedRows]:
    """The statistics of `train`, and the preprocessed rows of both sets."""
    statistics, held_out_effects = _fit(train, transform, ranks)
    preprocess = Preprocess(statistics)
    train_rows = _apply(preprocess, train, held_out_effects)
    valid_rows = train_rows if valid is train else _apply(preprocess, valid)
    return statistics, train_rows, valid_rows


def _fit(train: RankingSet, transform: Transform, ranks: bool) -> tuple[ColumnStatistics, Singles]:
    """The statistics, and effects for the rows' categories that owe nothing to their own labels."""
    columns = list(by_column(train.matrix))
    categories = [train.columns.index(name) for name in train.categories]
    held_out_effects = np.empty((len(train.matrix), len(categories)), np.float32)
    tables, effects = target_encodings(train)
    for index, (name, place) in enumerate(zip(train.categories, categories, strict=True)):
        held_out_effects[:, index] = effects[name]
        columns[place] = held_out_effects[:, index]

    blocks: dict[str | None, list[int]] = {None: []}
    for place, name in enumerate(train.columns):
        blocks.setdefault(train.about(name).block, []).append(place)
    single = blocks.pop(None)
    varies = varies_within_queries(train) if ranks or blocks else np.zeros(len(columns), bool)

    described = each(lambda column: _describe(column, transform), columns)
    quantiles, centres, factors = map(np.array, zip(*described, strict=True))
    statistics = ColumnStatistics(
        transform=transform,
        quantiles=quantiles,
        centres=centres,
        factors=factors,
        flagged=_flagged(columns),
        ranked=[place for place in single if ranks and varies[place]],
        categories=categories,
        effects=list(tables.values()),
        query_blocks=[block for block in blocks.values() if not varies[block].any()],
        document_blocks=[block for block in blocks.values() if varies[block].any()],
    )
    return statistics, held_out_effects


def _describe(column: Singles, transform: Transform) -> tuple[Floats, float, float]:
    """A column's percentiles, and the centre and factor that standardise it once transformed."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if len(values) < 2:
        return np.zeros(len(PERCENTILES)), 0.0, 0.0
    values = values.astype(np.float64)
    quantiles = nearest_quantiles(values.repeat(counts), PERCENTILES)
    squash = Squash(transform, quantiles[None])
    squashed = squash(torch.from_numpy(values[:, None])).numpy()[:, 0].repeat(counts)
    # Dividing a rare flag by its tiny deviation would make it the loudest input.
    spread = np.ptp(squashed) if len(values) == 2 else squashed.std()
    return quantiles, squashed.mean(), 1 / spread if spread else 0.0


def _flagged(columns: Sequence[Singles]) -> NDArray[np.int64]:
    """The first column with each pattern of gaps."""
    first: dict[bytes, int] = {}
    for place, column in enumerate(columns):
        missing = np.isnan(column)
        if missing.any() and not missing.all():
            first.setdefault(np.packbits(missing).tobytes(), place)
    return np.array(list(first.values()), np.int64)


def nearest_quantiles(ascending: np.ndarray, levels: Floats) -> np.ndarray:
    """The values nearest to these quantiles."""
    return ascending[np.rint(levels * (len(ascending) - 1)).astype(np.int64)]


def _apply(
    preprocess: Preprocess, data: RankingSet, row_effects: Singles | None = None
) -> PreprocessedRows:
    """All rows of `data`, worked out a batch at a time."""
    count, categories = len(data.matrix), len(preprocess.categories)
    whole = PreprocessedRows(
        values=new_array((count, len(data.columns) + len(preprocess.flagged))),
        ranks=new_array((count, len(preprocess.ranked)), np.int8),
        codes=new_array((count, categories), np.int64),
    )

    def fill(lists: Lists) -> None:
        columns = torch.from_numpy(read_rows(data.matrix, lists.rows))
        release(data.matrix)
        own = None if row_effects is None else torch.from_numpy(row_effects[lists.rows])
        parts = preprocess(columns, torch.from_numpy(lists.mask), own)
        for target, part in zip(whole, parts, strict=True):
            np.asarray(target)[lists.rows[lists.mask]] = part.numpy()[lists.mask]

    each(fill, list(ListBatches(data.offsets)))
    return whole
