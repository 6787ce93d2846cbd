"""S_rev with embeddings in place of TF-IDF."""

from dataclasses import dataclass

import numpy as np

from neurank.data.collection import Collection
from neurank.errors import UnsupportedError
from neurank.features._reviews.classifiers import ClassifierName, review_scores
from neurank.features.embeddings.base import TextFeature
from neurank.features.feature import NamedArrays
from neurank.features.s_rev import ReviewScore
from neurank.threads import one_blas_thread


@dataclass(kw_only=True, eq=False)
class EmbeddedReviewScore(TextFeature):
    """`ReviewScore` on the vectors of the reviews that the encoder samples.

        emb_s_rev(v) = mean over v's sampled reviews r of f(vector(r))

    Args:
        classifier: `svm`, `naive_bayes`, `knn` or `self_training`.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(EmbeddedReviewScore().fit(venues).transform(venues))
        ['emb_s_rev']
    """

    classifier: ClassifierName = "svm"

    needs = ("histories",)

    def check(self, collection: Collection) -> None:
        ReviewScore().check(collection)
        super().check(collection)
        if not self.encoder.reviews:
            raise UnsupportedError("needs reviews, and encoder.reviews is 0")

    def transform(self, collection: Collection) -> NamedArrays:
        rows, vectors = self.encoder.sampled_reviews(collection)
        known = ~np.isnan(vectors[:, 0])
        with one_blas_thread():
            scores = review_scores(collection, rows[known], vectors[known], self.classifier)
        return {"emb_s_rev": scores}
