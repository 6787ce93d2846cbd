"""A candidate's vector itself, as a block of columns."""

from dataclasses import dataclass

from neurank.data.collection import Collection
from neurank.features.embeddings.base import EmbeddingFeature
from neurank.features.feature import NamedArrays


@dataclass(kw_only=True, eq=False)
class RawVectors(EmbeddingFeature):
    """The columns `emb_vector_0`, `emb_vector_1` and so on."""

    def transform(self, collection: Collection) -> NamedArrays:
        vectors = self.vectors(collection, collection.candidates["venue"])
        return {f"emb_vector_{number}": column for number, column in enumerate(vectors.T)}
