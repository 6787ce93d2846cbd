import gzip
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from toy_vectors import Toy, collect, scores

from neurank.errors import FileError, UnsupportedError
from neurank.features.embeddings.encoder import TextEncoder, unit
from neurank.features.embeddings.encoders.lsa import Lsa
from neurank.features.embeddings.encoders.texts import profiles, sample_reviews
from neurank.features.embeddings.encoders.vectors import VenueVectors
from neurank.features.embeddings.encoders.word_vectors import WordVectors
from neurank.features.embeddings.history import Similarity
from neurank.features.embeddings.tags import Tags

PUBS = collect({"q": {"pub": 5}}, ["bar", "zoo"])


def test_a_profile_has_the_name_the_host_and_each_category_once_but_no_id():
    venues = {"venue": ["a", "b"], "name": ["Olives", " "], "url": ["http://www.X.org/17", None]}
    listings = [
        {"venue": "a", "source": "one", "categories": ["Wine_Bar", "cafe"], "keywords": ["cosy"]},
        {"venue": "a", "source": "two", "categories": ["wine bar"]},
    ]
    data = collect({"q": {}}, ["a"], venues=venues, listings=listings)
    assert profiles(data).to_list() == ["Olives. x.org. cafe, wine bar. cosy", None]
    assert profiles(data, hosts=False)[0] == "Olives. cafe, wine bar. cosy"


def test_a_venues_vector_is_halfway_between_its_profile_and_its_reviews():
    reviews = {"venue": ["pub", "pub", "pub", "x"], "text": ["park", "zoo", "unknown", "zoo"]}
    vectors = Toy().venues(collect({"q": {}}, ["bar", "pub", "x", "y"], reviews=reviews))
    expected = [[0.8, 0.6, 0], [0.5**0.5, 0.5, 0.5], [0, 0, 1], [np.nan] * 3]
    np.testing.assert_allclose(vectors, expected, rtol=1e-6)


def test_the_draw_of_reviews_ignores_ratings_and_the_other_reviews():
    def drawn(reviews, cap):
        data = collect({"q": {}}, ["v"], reviews=reviews)
        return set(data.reviews["person"].gather(sample_reviews(data, cap)))

    reviews = [{"venue": "v", "person": f"p{i}", "rating": i % 5, "text": "t"} for i in range(30)]
    five = drawn(reviews, 5)
    assert len(five) == 5
    assert drawn([review | {"rating": 1, "text": "u"} for review in reviews], 5) == five
    held_out = min(five)
    assert drawn([r for r in reviews if r["person"] != held_out], 4) == five - {held_out}


def test_texts_without_meaning_get_nan():
    assert np.isnan(Toy().encode([None, " ", "unknown"])).all()
    assert Toy().encode([]).shape == (0, 3)


def test_lsa_gives_the_cosines_of_an_exact_svd_of_tf_idf():
    texts = ["beer pub ale", "ale bar beer beer", "pub bar", "green park", "park zoo bar", "zoo"]
    matrix = TfidfVectorizer(sublinear_tf=True).fit_transform(texts).toarray()
    expected = unit(matrix @ np.linalg.svd(matrix)[2][:3].T)
    found = Lsa(dimensions=3).fit(collect({"q": {}}, texts)).encode(texts)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=0.01)


def test_lsa_brings_together_words_that_share_their_company():
    texts = ["pub beer ale", "tavern beer ale", "park trees lawn", "garden trees lawn"]
    encoder = Lsa(dimensions=2).fit(collect({"q": {}}, texts))
    pub, tavern, park = encoder.encode(["pub", "tavern", "park"])
    assert (pub @ tavern, pub @ park) == pytest.approx((1, 0), abs=0.01)


@pytest.mark.parametrize("name", [None, "17"])
def test_venues_without_any_word_are_unsupported(name):
    data = collect({"q": {"a": 5}}, ["b"], venues={"venue": ["a"], "name": [name]})
    with pytest.raises(UnsupportedError, match="this collection has none"):
        Similarity().check(data)


GLOVE = "the 9 9\nPUB 0 7\npub 1 0\n. . . 5 5\nBar 0 2e0\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("words.txt", GLOVE.encode()),
        ("words.txt", ("5 2\n" + GLOVE).replace("\n", " \r\n\r\n").encode("utf-8-sig")),
        ("words.gz", gzip.compress(GLOVE.replace(" ", "\t").encode(), mtime=0)),
    ],
)
def test_word_vectors_average_the_known_words_of_either_format(tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content)
    found = WordVectors(path=path).encode(["The pub, the pub and a bar!", "unknown"])
    np.testing.assert_allclose(found, [[0.5**0.5] * 2, [np.nan] * 2], rtol=1e-6)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"pub 1 0\nbar 1\n", "line 2: This vector has 1 numbers and the first has 2"),
        (b"pub 1 0\n\nbar 1 0 3\n", "line 3: This vector has 3 numbers"),
        (b"pub 1 0\nbar 1 nan\n", "line 2: The vector of 'bar' holds something other"),
        (b"pub,1,0\n", "line 1: No space"),
        (b"1 2\npub \x00\x00\x80?\x00\x00\x00\x00", "word2vec or GloVe text file"),
        (b"\n", "is empty"),
        (b"kneipe 1 0\n", "None of its words"),
        (None, "no such file"),
    ],
)
def test_a_bad_file_of_word_vectors_is_refused(tmp_path, content, message):
    if content is not None:
        (tmp_path / "words.txt").write_bytes(content)
    with pytest.raises(FileError, match=message):
        WordVectors(path=tmp_path / "words.txt").fit(PUBS)


