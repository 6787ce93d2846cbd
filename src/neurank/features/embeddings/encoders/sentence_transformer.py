"""Any sentence-transformers model as an encoder."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np

from neurank.features.embeddings.encoder import TextEncoder
from neurank.features.embeddings.encoders.cache import Vectors
from neurank.features.embeddings.encoders.pretrained import Pretrained, outputs
from neurank.features.embeddings.encoders.texts import AnyCollection
from neurank.settings import Count, InputFile, Unhashed, Whole

VENUE_TOKENS, DOCUMENT_TOKENS = 128, 512


@dataclass(kw_only=True, eq=False)
class SentenceTransformerEncoder(TextEncoder):
    """A pretrained model, loaded only when a text is not in the cache.

        vector(text) = unit(model(prompt + text))

    Args:
        model: A name on the Hugging Face hub, or a folder.
        revision: The branch, tag or commit of a model on the hub.
        prompt: What the model expects before each text, such as "query: ".
        query_prompt: The prompt for the queries of text data, if they have their own.
        document_prompt: The same for its documents.
        reviews: The most reviews of a venue to encode.
        max_tokens: Texts are cut here, or at the model's own limit if that is lower. By default
            128 for venues' texts, and 512 for queries and documents.
        trust_remote_code: Whether code that comes with the model may run.
        batch_size: Texts in one pass through the model. A GPU does better with more.
        device: A torch device. None takes a GPU if there is one.
        cache: The folder that keeps vectors between runs. None keeps them in memory only.

    Example:
        >>> encoder = SentenceTransformerEncoder(model="intfloat/e5-small-v2", prompt="query: ")
        >>> encoder.encode(["a pub", "a tavern"]).shape  # doctest: +SKIP
        (2, 384)
    """

    model: InputFile = "sentence-transformers/all-MiniLM-L6-v2"
    revision: str | None = None
    prompt: str = ""
    query_prompt: str | None = None
    document_prompt: str | None = None
    reviews: Whole = 8
    max_tokens: Count | None = None
    trust_remote_code: Unhashed[bool] = False
    batch_size: Unhashed[Count] = 16
    device: Unhashed[str | int | None] = None
    cache: Unhashed[str | Path | None] = None

    def fit(self, collection: AnyCollection) -> Self:
        """Note which weights these are, so that a saved model never meets others."""
        self.identity_ = self._source().identity(None)
        return self

    def for_role(self, role: Literal["query", "document"]) -> Self:
        prompt = self.query_prompt if role == "query" else self.document_prompt
        return copy.copy(self).set_params(
            prompt=self.prompt if prompt is None else prompt,
            max_tokens=self.max_tokens or DOCUMENT_TOKENS,
        )

    def embed(self, texts: list[str]) -> Vectors:
        self.check_settings()
        identity, tokens = self.identity(), self.max_tokens or VENUE_TOKENS

        def compute(batch: list[str]) -> Vectors:
            model = self._source().load(identity, tokens)
            vectors = model.encode(
                batch,
                prompt=self.prompt or None,
                batch_size=self.batch_size,
                show_progress_bar=False,
            )
            return np.asarray(vectors, np.float32)

        return outputs(self.cache, identity, tokens, self.prompt).get(texts, compute)

    def identity(self) -> str:
        """A digest of a folder's content, or the commit of a model on the hub."""
        return self._source().identity(getattr(self, "identity_", None))

    def _source(self) -> Pretrained:
        settings = self.revision, self.device, self.trust_remote_code
        return Pretrained("SentenceTransformer", "encoder", str(self.model), *settings)
