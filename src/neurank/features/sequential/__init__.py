"""A small causal transformer that predicts the next item of a history, as in SASRec.

PyTorch is imported only when one is trained or scores.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field
from sklearn.preprocessing import normalize

from neurank.data.collection import Collection
from neurank.errors import NeurankError, UnsupportedError
from neurank.features._common.arrays import Floats
from neurank.features.collaborative.base import CatalogueScorer, Learned, Retriever
from neurank.features.collaborative.kernels import Table
from neurank.features.collaborative.matrix import RatingMatrix, histories, public_ratings
from neurank.features.collaborative.transitions import TransitionFactors
from neurank.settings import Amount, Count, Means, Positive, Seed, Unhashed
from neurank.threads import one_torch_thread

if TYPE_CHECKING:
    from neurank.features.sequential.network import CausalTransformer

PRIOR_POWER = 0.3
INITIAL_SIZE, INITIAL_NOISE = 0.1, 0.006
"""The typical size of an embedding's first values, and of their random part."""
ENSEMBLE_RATINGS, MOST_MEMBERS = 500_000, 4
FEWEST_BATCHES, SMALLEST_BATCH = 128, 128
ORDER_REMEDY = "Give the ratings dates, or name their order with data.columns.order=COLUMN"

Dropout = Annotated[float, Field(ge=0, lt=1), Means("a number from 0 up, below 1")]

log = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False)
class Transformer(Retriever):
    """How likely a candidate is to come next, by a causal transformer as in SASRec.

        score(v) = state(the person's latest venues) . embedding(v) + 0.3 * ln(1 + raters of v)

    The column is the standard score of that, which also proposes candidates and is the baseline
    `transformer`. At each step of each history, the network learns by cross-entropy to pick the
    next venue from a sample of those that the person has not rated yet. The embeddings start as
    the vectors of `TransitionFactors`. The weights of the last epoch are kept, so no held-out
    rating chooses anything. It refuses ratings that have neither dates nor an order.

    Args:
        members: How many networks are trained, whose scores are summed. An ensemble helps most
            on few ratings, so by default it is 500,000 divided by their number, from 1 to 4.
        width: The length of an embedding and of a state.
        layers: The number of attention blocks.
        heads: The attention heads of a block. They differ in how much they favour recent steps.
        context: How many of a person's latest venues it reads.
        dropout: The dropout of the embeddings. Within the blocks it is half of this.
        epochs: How often each network passes over the histories.
        batch_size: The steps in a batch, whose next venues are each other's negatives. With few
            ratings it is lowered to give an epoch about 128 batches, but not below 128.
        negatives: How many more negatives a batch draws from all venues.
        learning_rate: AdamW's highest rate.
        weight_decay: The embeddings' decay times the highest rate, summed over all batches.
        precision: The arithmetic of training. `auto` takes bfloat16 on hardware that has it, and
            otherwise float32. Scores are always computed in float32.
        accelerator: Where it trains. `auto` takes a GPU if there is one.
        seed: Seeds the weights, the batches and the dropout.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(Transformer(members=1, width=8, epochs=1).fit(venues).transform(venues))
        ['transformer']
    """

    members: Count | None = None
    width: Count = 128
    layers: Count = 2
    heads: Count = 4
    context: Count = 64
    dropout: Dropout = 0.25
    epochs: Count = 12
    batch_size: Count = 1024
    negatives: Count = 256
    learning_rate: Positive = 0.005
    weight_decay: Amount = 20
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    accelerator: Unhashed[Literal["auto", "cpu", "gpu"]] = "auto"
    seed: Seed = 0

    names = ("transformer",)
    baselines: ClassVar[Mapping[str, str]] = {"transformer": "transformer"}

    def network(self, items: int) -> "CausalTransformer":
        """The untrained network. Override this to try another."""
        from neurank.features.sequential.network import CausalTransformer

        return CausalTransformer(items, self.width, self.layers, self.heads, self.dropout)

    def learn(self, ratings: RatingMatrix) -> Learned:
        count = len(ratings.columns)
        members = self.members or int(np.clip(ENSEMBLE_RATINGS // count, 1, MOST_MEMBERS))
        log.info("Training the transformer on %s ratings, with members=%d.", f"{count:,}", members)
        vectors = _item_vectors(ratings, self.width, self.seed)
        seeds = np.random.SeedSequence(self.seed).generate_state(members).tolist()
        return {"members": [self._trained(ratings, vectors, seed) for seed in seeds]}

    def _trained(self, ratings: RatingMatrix, vectors: Floats, seed: int) -> Learned:
        """The weights of one network."""
        from neurank.features.sequential.batches import Batches
        from neurank.features.sequential.module import NextItemModule, train
        from neurank.training import seeded

        noise = np.random.default_rng(seed).normal(0, INITIAL_NOISE, vectors.shape)
        with one_torch_thread(), seeded(seed):
            network = self.network(len(ratings.venues))
            network.start_from(vectors + noise, prior=PRIOR_POWER * np.log1p(ratings.counts))
            if len(own := _sequences(ratings)):  # An early period of a split in time may have none.
                size = min(self.batch_size, max(len(own.columns) // FEWEST_BATCHES, SMALLEST_BATCH))
                batches = Batches(own, self.context, size, self.negatives, seed)
                module = NextItemModule(network, self.learning_rate, self.weight_decay)
                train(module, batches, self.epochs, self.accelerator, self.precision)
        weights = {name: one.cpu().numpy() for name, one in network.state_dict().items()}
        if not all(np.isfinite(one).all() for one in weights.values()):
            raise NeurankError("The transformer's training diverged. Lower its learning_rate.")
        return weights

    def catalogue_scorer(self, learned: Learned) -> CatalogueScorer:
        from neurank.features.sequential.scoring import next_item_scores

        networks = [self._restored(weights) for weights in learned["members"]]

        def score(own: RatingMatrix) -> list[Table]:
            tables = (next_item_scores(network, own, self.context) for network in networks)
            return [reduce(iadd, tables)]

        return score

    def _restored(self, weights: Learned) -> "CausalTransformer":
        import torch

        with torch.random.fork_rng(devices=[]):
            network = self.network(len(weights["prior"]))
        network.load_state_dict({name: torch.tensor(one) for name, one in weights.items()})
        return network.eval()

    def fit(self, collection: Collection) -> Self:
        ratings = public_ratings(collection)
        if len(ratings) and not ratings.ordered:
            raise UnsupportedError(
                "The transformer learns from the order of each person's ratings, and these have "
                f"none. {ORDER_REMEDY}, or use features=collaborative."
            )
        return super().fit(collection)

    def impossible(self, ratings: RatingMatrix) -> dict[str, str]:
        return {} if len(_sequences(ratings)) else {"transformer": "no history has two items"}

    def check_new(self, collection: Collection) -> None:
        own = histories(collection, tuple(self.venues_.tolist()))
        if unordered := np.count_nonzero(~own.has_order & (own.sizes > 1)):
            log.warning(
                "The transformer cannot score %s of the requests, as their histories have no "
                "order. %s.",
                *(f"{unordered:,}", ORDER_REMEDY),
            )

    def check_settings(self) -> None:
        super().check_settings()
        if self.width % self.heads:
            raise NeurankError(
                f"The transformer's width={self.width} must be a multiple of heads={self.heads}."
            )


def _item_vectors(ratings: RatingMatrix, width: int, seed: int) -> Floats:
    """Where the embeddings start: venues that are rated close together are close together."""
    factors = TransitionFactors(factors=width, seed=seed).learn(ratings)
    vectors = normalize(factors["lead"].astype(np.float64) + factors["follow"])
    padded = np.pad(vectors, [(0, 0), (0, width - vectors.shape[1])])  # There may be fewer venues.
    return INITIAL_SIZE * width**0.5 * padded


def _sequences(ratings: RatingMatrix) -> RatingMatrix:
    """The histories that have a next item to learn."""
    return ratings[np.flatnonzero(ratings.has_order & (ratings.sizes > 1))]
