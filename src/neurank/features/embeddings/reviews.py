"""S_rev with embeddings in place of TF-IDF."""

from dataclasses import dataclass

import numpy as np

from neurank.data.collection import Collection
from neurank.errors import UnsupportedError
from neurank.features._reviews.classifiers import review_scores
from neurank.features.embeddings.base import TextFeature
from neurank.features.feature import NamedArrays
from neurank.features.s_rev import ReviewScore
from neurank.threads import one_blas_thread


@dataclass(kw_only=True, eq=False)
class EmbeddedReviewScore(TextFeature):
    """The column `emb_s_rev`, from the reviews that the encoder's cap lets in."""

    classifier: str = "svm"
    """`svm`, `naive_bayes`, `knn` or `self_training`."""

    def check(self, collection: Collection) -> None:
        ReviewScore(classifier=self.classifier).check(collection)
        super().check(collection)
        if not self.encoder.reviews:
            raise UnsupportedError("needs reviews, and encoder.reviews is 0")

    def transform(self, collection: Collection) -> NamedArrays:
        rows, vectors = self.encoder.sampled_reviews(collection)
        known = ~np.isnan(vectors[:, 0])
        with one_blas_thread():
            scores = review_scores(collection, rows[known], vectors[known], self.classifier)
        return {"emb_s_rev": scores}
