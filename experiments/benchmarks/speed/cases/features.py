"""Features, from data that has been read, after imports and compilation."""

import numpy as np
from bench import Bench, Result, cpu_seconds
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from neurank.data.yelp import read_yelp
from neurank.features._common.sources import written_reviews
from neurank.features._reviews.profiles import review_profiles
from neurank.features._reviews.svm import fit_svm
from neurank.features._reviews.tokens import review_tokens
from neurank.features.s_rev import ReviewScore

FULL = """
import sys, time
from neurank.data.collection import VenueData
from neurank.data.demo import simulate
from neurank.data.yelp import read_yelp
from neurank import feature_set
feature_set("full").fit_transform(simulate(people=5, venues=50, history=5, candidates=5))
features, data = feature_set("full"), VenueData(read_yelp(sys.argv[1]).collections)
start = time.process_time()
features.fit_transform(data)
print(time.process_time() - start)
"""


def full_against_scikit_learn(bench: Bench) -> Result:
    """All of `features=full` on yelp_il, beside TF-IDF and an SVM refitted for each person."""
    collection = read_yelp(bench.data("yelp_il")).collections[0]
    rows = written_reviews(collection)
    texts = collection.reviews["text"].gather(rows)

    def refit() -> None:
        for profile in review_profiles(collection, rows):
            examples = np.concatenate([profile.positive, profile.negative])
            model = make_pipeline(TfidfVectorizer(stop_words="english"), LinearSVC())
            model.fit(texts.gather(examples), np.arange(len(examples)) < len(profile.positive))
            model.decision_function(texts.gather(profile.scored))

    ours = float(bench.python("-c", FULL, bench.data("yelp_il")).output)
    return Result(ours, cpu_seconds(refit), "scikit-learn, S_rev alone", 1 / 5)


def svm(bench: Bench) -> Result:
    """S_rev's SVMs on yelp_il, beside `LinearSVC` on the same vectors."""
    collection = read_yelp(bench.data("yelp_il")).collections[0]
    rows = written_reviews(collection)
    vectors = ReviewScore().fit(collection)._tf_idf(review_tokens(collection, rows))
    profiles = list(review_profiles(collection, rows))

    def ours() -> None:
        for profile in profiles:
            fit_svm(vectors, profile.positive, profile.negative)(profile.scored)

    def library() -> None:
        for profile in profiles:
            examples = np.concatenate([profile.positive, profile.negative])
            likes = np.arange(len(examples)) < len(profile.positive)
            LinearSVC().fit(vectors[examples], likes).decision_function(vectors[profile.scored])

    ours()
    return Result(cpu_seconds(ours), cpu_seconds(library), "LinearSVC")
