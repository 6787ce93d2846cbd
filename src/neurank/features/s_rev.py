"""S_rev: what a classifier of a person's positive and negative reviews makes of a candidate's."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from neurank.data.collection import Collection
from neurank.features._common.sources import lacking, written_reviews
from neurank.features._reviews.classifiers import ClassifierName, review_scores
from neurank.features._reviews.profiles import needed_reviews
from neurank.features._reviews.pruning import ReviewRule, check_rule, surviving_reviews
from neurank.features._reviews.tokens import Tokens, review_tokens
from neurank.features.feature import Feature, NamedArrays
from neurank.settings import Seed, Whole


@dataclass(kw_only=True, eq=False)
class ReviewScore(Feature):
    """What a classifier of the person's taste makes of a candidate's reviews.

        S_rev(v) = mean over v's reviews r of f(tfidf(r))

    f is the decision function of a classifier that is fitted per request, on the positive reviews
    of liked venues and the negative reviews of disliked ones. All people share the idf.

    The reviews may be anybody's, and the candidate's need no rating. Each is a unit TF-IDF vector,
    as scikit-learn makes it with its English stop words. A person with examples of only one class
    borrows as many of the other, up to 1,000, from venues that they did not rate. A person with
    neither gets NaN.

    Args:
        classifier: `svm` is `LinearSVC` with its defaults, and `naive_bayes` gives multinomial log
            odds. `knn` gives the positive less the negative share of the 15 nearest examples by
            cosine, or of half of all if that is fewer. `self_training` is an SVM that, in up to
            three rounds, labels the other reviews of the person's venues whose decision value is at
            least 0.5 from zero, and is fitted again. The paper proposes semi-supervised learning
            but names no method.
        source: Use this source's reviews alone.
        prune: Which k rated reviews of each venue build a profile, chosen before their tone is
            looked at: `random`, the most `recent`, or those of the most `active` authors, by the
            site's count or else the data's. The candidate's reviews and borrowed ones are not
            pruned.
        k: How many reviews per venue pruning keeps. Unset: all.
        seed: Seeds the random choice, and breaks ties.

    Example:
        >>> from neurank.data.demo import simulate
        >>> venues = simulate(people=8, venues=80, history=12, candidates=5).collections[0]
        >>> list(ReviewScore(classifier="naive_bayes").fit(venues).transform(venues))
        ['s_rev']
    """

    classifier: ClassifierName = "svm"
    source: str | None = None
    prune: ReviewRule | None = None
    k: Whole | None = None
    seed: Seed = 0

    needs = ("histories",)

    def check_settings(self) -> None:
        super().check_settings()
        check_rule(self.prune, self.k, ReviewRule)

    def check(self, collection: Collection) -> None:
        if not len(rows := written_reviews(collection, self.source)):
            raise lacking(collection, "reviews", self.source)
        wanted = {"rating": "rated reviews"} | {
            "recent": {"date": "dated reviews"},
            "active": {"person": "reviews with authors"},
        }.get(self.prune or "", {})
        for column, what in wanted.items():
            if collection.reviews[column].gather(rows).null_count() == len(rows):
                raise lacking(collection, what, self.source)
        super().check(collection)

    def fit(self, collection: Collection) -> Self:
        rows = written_reviews(collection, self.source)
        words = review_tokens(collection, rows).vocabulary()
        # With the common words together, their weights stay in the processor's cache.
        words = words.sort("reviews", descending=True, maintain_order=True)
        self.words_ = words["word"].to_list()
        self.idf_ = np.log((1 + len(rows)) / (1 + words["reviews"].to_numpy())) + 1
        return self

    def transform(self, collection: Collection) -> NamedArrays:
        rows, unpruned = needed_reviews(collection, written_reviews(collection, self.source)), None
        if self.prune is not None and self.k is not None:
            unpruned = surviving_reviews(collection, rows, self.prune, self.k, self.seed)
        vectors = self._tf_idf(review_tokens(collection, rows))
        return {"s_rev": review_scores(collection, rows, vectors, self.classifier, unpruned)}

    def _tf_idf(self, tokens: Tokens) -> sparse.csr_array:
        """One unit vector per review, as scikit-learn's `TfidfVectorizer` makes them."""
        # Single precision is faster, but would change which of equally near reviews `knn` takes.
        precision = np.float64 if self.classifier == "knn" else np.float32
        return tokens.unit_vectors(self.words_, self.idf_.astype(precision))
