import logging
import pickle
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from rating_files import simulated_ratings
from sklearn.base import clone

from neurank import feature_set
from neurank.component import NotFittedError
from neurank.data.demo import simulate
from neurank.data.tables import read_tables
from neurank.errors import NeurankError
from neurank.features._reviews import scanning
from neurank.features.embeddings.encoder import TextEncoder
from neurank.features.embeddings.encoders.lsa import Lsa
from neurank.features.embeddings.history import Neighbours, Similarity
from neurank.features.embeddings.raw import RawVectors
from neurank.features.feature import Feature
from neurank.features.feature_set import FeatureSet
from neurank.features.s_rev import ReviewScore
from neurank.results.ablation import column_groups


@pytest.fixture(scope="module")
def data():
    return simulate(people=8, venues=80, history=12, candidates=5, reviews=4)


def afresh(data, **tables):
    return replace(data, collections=[replace(data.collections[0], **tables)])


def mixed():
    features = {"near": Similarity(), "knn": Neighbours(encoder=Lsa(dimensions=5))}
    return FeatureSet(features | {"raw": RawVectors()}, encoder=Lsa(dimensions=3))


def test_the_sets_encoder_is_fitted_once_and_an_own_encoder_apart(data, monkeypatch):
    fits, fit, features = [], Lsa.fit, mixed()
    monkeypatch.setattr(Lsa, "fit", lambda self, c: fits.append(self.dimensions) or fit(self, c))
    assert len(features.fit_transform(data).find("@raw")) == 3
    assert fits == [3, 5]
    assert features.features["near"].encoder is features.encoder


def test_the_sets_encoder_is_saved_once(data, tmp_path):
    features = mixed()
    expected = features.fit_transform(data).matrix
    features.save(tmp_path)
    with_arrays = [file.stem for file in sorted(tmp_path.glob("*.npz")) if len(np.load(file)) > 1]
    assert with_arrays == ["encoder", "knn"]
    blank = {"near": Similarity(), "knn": Neighbours(), "raw": RawVectors()}
    restored = FeatureSet.load(tmp_path, features=blank)
    assert_array_equal(restored.transform(afresh(data)).matrix, expected)
    assert restored.fingerprint() == features.fingerprint()


def test_only_the_features_behind_the_wanted_columns_need_saving(data, tmp_path):
    features = mixed().fit(data)
    features.save(tmp_path, features.names_for(["emb_taste", "joined"]))
    assert [file.name for file in tmp_path.glob("*.npz")] == ["knn.npz"]


def test_a_clone_of_a_fitted_set_is_unfitted_and_still_shares_its_encoder(data):
    twin = clone(mixed().fit(data)).set_params(encoder__dimensions=2, knn__k=3)
    with pytest.raises(NotFittedError, match="FeatureSet is not fitted"):
        twin.transform(data)
    assert twin.fit_transform(data).find("@raw") == ["emb_vector_0", "emb_vector_1"]
    assert (twin.get_params()["knn__k"], twin.get_params()["near__encoder"]) == (3, None)


def test_changing_one_features_encoder_leaves_the_sets_alone(data):
    features = mixed().fit(data).set_params(raw__encoder__dimensions=2)
    assert len(features.fit_transform(data).find("@raw")) == 2
    assert features.encoder.dimensions == 3


def test_settings_are_shown_and_checked_by_the_features_name(data):
    features = FeatureSet({"s_rev": ReviewScore()}).set_params(s_rev__classifier="knn")
    assert "{'s_rev': ReviewScore(classifier='knn')}" in repr(features)
    with pytest.raises(NeurankError, match="Did you mean s_rev"):
        features.set_params(srev__k=1)
    with pytest.raises(NeurankError, match=r"features\.s_rev\.seed must be a whole number"):
        features.set_params(s_rev__seed=-1).fit_transform(data)


def test_a_fitted_set_and_its_data_can_go_to_another_process(data):
    features = feature_set("embeddings")
    expected = features.fit_transform(data).matrix
    features, data = pickle.loads(pickle.dumps((features, data)))
    assert_array_equal(features.transform(data).matrix, expected)