def test_a_saved_model_follows_its_word_vectors_to_a_new_place_but_refuses_others(tmp_path):
    (old := tmp_path / "old.txt").write_text(GLOVE)
    WordVectors(path=old).fit(PUBS).save(tmp_path / "saved")
    new = old.rename(tmp_path / "new.txt")
    restored = WordVectors(path=new).restore(tmp_path / "saved")
    assert restored.encode(["pub"]).tolist() == [[1, 0]]
    new.write_text("pub 0 1\n")
    with pytest.raises(FileError, match="has changed"):
        restored.encode(["pub"])


@pytest.mark.parametrize("name", ["vectors.npz", "vectors.parquet"])
def test_brought_vectors_are_matched_by_id_and_the_coverage_is_said(tmp_path, name, caplog):
    ids, vectors = ["elsewhere", "pub", "bar"], [[1.0, 1.0], [2.0, 0.0], [3.0, 4.0]]
    np.savez(tmp_path / "vectors.npz", ids=ids, vectors=vectors)
    pl.DataFrame({"venue": ids, "vector": vectors}).write_parquet(tmp_path / "vectors.parquet")
    found = scores(Similarity(encoder=VenueVectors(path=tmp_path / name)), replace(PUBS))
    assert list(found["emb_liked"].values()) == pytest.approx([0.6, np.nan], nan_ok=True)
    assert "2 of 3 items" in caplog.text


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"venue": ["pub", "bar"], "vector": [[1.0, 0.0], [1.0]]}, "length"),
        ({"venue": ["pub", "bar"], "x": [1.0, 1.0], "y": [1.0, None]}, "'bar' has 1 of 2"),
        ({"venue": ["17"], "vector": [[1.0, 0.0]]}, "ids like '17', and the data like 'bar'"),
        ({"venue": ["Pub", "bar", "zoo"], "vector": [[1.0]] * 3}, "'Pub' where the data has 'pub'"),
        ({"venue": ["pub"], "vector": [[0.0, 0.0]]}, "empty or zero"),
    ],
)
def test_vectors_of_mixed_length_or_other_venues_are_refused(tmp_path, table, message):
    pl.DataFrame(table).write_parquet(path := tmp_path / "vectors.parquet")
    with pytest.raises(FileError, match=message):
        VenueVectors(path=path).fit(PUBS).venues(PUBS)


def test_vectors_that_match_only_a_few_venues_by_accident_are_refused(tmp_path):
    data = collect({"q": {}}, ["3", "17", "250", "999"])
    np.savez(path := tmp_path / "rows.npz", ids=["0", "1", "2", "3"], vectors=np.eye(4))
    with pytest.raises(FileError, match=r"Only 1 of its 4 ids .* encoder\.min_coverage=0"):
        VenueVectors(path=path).fit(data)
    assert VenueVectors(path=path, min_coverage=0).fit(data).venues(data)[2, 3] == 1
    np.savez(path := tmp_path / "few.npz", ids=["3"], vectors=[[2.0]])
    assert VenueVectors(path=path).fit(data).venues(data)[2, 0] == 1


def test_a_saved_model_takes_added_vectors_but_refuses_changed_ones(tmp_path):
    np.savez(path := tmp_path / "vectors.npz", ids=["pub", "bar"], vectors=[[1.0, 0], [0, 1]])
    VenueVectors(path=path).fit(PUBS).save(tmp_path / "saved")
    restored = VenueVectors.load(tmp_path / "saved")
    np.savez(path, ids=["zoo", "pub"], vectors=[[0, -1.0], [1, 0]])
    assert restored.venues(PUBS)[1:].tolist() == [[1, 0], [0, -1]]
    np.savez(path, ids=["pub", "bar"], vectors=[[0, 1.0], [1, 0]])
    with pytest.raises(FileError, match="'pub' has changed since"):
        restored.venues(PUBS)


def test_encoders_that_differ_only_in_a_foreign_model_share_no_vectors():
    @dataclass(kw_only=True, eq=False)
    class Wrapper(TextEncoder):
        model: object

        def embed(self, texts):
            return [self.model.vector] * len(texts)

    for vector in [1, 0], [0, 1]:
        assert Wrapper(model=SimpleNamespace(vector=vector)).venues(PUBS)[0].tolist() == vector


def test_brought_vectors_cannot_encode_tags():
    with pytest.raises(UnsupportedError, match="needs an encoder of text"):
        Tags(encoder=VenueVectors(path="unread")).check(PUBS)
