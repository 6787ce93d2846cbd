"""Time `features=full` against scikit-learn refitting TF-IDF and an SVM for each person."""

import argparse
import resource
import sys
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from neurank.data.collection import SCHEMAS, Collection, VenueData
from neurank.data.demo import simulate
from neurank.data.yelp import read_yelp
from neurank.features._common.sources import written_reviews
from neurank.features._reviews.profiles import review_profiles
from neurank.study.parts import feature_set

IDS = ("venue", "person", "friend", "query")


def refit_for_each_person(collection: Collection) -> None:
    """S_rev alone, the usual way, from the same reviews."""
    rows = written_reviews(collection)
    texts = collection.reviews["text"].gather(rows)
    for profile in review_profiles(collection, rows):
        examples = np.concatenate([profile.positive, profile.negative])
        model = make_pipeline(TfidfVectorizer(stop_words="english"), LinearSVC())
        model.fit(texts.gather(examples), np.arange(len(examples)) < len(profile.positive))
        model.decision_function(texts.gather(profile.scored))


def repeated(collection: Collection, copies: int) -> Collection:
    """Copies of the collection side by side, each with ids and texts of its own."""
    tables = {
        name: pl.concat(
            getattr(collection, name).with_columns(
                pl.col(column) + f" {copy}" for column in (*IDS, "text") if column in schema
            )
            for copy in range(copies)
        )
        for name, schema in SCHEMAS.items()
    }
    return replace(collection, **tables)


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", nargs="?", help="a yelp folder (default: simulated data)")
    parser.add_argument("--copies", type=int, default=1, help="how many times to repeat the data")
    parser.add_argument("--no-baseline", action="store_true", help="skip scikit-learn")
    options = parser.parse_args()
    collection = (read_yelp(options.path) if options.path else simulate()).collections[0]
    if options.copies > 1:
        collection = repeated(collection, options.copies)
    print(collection)

    feature_set("full").fit_transform(simulate(people=5, venues=50))  # Compiles the tokeniser.
    features = feature_set("full")
    ours = cpu_seconds(features.fit_transform, VenueData([collection]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak / (2**30 if sys.platform == "darwin" else 2**20)
    print(f"features=full: {ours:.1f} CPU s, peak memory {gigabytes:.2f} GB with the data")
    if not options.no_baseline:
        theirs = cpu_seconds(refit_for_each_person, collection)
        print(f"scikit-learn, S_rev alone: {theirs:.1f} CPU s, {theirs / ours:.1f} times as long")


if __name__ == "__main__":
    main()
