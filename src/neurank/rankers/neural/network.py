"""The network: one module from raw columns to scores, for training and for scoring."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from neurank.errors import NeurankError
from neurank.rankers.neural.embeddings import CategoryEmbeddings, Interaction
from neurank.rankers.neural.noise import NoisePool
from neurank.rankers.neural.preprocess import ColumnStatistics, Preprocess, Preprocessed
from neurank.rankers.neural.recipe import Recipe
from neurank.rankers.ranks import TOP_RANK


class Network(nn.Module):
    """The fitted preprocessing, the input layer, and the members of an ensemble.

    Args:
        statistics: What the training fold says about the columns.
        recipe: The noise and the dropout of the inputs.
        scorer: Builds one member's scorer from the number of its inputs.
        members: The size of the ensemble.
        embedding: The size of a category's embedding.
        interaction: The rank of the term between the query's and the document's vectors.
    """

    def __init__(
        self,
        statistics: ColumnStatistics,
        recipe: Recipe,
        scorer: Callable[[int], nn.Module],
        members: int,
        embedding: int,
        interaction: int,
    ) -> None:
        super().__init__()
        self.preprocess = Preprocess(statistics)
        self.input_layer = InputLayer(statistics, recipe)
        self.ensemble = nn.ModuleList(
            Member(scorer, self.input_layer.width, statistics, embedding, interaction)
            for _ in range(members)
        )

    def forward(self, inputs: Tensor | Preprocessed, mask: Tensor) -> Tensor:
        """The scores, as members by queries by candidates. A model's score is the members' mean.

        Args:
            inputs: Raw values, as queries by candidates by columns. `preprocess` gives the same
                result in every epoch, so training calls it once and passes that result instead.
            mask: Queries by candidates, and false where a list is padded.
        """
        if not isinstance(inputs, Preprocessed):
            inputs = self.preprocess(inputs, mask)
        features, codes = self.input_layer(inputs)
        scores = torch.stack([member(features, codes, mask) for member in self.ensemble])
        return scores.where(mask, 0)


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


class InputLayer(nn.Module):
    """Adds the bins to preprocessed columns, and in training noise and dropout.

    It learns nothing, and the members of an ensemble share what it gives.
    """

    layout: Tensor
    bin_starts: Tensor
    bin_scales: Tensor
    bin_means: Tensor
    sources: Tensor
    when_missing: Tensor
    missing_codes: Tensor

    def __init__(self, statistics: ColumnStatistics, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.columns = len(statistics.centres)
        self.categories = list(statistics.categories)
        sources = [*range(self.columns), *statistics.flagged, *statistics.ranked]
        flags = range(self.columns, self.columns + len(statistics.flagged))
        indicators = self.columns if recipe.column_dropout else 0
        self.width = len(sources) + indicators + len(statistics.bins)

        binned, starts, widths, means = torch.tensor(statistics.bins).T
        buffers = {
            "layout": torch.cat([torch.arange(len(sources) + indicators), binned.long()]),
            "bin_starts": starts.float(),
            "bin_scales": (1 / widths).float(),
            "bin_means": means.float(),
            "sources": torch.tensor(sources).long(),
            "when_missing": torch.tensor([place in flags for place in range(len(sources))]).float(),
            "missing_codes": torch.tensor(statistics.category_sizes).long() - 1,
        }
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor)
        keep = 1 - recipe.input_dropout
        self.noise = NoisePool(torch.randn_like)
        self.dropout_mask = NoisePool(lambda like: torch.empty_like(like).bernoulli_(keep) / keep)

    def forward(self, inputs: Preprocessed) -> tuple[Tensor, Tensor]:
        """The features (values, flags, ranks, indicators of gaps, bins), and categories' codes."""
        recipe, codes = self.recipe, inputs.codes
        values = inputs.values.to(self.bin_means.dtype)
        if inputs.ranks.shape[-1]:
            values = torch.cat([values, inputs.ranks.to(values.dtype) / TOP_RANK], -1)
        if self.training and recipe.column_dropout:
            values, codes = self._drop_columns(values, codes)
        features = values
        if self.training and recipe.noise:
            features = values.add(self.noise.like(values), alpha=recipe.noise)
        if recipe.column_dropout:
            # A missing value is exactly the mean, and must differ from a middling one.
            features = torch.cat([features, values[..., : self.columns] == 0], -1)
        features = self._with_bins(features)
        if self.training and recipe.input_dropout:
            features *= self.dropout_mask.like(features)
            codes = self._drop_codes(codes)
        return features, codes

    def _with_bins(self, values: Tensor) -> Tensor:
        """A value fills the bins below it and part of its own (Gorishniy et al., 2022)."""
        # The values, and then a copy of its column for each bin, which is changed in place.
        features = values.flatten(0, 1).index_select(1, self.layout)
        bins = features[:, values.shape[-1] :]
        bins -= self.bin_starts
        bins *= self.bin_scales
        bins.clamp_(0, 1)
        bins -= self.bin_means
        return features.unflatten(0, values.shape[:2])

    def _drop_codes(self, codes: Tensor) -> Tensor:
        """Some of the categories' values are taken as unseen."""
        if not self.categories:
            return codes
        dropped = torch.rand(codes.shape, device=codes.device) < self.recipe.input_dropout
        unseen_codes = self.missing_codes - 1
        return torch.where(dropped, unseen_codes, codes)

    def _drop_columns(self, values: Tensor, codes: Tensor) -> tuple[Tensor, Tensor]:
        """Some lists lose a random share of their columns, as if those were missing."""
        chance, share = torch.rand(2, len(values), 1, 1, device=values.device)
        draws = torch.rand(len(values), 1, self.columns, device=values.device)
        lost = (chance < self.recipe.column_dropout) & (draws < share)
        values = torch.where(lost[..., self.sources], self.when_missing, values)
        codes = torch.where(lost[..., self.categories], self.missing_codes, codes)
        return values, codes
