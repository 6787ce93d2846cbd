"""A candidate's vector itself, as a block of columns."""

from dataclasses import dataclass

from neurank.data.collection import Collection
from neurank.data.columns import ColumnInfo
from neurank.features.embeddings.base import EmbeddingFeature
from neurank.features.feature import NamedArrays


@dataclass(kw_only=True, eq=False)
class RawVectors(EmbeddingFeature):
    """The candidate's vector, as a block of one column per dimension.

    Example:
        >>> from neurank.features.embeddings.encoders.lsa import Lsa
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(RawVectors(encoder=Lsa(dimensions=2)).fit(venues).transform(venues))
        ['emb_vector_0', 'emb_vector_1']
    """

    def column_info(self, column: str) -> ColumnInfo:
        return ColumnInfo(block="emb_vector")

    def transform(self, collection: Collection) -> NamedArrays:
        vectors = self.vectors(collection, collection.candidates["venue"])
        return {f"emb_vector_{number}": column for number, column in enumerate(vectors.T)}
