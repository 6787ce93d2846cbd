from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.utils import extmath

from neurank import feature_set
from neurank.data.demo import simulate
from neurank.evaluation.metrics import Measure
from neurank.features.embeddings.encoders.lsa import Lsa
from neurank.features.feature_set import FeatureSet


def embedding_features(name="embeddings_raw"):
    features = feature_set(name).features.items()
    return FeatureSet({k: f.set_params(encoder=None) for k, f in features if k.startswith("emb_")})


@pytest.fixture(scope="module")
def data():
    return simulate(people=40, venues=160, reviews=4)


@pytest.fixture(scope="module")
def fitted(data):
    features = embedding_features()
    return features, features.fit_transform(data)


def test_the_set_is_collaborative_plus_columns_that_one_glob_drops(fitted):
    added = feature_set("embeddings").features.keys() - feature_set("collaborative").features.keys()
    assert added == embedding_features("embeddings").features.keys()
    assert fitted[1].find("emb_*") == list(fitted[1].columns)


@pytest.mark.parametrize("column", ["contrast", "neighbours", "taste", "s_cat", "s_key", "crowd"])
def test_a_score_finds_the_planted_tastes(fitted, column):
    ranking = fitted[1]
    measure = Measure.of(ranking, "ndcg@5")
    values = np.nan_to_num(ranking.select([f"emb_{column}"]).matrix[:, 0])
    assert measure.mean(values) > measure.mean(np.zeros_like(values)) + 0.05


def test_saved_features_give_the_same_columns_on_a_fresh_copy_of_the_data(data, fitted, tmp_path):
    fitted[0].save(tmp_path)
    restored = embedding_features().restore(tmp_path)
    copy = replace(data, collections=[replace(data.collections[0])])
    np.testing.assert_array_equal(restored.transform(copy).matrix, fitted[1].matrix)


def test_only_the_crowd_depends_on_the_other_requests(data, fitted):
    [whole], ranking = data.collections, fitted[1]
    mine = pl.col("query") == ranking.queries[3]
    tables = {n: getattr(whole, n).filter(mine) for n in ("requests", "history", "candidates")}
    alone = fitted[0].transform(replace(data, collections=[replace(whole, **tables)]))
    found, expected = (r.ablate(drop=["emb_crowd*"]).matrix for r in (alone, ranking.take([3])))
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_all_features_share_one_svd_and_one_pass_over_the_reviews(monkeypatch):
    data, svds, texts = simulate(people=8, venues=40), [], []
    svd, embed = extmath.randomized_svd, Lsa.embed
    monkeypatch.setattr(extmath, "randomized_svd", lambda *a, **k: svds.append(a) or svd(*a, **k))
    monkeypatch.setattr(Lsa, "embed", lambda self, new: texts.extend(new) or embed(self, new))
    embedding_features().fit_transform(data)
    assert len(svds) == 1
    assert max(map(texts.count, data.collections[0].reviews["text"])) == 1
