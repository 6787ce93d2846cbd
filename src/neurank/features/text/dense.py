"""Features that compare the encoder's vectors of queries and documents."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from neurank.cost import remembered
from neurank.data.text.collection import TextCollection, Texts
from neurank.errors import NeurankError
from neurank.features._common.arrays import Floats, Ints
from neurank.features.embeddings.base import TextFeature
from neurank.features.embeddings.encoder import TextEncoder
from neurank.features.embeddings.encoders.cache import Vectors
from neurank.features.feature import NamedArrays
from neurank.features.text.base import DocumentFeature
from neurank.features.text.lexical import LexicalFeature, bm25
from neurank.settings import Count


def query_vectors(encoder: TextEncoder, texts: Texts) -> Vectors:
    """A row for each of `texts.queries`."""

    def encode() -> Vectors:
        return encoder.for_role("query").encode(texts.queries["text"])

    key = encoder.key(texts.derived), "queries"
    return remembered(texts.derived, key, "query_vectors", encode)


def document_vectors(
    encoder: TextEncoder, texts: Texts, rows: Ints, field: str | None = None
) -> tuple[Vectors, Ints]:
    """Vectors, and the place among them of each of `rows`. Other documents are not encoded."""

    def encode() -> Vectors:
        assert known is not None
        return encoder.for_role("document").encode(texts.text(field).gather(known))

    done, key = texts.derived, (encoder.key(texts.derived), "documents", field)
    known = done.get((key, "rows"))
    if known is None or not np.isin(rows, known).all():
        known = done[key, "rows"] = np.unique(rows)
        done.pop(key, None)
    vectors = remembered(done, key, "document_vectors", encode)
    return vectors, np.searchsorted(known, rows)


@dataclass(kw_only=True, eq=False)
class DenseFeature(DocumentFeature, TextFeature):
    """A feature of text data that uses the encoder."""

    def check(self, collection: TextCollection) -> None:
        if not isinstance(self.encoder, TextEncoder):  # Every embedding column would be left out.
            raise NeurankError(
                "Text data needs an encoder of text, such as encoder=sentence_transformer. "
                "Add scores from your own vectors with data.run or data.join."
            )
        super().check(collection)

    def cosines(self, collection: TextCollection, field: str | None = None) -> Floats:
        """Each candidate's cosine to its query, for one field or by default the whole document."""
        queries = query_vectors(self.encoder, collection.texts)
        vectors, at = document_vectors(
            self.encoder, collection.texts, collection.document_rows, field
        )
        own = collection.query_rows
        cosines = [vectors[at[rows]] @ queries[own[rows.start]] for rows in collection.lists()]
        return np.concatenate(cosines, dtype=float)


@dataclass(kw_only=True, eq=False)
class Cosine(DenseFeature):
    """The query's cosine to the document and to its fields, and the gap to the query's best.

    The longest field gets no column: its vector is nearly the document's, and as costly.

    The columns are `emb_cosine`, `emb_cosine_FIELD` and `emb_gap`.
    """

    def fit(self, collection: TextCollection) -> Self:
        texts = collection.texts
        longest = max(texts.fields, key=lambda name: texts.text(name).str.len_chars().sum())
        self.encoded_ = [name for name in texts.fields if name != longest]
        return super().fit(collection)

    def transform(self, collection: TextCollection) -> NamedArrays:
        whole = self.cosines(collection)
        fields = {f"emb_cosine_{name}": self.cosines(collection, name) for name in self.encoded_}
        return {"emb_cosine": whole, **fields, "emb_gap": collection.highest(whole) - whole}


@dataclass(kw_only=True, eq=False)
class VectorFeedback(DenseFeature, LexicalFeature):
    """Pseudo-relevance feedback: the mean cosine to the top candidates.

    `emb_feedback_dense` takes the top by cosine, and `emb_feedback_bm25` the top by BM25.
    `emb_centrality` is the mean cosine to all the query's candidates.

    Args:
        top: The number of candidates that are taken as relevant.
    """

    top: Count = 5

    def transform(self, collection: TextCollection) -> NamedArrays:
        vectors, at = document_vectors(self.encoder, collection.texts, collection.document_rows)
        lexical = bm25(collection, self.statistics(collection))
        chosen = {
            "emb_feedback_dense": collection.ranks(self.cosines(collection)) <= self.top,
            "emb_feedback_bm25": (collection.ranks(lexical) <= self.top) & (lexical > 0),
            "emb_centrality": np.ones(len(at), bool),
        }
        columns = {name: np.full(len(at), np.nan) for name in chosen}
        for rows in collection.lists():
            own = vectors[at[rows]]
            known = ~np.isnan(own[:, 0])
            for name, marked in chosen.items():
                if len(top := own[marked[rows] & known]):
                    columns[name][rows] = own @ top.mean(axis=0)
        return columns