def test_further_requests_reuse_the_tokens_unless_the_reviews_differ(data, monkeypatch):
    features, calls, scan = FeatureSet({"s_rev": ReviewScore()}), [], scanning._scan
    expected = features.fit_transform(afresh(data)).matrix
    monkeypatch.setattr(scanning, "_scan", lambda *arguments: calls.append(1) or scan(*arguments))
    for _ in range(2):
        assert_array_equal(features.transform(afresh(data)).matrix, expected)
    assert not calls
    silent = data.collections[0].reviews.with_columns(text=pl.lit("the"))
    assert np.nanstd(features.transform(afresh(data, reviews=silent)).matrix[:5]) < 1e-6
    assert calls


@dataclass(kw_only=True, eq=False)
class FromFile(TextEncoder):
    weights: str

    def embed(self, texts):
        return np.tile(np.loadtxt(self.weights), (len(texts), 1))


def test_vectors_follow_a_file_that_an_encoder_names_without_declaring_it(data, tmp_path):
    encoder = FromFile(weights=str(tmp_path / "weights"))
    for weights in [1, 0], [0, -1]:
        np.savetxt(encoder.weights, weights)
        matrix = FeatureSet({"raw": RawVectors()}, encoder=encoder).fit_transform(data).matrix
        assert matrix[0].tolist() == weights


def test_columns_know_their_feature_block_and_tags(data):
    class Own(Feature):
        column_tags = ("mine",)

        def transform(self, collection):
            return {"own": np.zeros(len(collection.candidates))}

    ranking = feature_set("embeddings_raw").set_params(appeal=Own()).fit_transform(data)
    assert ranking.find("@mine") == ranking.find("@appeal") == ["own"]
    assert ranking.find("@context") == ranking.select(ranking.find("@personal")).find("@context")
    assert {"metropolis", "season_match"} <= set(ranking.find("@context"))
    blocked = [column for column in ranking.columns if ranking.about(column).block]
    assert blocked == ranking.find("emb_vector_*")


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("embeddings_raw", {"rating_count", "rating_shrunk", "category_appeal", "emb_vector_0"}),
        ("portable", {"rating_unit"}),
    ],
)
def test_without_personal_columns_a_venues_row_is_the_same_for_every_person(name, kept):
    ranking = feature_set(name).fit_transform(simulate(people=20, venues=80, reviews=4))
    impersonal = ranking.ablate(drop=["@personal"])
    assert kept <= set(impersonal.columns)
    rows = impersonal.ids().with_columns(row=pl.Series([r.tobytes() for r in impersonal.matrix]))
    assert rows["document"].n_unique() == rows.n_unique(["document", "row"]) < len(rows) / 2


def test_the_wrong_kind_of_data_gets_a_message(data):
    with pytest.raises(NeurankError, match="single feature takes a Collection"):
        ReviewScore().fit(data)
    features = FeatureSet({"s_rev": ReviewScore()}).fit(data)
    for call in (features.fit, features.fit_transform, features.transform):
        with pytest.raises(NeurankError, match=r"takes the VenueData .* not a Collection"):
            call(data.common)


def test_a_pickle_holds_no_review_and_gives_the_same_columns(data):
    features = FeatureSet({"s_rev": ReviewScore()})
    matrix, saved = features.fit_transform(data).matrix, pickle.dumps(features)
    assert data.common.reviews["text"].drop_nulls()[0].encode() not in saved
    assert_array_equal(pickle.loads(saved).transform(afresh(data)).matrix, matrix)


def test_plain_ratings_get_one_line_on_what_they_lack_and_no_venue(data, tmp_path, caplog):
    simulated_ratings(people=6, each=22).write_csv(tmp_path / "ratings.csv")
    with caplog.at_level(logging.INFO, "neurank"):
        films = feature_set("full").fit_transform(read_tables(tmp_path))
    (line,) = (message for message in caplog.messages if message.startswith("Left out"))
    assert line.startswith("Left out: s_cat, appeal, moments (needs categories); s_key (needs ")
    assert {"@item", "@venue"}.intersection(column_groups(films)) == {"@item"}
    assert films.find("@item") == films.find("@venue")
    assert "@venue" in column_groups(feature_set("portable").fit_transform(data))
