"""A pretrained cross-encoder's score for the first stage's top candidates."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from neurank.data.text.collection import TextCollection
from neurank.errors import NeurankError
from neurank.features.embeddings.encoders.cache import Vectors
from neurank.features.embeddings.encoders.precision import PrecisionSetting
from neurank.features.embeddings.encoders.pretrained import PretrainedComponent, outputs
from neurank.features.feature import NamedArrays
from neurank.features.text.lexical import LexicalFeature, bm25
from neurank.settings import Count, InputFile, Unhashed


@dataclass(kw_only=True, eq=False)
class CrossEncoder(PretrainedComponent, LexicalFeature):
    """The logit of a model that reads a query and a document together. Each pair is scored once.

    Args:
        model: A sentence-transformers cross-encoder: a name on the Hugging Face hub, or a folder.
        revision: The branch, tag or commit of a model on the hub.
        top: The candidates of each query to score, by the first stage or else by BM25. The others
            get NaN.
        max_tokens: A pair is cut here, or at the model's own limit if that is lower.
        precision: The arithmetic, as for `encoder=sentence_transformer`.
        trust_remote_code: Whether code that comes with the model may run.
        batch_size: The most pairs in one pass through the model.
        device: A torch device. None takes a GPU if there is one.
        cache: The folder that keeps scores between runs. None keeps them in memory only.
    """

    model: InputFile = "cross-encoder/ms-marco-MiniLM-L6-v2"
    revision: str | None = None
    top: Count = 20
    max_tokens: Count = 256
    precision: PrecisionSetting = "auto"
    trust_remote_code: Unhashed[bool] = False
    batch_size: Unhashed[Count] = 64
    device: Unhashed[str | int | None] = None
    cache: Unhashed[str | Path | None] = None

    library_class = "CrossEncoder"
    settings_group = "features.cross_encoder"

    def fit(self, collection: TextCollection) -> Self:
        self._note_model()
        return super().fit(collection)

    def fingerprint(self) -> str:
        return f"{self.identity()} {self._precision()}"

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
        source, identity = self._source(), self.identity()

        def compute(missing: list[str]) -> Vectors:
            from neurank.features.embeddings.encoders.batches import in_batches

            model = source.load(identity, self.max_tokens)
            run = partial(model.predict, activation_fn=lambda logits: logits)
            inputs = list(map(json.loads, missing))
            logits = in_batches(model, source.precision, run, inputs, self.batch_size)
            if np.ndim(logits) > 1:
                raise NeurankError(
                    f"'{self.model}' gives several scores for a pair. Choose a reranking model."
                )
            return logits[:, None]

        cache = outputs(self.cache, identity, self.max_tokens, source.precision)
        return cache.get(pairs, compute)[:, 0]
