"""How well does S_rev rank when it is built from another person's history?"""

import argparse
from dataclasses import replace

import numpy as np
import polars as pl

from neurank import FeatureSet, read_yelp
from neurank.evaluation.metrics import Measure
from neurank.features.s_rev import ReviewScore

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("path", help="a folder in the Yelp Open Dataset's layout")
data = read_yelp(parser.parse_args().path)
(collection,) = data.collections


def ndcg(history: pl.DataFrame) -> float:
    given = replace(data, collections=[replace(collection, history=history)])
    ranking = FeatureSet({"s_rev": ReviewScore()}).fit_transform(given)
    return Measure.of(ranking, "ndcg@5").mean(np.nan_to_num(ranking.matrix[:, 0].astype(float)))


print(f"Their own history: {ndcg(collection.history):.4f}")
for seed in range(3):
    queries = collection.requests["query"].shuffle(seed).to_list()
    passed_on = pl.col("query").replace(queries, queries[1:] + queries[:1])
    # As with one's own, the history must not hold the venues that are to be ranked.
    strange = collection.history.with_columns(passed_on)
    strange = strange.join(collection.candidates, on=["query", "venue"], how="anti")
    print(f"A stranger's, draw {seed}: {ndcg(strange):.4f}")
