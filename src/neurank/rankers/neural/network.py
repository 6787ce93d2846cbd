"""The network: one module from raw columns to scores, for training and for scoring."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from neurank.errors import NeurankError
from neurank.rankers.neural.bins import BinCount, Bins
from neurank.rankers.neural.embeddings import CategoryEmbeddings, Interaction
from neurank.rankers.neural.noise import NoisePool
from neurank.rankers.neural.preprocess import ColumnStatistics, Preprocess, Preprocessed
from neurank.rankers.neural.recipe import Recipe, Regime
from neurank.rankers.ranks import TOP_RANK

PEAK_HEIGHT = 2.0

FilledBins = dict[BinCount, list[Tensor]]
"""One batch's bins by the setting `bins`, for the input layers that have the same."""


class Network(nn.Module):
    """The fitted preprocessing, the input layers, and the members of an ensemble.

    Args:
        statistics: What the training fold says about the columns.
        recipe: The noise and the dropout of the inputs.
        bins: Each member's bins.
        scorer: Builds one member's scorer from the number of its inputs.
        embedding: The size of a category's embedding.
        interaction: The rank of the term between the query's and the document's vectors.
    """

    factors: Tensor
    """What each member's scores are multiplied by. They are 1 until training is over."""

    def __init__(
        self,
        statistics: ColumnStatistics,
        recipe: Recipe,
        bins: Sequence[Bins],
        scorer: Callable[[int], nn.Module],
        embedding: int,
        interaction: int,
    ) -> None:
        super().__init__()
        self.preprocess = Preprocess(statistics)
        regimes = recipe.regimes(len(bins))
        bin_layers = {regime.bins: BinLayer(own) for regime, own in zip(regimes, bins, strict=True)}
        layers = {
            regime: InputLayer(statistics, bin_layers[regime.bins], regime, recipe.column_dropout)
            for regime in regimes
        }
        self.input_layers = nn.ModuleList(layers.values())
        self.layer_of_member = [list(layers).index(regime) for regime in regimes]
        self.ensemble = nn.ModuleList(
            Member(scorer, layers[regime].width, statistics, embedding, interaction)
            for regime in regimes
        )
        self.register_buffer("factors", torch.ones(len(bins)), persistent=False)

    def forward(self, inputs: Tensor | Preprocessed, mask: Tensor) -> Tensor:
        """The scores, as members by queries by candidates. A model's score is the members' mean.

        Args:
            inputs: Raw values, as queries by candidates by columns. `preprocess` gives the same
                result in every epoch, so training calls it once and passes that result instead.
            mask: Queries by candidates, and false where a list is padded.
        """
        if not isinstance(inputs, Preprocessed):
            inputs = self.preprocess(inputs, mask)
        filled: FilledBins = {}
        features = [layer(inputs, filled) for layer in self.input_layers]
        members = zip(self.ensemble, self.layer_of_member, strict=True)
        scores = torch.stack([member(*features[layer], mask) for member, layer in members])
        return (scores * self.factors[:, None, None]).where(mask, 0)


class Member(nn.Module):
    """Any scorer, with the categories' embeddings before it and an interaction beside it."""

    def __init__(
        self,
        scorer: Callable[[int], nn.Module],
        features: int,
        statistics: ColumnStatistics,
        embedding: int,
        interaction: int,
    ) -> None:
        super().__init__()
        sizes = statistics.category_sizes if embedding else []
        vectors = statistics.query_blocks, statistics.document_blocks
        crossed = interaction and all(vectors)
        self.inputs = features + embedding * len(sizes)
        self.interaction = Interaction(*vectors, interaction) if crossed else None
        self.scorer = scorer(self.inputs)
        self.embeddings = CategoryEmbeddings(sizes, embedding) if sizes else None

    def forward(self, features: Tensor, codes: Tensor, mask: Tensor) -> Tensor:
        inputs = torch.cat([features, self.embeddings(codes)], -1) if self.embeddings else features
        scores = self.scorer(inputs, mask)
        if scores.shape != mask.shape:
            raise NeurankError(
                f"A scorer must give one score per query and candidate, shape {tuple(mask.shape)}, "
                f"not {tuple(scores.shape)}."
            )
        return scores + self.interaction(features) if self.interaction else scores

    def input_weights(self) -> nn.Parameter | None:
        """The scorer's first matrix with an entry for each input, or else its first such vector."""
        fitting = [weights for weights in self.scorer.parameters() if self.inputs in weights.shape]
        matrices = [weights for weights in fitting if weights.ndim > 1]
        return next(iter(matrices or fitting), None)


