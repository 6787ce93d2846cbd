"""A bi-encoder that is fine-tuned in each fold."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn

from neurank.data.text.collection import TextCollection
from neurank.evaluation.kernels import Ints
from neurank.features.embeddings.encoder import Side
from neurank.features.embeddings.encoders.precision import PrecisionSetting
from neurank.features.embeddings.encoders.sentence_transformer import (
    DOCUMENT_TOKENS,
    SentenceTransformerEncoder,
    saved_prompt,
)
from neurank.features.text.dense import document_vectors
from neurank.rankers.neural.batches import MAX_TRAINING_LENGTH
from neurank.rankers.neural.lightning_ranker import LossName
from neurank.rankers.neural.losses import Loss
from neurank.rankers.neural.own_code import ImportPath
from neurank.rankers.text.inputs import Strings
from neurank.rankers.text.networks import CosineScorer
from neurank.rankers.text.ranker import TextRanker
from neurank.rankers.text.stored import unpacked
from neurank.settings import Count, InputFile, Positive, Unhashed


@dataclass(kw_only=True, eq=False)
class BiEncoderRanker(TextRanker):
    """Fine-tunes a model that gives the query and the document a vector each.

        score = scale * cosine(model(query), model(document))

    Args:
        model: A sentence-transformers model: a name on the Hugging Face hub, or a folder.
        sides: With query, the documents keep the vectors of the model as downloaded, which are
            computed once and shared with `encoder=sentence_transformer`. With both, each step
            encodes its documents too, which takes far longer.
        scale: What the cosine is multiplied by, which is one over the loss's temperature.
        query_prompt: What to put before a query, in place of the prompt saved with the model.
        document_prompt: The same for documents.
        precision: The arithmetic of the documents' fixed vectors, as in `encoder.precision`.
        cache: The folder that keeps those vectors between runs. None keeps them in memory only.

    Example:
        >>> rows = feature_set("text").fit_transform(read_text("nfcorpus"))  # doctest: +SKIP
        >>> cross_validate(BiEncoderRanker(metric="ndcg@10"), rows).test  # doctest: +SKIP
    """

    library_class: ClassVar[str] = "SentenceTransformer"
    default_epochs: ClassVar[int] = 8
    default_frozen_share: ClassVar[float] = 0.0

    model: InputFile = SentenceTransformerEncoder.model
    loss: LossName | ImportPath | Loss = "listmle"
    batch_size: Count = 32
    sides: Literal["query", "both"] = "query"
    scale: Positive = 20.0
    query_prompt: str | None = None
    document_prompt: str | None = None
    max_tokens: Count = DOCUMENT_TOKENS
    precision: PrecisionSetting = "auto"
    cache: Unhashed[str | Path | None] = None

    def chosen_settings(self) -> dict[str, Any]:
        return super().chosen_settings() | {"precision": self.encoder_state_["precision_"]}

    def _scorer(self, model: Any) -> nn.Module:
        given: dict[Side, str | None] = {
            "query": self.query_prompt,
            "document": self.document_prompt,
        }
        prompts = {
            side: saved_prompt(model, side) if prompt is None else prompt
            for side, prompt in given.items()
        }
        return CosineScorer(model, prompts, self.scale)

    def _default_list_size(self) -> int:
        return MAX_TRAINING_LENGTH if self.sides == "query" else super()._default_list_size()

    def _take_model(self, collection: TextCollection) -> None:
        super()._take_model(collection)
        self.encoder_state_ = self._encoder().fit(collection).get_state()
        self.encoder_state_["identity_"] = self.identity_

    def _documents(self, collection: TextCollection) -> tuple[Strings | Tensor, Ints]:
        if self.sides == "both":
            return super()._documents(collection)
        encoder = self._encoder()
        encoder.set_state(self.encoder_state_)
        vectors, places = document_vectors(encoder, collection.texts, collection.document_rows)
        return torch.from_numpy(np.nan_to_num(vectors)), places

    def _encoder(self) -> SentenceTransformerEncoder:
        return _OwnCopy(
            model=unpacked(self.files_),
            document_prompt=self.document_prompt,
            max_tokens=self.max_tokens,
            precision=self.precision,
            device="cpu" if self.accelerator == "cpu" else None,
            cache=self.cache,
        )


class _OwnCopy(SentenceTransformerEncoder):
    """Loads a ranker's copy of a model, and shares the cached vectors of the original."""

    def identity(self) -> str:
        return self.identity_
