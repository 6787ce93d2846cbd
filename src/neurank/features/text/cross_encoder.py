"""A pretrained cross-encoder's score for the first stage's top candidates."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from neurank.data.text.collection import TextCollection
from neurank.errors import NeurankError
from neurank.features.embeddings.encoders.cache import Vectors
from neurank.features.embeddings.encoders.pretrained import Pretrained, outputs
from neurank.features.feature import NamedArrays
from neurank.features.text.lexical import LexicalFeature, bm25
from neurank.settings import Count, InputFile, Unhashed


@dataclass(kw_only=True, eq=False)
class CrossEncoder(LexicalFeature):
    """The logit of a model that reads a query and a document together. Each pair is scored once.

    Args:
        model: A sentence-transformers cross-encoder: a name on the Hugging Face hub, or a folder.
        revision: The branch, tag or commit of a model on the hub.
        top: The candidates of each query to score, by the first stage or else by BM25. The others
            get NaN.
        max_tokens: A pair is cut here, or at the model's own limit if that is lower.
        trust_remote_code: Whether code that comes with the model may run.
        batch_size: Pairs in one pass through the model.
        device: A torch device. None takes a GPU if there is one.
        cache: The folder that keeps scores between runs. None keeps them in memory only.
    """

    model: InputFile = "cross-encoder/ms-marco-MiniLM-L6-v2"
    revision: str | None = None
    top: Count = 20
    max_tokens: Count = 256
    trust_remote_code: Unhashed[bool] = False
    batch_size: Unhashed[Count] = 16
    device: Unhashed[str | int | None] = None
    cache: Unhashed[str | Path | None] = None

    def fit(self, collection: TextCollection) -> Self:
        """Note which weights these are, so that a saved model never meets others."""
        self.identity_ = self._source().identity(None)
        return super().fit(collection)

    def fingerprint(self) -> str:
        return self._source().identity(getattr(self, "identity_", None))

    def transform(self, collection: TextCollection) -> NamedArrays:
        given = collection.candidates.get_column("score", default=None)
        first = bm25(collection, self.statistics(collection)) if given is None else given.to_numpy()
        queries, documents = collection.query_texts(), collection.document_texts()
        known = (queries.is_not_null() & documents.is_not_null()).to_numpy()
        first = np.where(known, np.nan_to_num(first), np.nan)
        rows = np.flatnonzero(collection.ranks(first) <= self.top)
        scores = np.full(len(first), np.nan)
        if len(rows):
            pairs = zip(queries.gather(rows), documents.gather(rows), strict=True)
            scores[rows] = self._scores([json.dumps(pair, ensure_ascii=False) for pair in pairs])
        return {"cross_encoder": scores}

    def _scores(self, pairs: list[str]) -> Vectors:
        identity = self.fingerprint()

        def compute(batch: list[str]) -> Vectors:
            model = self._source().load(identity, self.max_tokens)
            logits = model.predict(
                list(map(json.loads, batch)),
                batch_size=self.batch_size,
                activation_fn=lambda logits: logits,
                show_progress_bar=False,
            )
            if np.ndim(logits) > 1:
                raise NeurankError(
                    f"'{self.model}' gives several scores for a pair. Choose a reranking model."
                )
            return np.asarray(logits, np.float32)[:, None]

        return outputs(self.cache, identity, self.max_tokens).get(pairs, compute)[:, 0]

    def _source(self) -> Pretrained:
        settings = self.revision, self.device, self.trust_remote_code
        return Pretrained("CrossEncoder", "features.cross_encoder", str(self.model), *settings)