class BinLayer(nn.Module):
    """Encodes preprocessed columns piecewise-linearly. It learns nothing."""

    columns: Tensor
    peaks: Tensor
    starts: Tensor
    scales: Tensor
    means: Tensor

    def __init__(self, bins: Bins) -> None:
        super().__init__()
        self.width = len(bins.table) + len(bins.peaks)
        columns, starts, widths, means = torch.tensor(bins.table).T
        self.register_buffer("columns", columns.long())
        self.register_buffer("peaks", torch.tensor(bins.peaks).long())
        self.register_buffer("starts", starts.float())
        self.register_buffer("scales", (1 / widths).float())
        self.register_buffer("means", means.float())

    def forward(self, values: Tensor) -> list[Tensor]:
        """How full each bin is, and the peaks, which are differences between neighbouring bins."""
        bins = values.flatten(0, 1).index_select(1, self.columns)
        bins -= self.starts
        bins *= self.scales
        bins.clamp_(0, 1)
        bins -= self.means
        peaks = bins.index_select(1, self.peaks) - bins.index_select(1, self.peaks + 1)
        return [part.unflatten(0, values.shape[:2]) for part in (bins, PEAK_HEIGHT * peaks)]


class InputLayer(nn.Module):
    """Adds the bins to preprocessed columns, and in training noise and dropout.

    It learns nothing, and members with the same regime share what it gives.
    """

    sources: Tensor
    when_missing: Tensor
    missing_codes: Tensor

    def __init__(
        self, statistics: ColumnStatistics, bins: BinLayer, regime: Regime, column_dropout: float
    ) -> None:
        super().__init__()
        self.bins, self.regime, self.column_dropout = bins, regime, column_dropout
        self.columns = len(statistics.centres)
        self.categories = list(statistics.categories)
        sources = [*range(self.columns), *statistics.flagged, *statistics.ranked]
        flags = range(self.columns, self.columns + len(statistics.flagged))
        indicators = self.columns if column_dropout else 0
        self.width = len(sources) + indicators + bins.width

        buffers = {
            "sources": torch.tensor(sources).long(),
            "when_missing": torch.tensor([place in flags for place in range(len(sources))]).float(),
            "missing_codes": torch.tensor(statistics.category_sizes).long() - 1,
        }
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor)
        keep = 1 - regime.input_dropout
        self.noise = NoisePool(torch.randn_like)
        self.dropout_mask = NoisePool(lambda like: torch.empty_like(like).bernoulli_(keep) / keep)

    def forward(self, inputs: Preprocessed, filled: FilledBins) -> tuple[Tensor, Tensor]:
        """The features (values, flags, ranks, indicators of gaps, bins), and categories' codes."""
        regime, codes = self.regime, inputs.codes
        values = inputs.values.to(self.when_missing.dtype)
        if inputs.ranks.shape[-1]:
            values = torch.cat([values, inputs.ranks.to(values.dtype) / TOP_RANK], -1)
        if self.training and self.column_dropout:
            values, codes = self._drop_columns(values, codes)
            filled = {}  # These values are no other layer's.
        parts = [values]
        if self.training and regime.noise:
            parts = [values.add(self.noise.like(values), alpha=regime.noise)]
        if self.column_dropout:
            # A missing value is exactly the mean, and must differ from a middling one.
            parts.append(values[..., : self.columns] == 0)
        if self.bins.width:
            if regime.bins not in filled:
                filled[regime.bins] = self.bins(values)  # Without the noise, which would blur them.
            parts += filled[regime.bins]
        features = torch.cat(parts, -1)
        if self.training and regime.input_dropout:
            features *= self.dropout_mask.like(features)
            codes = self._drop_codes(codes)
        return features, codes

    def _drop_codes(self, codes: Tensor) -> Tensor:
        """Some of the categories' values are taken as unseen."""
        if not self.categories:
            return codes
        dropped = torch.rand(codes.shape, device=codes.device) < self.regime.input_dropout
        unseen_codes = self.missing_codes - 1
        return torch.where(dropped, unseen_codes, codes)

    def _drop_columns(self, values: Tensor, codes: Tensor) -> tuple[Tensor, Tensor]:
        """Some lists lose a random share of their columns, as if those were missing."""
        chance, share = torch.rand(2, len(values), 1, 1, device=values.device)
        draws = torch.rand(len(values), 1, self.columns, device=values.device)
        lost = (chance < self.column_dropout) & (draws < share)
        values = torch.where(lost[..., self.sources], self.when_missing, values)
        codes = torch.where(lost[..., self.categories], self.missing_codes, codes)
        return values, codes
