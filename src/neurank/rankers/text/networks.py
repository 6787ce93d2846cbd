"""The networks: a pretrained model scores each query and candidate, and a head adds the columns."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from neurank.evaluation.kernels import Ints
from neurank.features.embeddings.encoder import Side
from neurank.features.embeddings.encoders.batches import token_counts
from neurank.rankers.text.inputs import Strings, TextBatch

CPU_TOKENS, GPU_TOKENS = 640, 16_384
"""The most tokens in one pass through a model. Smaller batches need less padding."""
COLUMN_SCALE = 200
"""Adam moves every weight by about the learning rate, which is far too little for a new layer."""


class TextNetwork(nn.Module):
    """score = scorer(query, document) + head(columns)"""

    def __init__(self, scorer: nn.Module, columns: int) -> None:
        super().__init__()
        self.scorer = scorer
        self.head = ColumnHead(columns)

    def forward(self, inputs: TextBatch, mask: Tensor) -> Tensor:
        """The scores, as one member by queries by candidates."""
        scores = self.scorer(inputs.queries, inputs.documents) + self.head(inputs.columns)
        return scores.where(mask, 0).unsqueeze(0)

    @property
    def ensemble(self) -> nn.ModuleList:
        """It is its own only member."""
        return nn.ModuleList([self])


class ColumnHead(nn.Module):
    """A weighted sum of the columns, if there are any. The weights start at zero."""

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(columns), requires_grad=columns > 0)

    def forward(self, columns: Tensor) -> Tensor:
        return COLUMN_SCALE * (columns * self.weights).sum(-1)


class PairScorer(nn.Module):
    """The logit of a cross-encoder that reads the query and the document together."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, queries: Strings, documents: Strings) -> Tensor:
        pairs = list(zip(queries.repeat(documents.shape[1]), documents.ravel(), strict=True))
        prompt = self.model.prompts.get(self.model.default_prompt_name)
        return run_model(self.model, pairs, "scores", prompt).view(documents.shape)


class CosineScorer(nn.Module):
    """`scale` times the cosine between a bi-encoder's vectors of the query and the document."""

    def __init__(self, model: Any, prompts: dict[Side, str], scale: float) -> None:
        super().__init__()
        self.model, self.prompts, self.scale = model, prompts, scale

    def forward(self, queries: Strings, documents: Strings | Tensor) -> Tensor:
        query_vectors = self.encode(queries, "query")
        if isinstance(documents, Tensor):
            document_vectors = documents.to(query_vectors.device)
        else:
            document_vectors = self.encode(documents, "document")
        return self.scale * (document_vectors * query_vectors.unsqueeze(1)).sum(-1)

    def encode(self, texts: Any, side: Side) -> Tensor:
        """A vector of length 1 for each text, and zeros for an empty one."""
        flat = texts.ravel().tolist()
        vectors = run_model(self.model, flat, "sentence_embedding", self.prompts[side], side)
        vectors = normalize(vectors[:, : self.model.truncate_dim]).view(*texts.shape, -1)
        is_written = torch.from_numpy(texts != "").to(vectors.device)
        return vectors * is_written.unsqueeze(-1)


def run_model(
    model: Any, inputs: Sequence[Any], output: str, prompt: str | None, task: Side | None = None
) -> Tensor:
    """One of a model's outputs for each of some texts or pairs, with gradients.

    Equal inputs are read once, and so is the padding of a list, which repeats its candidates. The
    others go through the model in batches of similar length, which need hardly any padding.
    """
    from sentence_transformers.util import batch_to_device

    distinct = list(dict.fromkeys(inputs))
    most_tokens = CPU_TOKENS if model.device.type == "cpu" else GPU_TOKENS
    batches = list(_similar_lengths(token_counts(model, distinct, task), most_tokens))
    outputs = []
    for batch in batches:
        tokens = model.preprocess([distinct[place] for place in batch], prompt=prompt, task=task)
        outputs.append(model(batch_to_device(tokens, model.device), task=task)[output])
    places = {distinct[place]: row for row, place in enumerate(np.concatenate(batches))}
    return torch.cat(outputs)[[places[one] for one in inputs]]


def _similar_lengths(lengths: Ints, most_tokens: int) -> Iterator[Ints]:
    """The places of the texts in each batch, longest first."""
    remaining = np.argsort(-lengths, kind="stable")
    while len(remaining):
        size = max(most_tokens // lengths[remaining[0]], 1)
        yield remaining[:size]
        remaining = remaining[size:]
