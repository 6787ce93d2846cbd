"""A classifier for each person, on any vectors of reviews: sparse TF-IDF or dense embeddings."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from neurank.data.collection import Collection
from neurank.features._common.arrays import Floats, Ints, mean_by
from neurank.features._reviews.profiles import ReviewProfile, review_profiles
from neurank.features._reviews.svm import ReviewVectors, fit_svm
from neurank.progress import track

NEIGHBOURS = 15
SELF_TRAINING_ROUNDS = 3
CONFIDENT = 0.5
"""Self-training takes a decision value this far from 0 for a label. The margin is at 1."""

ClassifierName = Literal["svm", "naive_bayes", "knn", "self_training"]
Classifier = Callable[[ReviewVectors, ReviewProfile], Floats]
"""Gives each of a profile's scored reviews a value, above 0 for one that suits the person."""


def review_scores(
    collection: Collection,
    rows: Ints,
    vectors: ReviewVectors,
    classifier: ClassifierName = "svm",
    unpruned: NDArray[np.bool_] | None = None,
) -> Floats:
    """Each candidate's mean decision value over its reviews.

    `vectors` has a row for each of `rows`; see `review_profiles` for those and for `unpruned`.
    """
    classify = CLASSIFIERS[classifier]
    scores = np.full(len(collection.candidates), np.nan)
    if not vectors.shape[1]:
        return scores
    requests = collection.candidates["query"].n_unique()
    for profile in track(
        review_profiles(collection, rows, unpruned), "Review classifiers", requests
    ):
        candidates, owners = np.unique(profile.candidates, return_inverse=True)
        scores[candidates] = mean_by(owners, classify(vectors, profile), len(candidates))
    return scores


def svm(vectors: ReviewVectors, profile: ReviewProfile) -> Floats:
    """The decision value of a linear SVM with scikit-learn's defaults."""
    return _fit_svm(vectors, profile)(profile.scored)


def naive_bayes(vectors: ReviewVectors, profile: ReviewProfile) -> Floats:
    """The log odds of naive Bayes: multinomial on sparse vectors, Gaussian on dense ones."""
    from sklearn.naive_bayes import GaussianNB, MultinomialNB

    model = MultinomialNB() if sparse.issparse(vectors) else GaussianNB()
    joint = _fit(model, vectors, profile).predict_joint_log_proba(vectors[profile.scored])
    return joint[:, 1] - joint[:, 0]


def knn(vectors: ReviewVectors, profile: ReviewProfile) -> Floats:
    """The positive share less the negative share of the nearest reviews by cosine."""
    from sklearn.neighbors import KNeighborsClassifier

    # With every example for a neighbour, all reviews would get the same value.
    neighbours = min(NEIGHBOURS, (len(profile.positive) + len(profile.negative)) // 2)
    model = _fit(KNeighborsClassifier(neighbours, metric="cosine"), vectors, profile)
    return model.predict_proba(vectors[profile.scored]) @ [-1.0, 1.0]


def self_training(vectors: ReviewVectors, profile: ReviewProfile) -> Floats:
    """An SVM that also learns from the unlabelled reviews that it is confident of."""
    decide = _fit_svm(vectors, profile)
    for _ in range(SELF_TRAINING_ROUNDS):
        values = decide(profile.unlabelled)
        if not (abs(values) >= CONFIDENT).any():
            break
        profile = profile._replace(
            positive=np.append(profile.positive, profile.unlabelled[values >= CONFIDENT]),
            negative=np.append(profile.negative, profile.unlabelled[values <= -CONFIDENT]),
            unlabelled=profile.unlabelled[abs(values) < CONFIDENT],
        )
        decide = _fit_svm(vectors, profile)
    return decide(profile.scored)


CLASSIFIERS: dict[str, Classifier] = {
    classifier.__name__: classifier for classifier in (svm, naive_bayes, knn, self_training)
}


def _fit_svm(vectors: ReviewVectors, profile: ReviewProfile) -> Callable[[Ints], Floats]:
    if vectors.shape[1] > len(profile.positive) + len(profile.negative):
        return fit_svm(vectors, profile.positive, profile.negative)
    # Here LinearSVC solves the primal, and stops up to 1e-3 short. Saved models expect its values.
    from sklearn.svm import LinearSVC

    model = _fit(LinearSVC(random_state=0), vectors, profile)
    return lambda reviews: vectors[reviews] @ model.coef_[0] + model.intercept_[0]


def _fit(model: Any, vectors: ReviewVectors, profile: ReviewProfile) -> Any:
    from sklearn import config_context

    examples = np.concatenate([profile.positive, profile.negative])
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return model.fit(vectors[examples], np.arange(len(examples)) < len(profile.positive))
