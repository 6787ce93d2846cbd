import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from stand_in_model import stand_in_model
from toy_vectors import collect

from neurank.errors import NeurankError
from neurank.features.embeddings.encoders import pretrained as module
from neurank.features.embeddings.encoders.sentence_transformer import SentenceTransformerEncoder
from neurank.features.embeddings.history import Similarity
from neurank.features.feature_set import FeatureSet
from neurank.features.text.cross_encoder import CrossEncoder

DATA = collect({"q": {"pub": 5}}, ["bar"])


def new_process():
    module.outputs.cache_clear()
    module._load.cache_clear()


@pytest.fixture(autouse=True)
def forget():
    yield
    new_process()


@pytest.fixture
def library(monkeypatch):
    """A stand-in for sentence-transformers that notes what it is asked for."""
    stand_in = SimpleNamespace(loads=[], texts=[], failure=None)

    def encode(texts, **settings):
        stand_in.texts += texts
        return [[len(text), 4] for text in texts]

    def load(name, **settings):
        if stand_in.failure:
            raise stand_in.failure
        stand_in.loads.append(settings)
        return stand_in_model(encode_document=encode, prompts={}, default_prompt_name=None)

    stand_in.SentenceTransformer = load
    monkeypatch.setitem(sys.modules, "sentence_transformers", stand_in)
    return stand_in


@pytest.fixture
def encoder(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "weights").write_text("first")
    return SentenceTransformerEncoder(model=str(tmp_path / "model"), cache=str(tmp_path / "cache"))


def test_encoders_share_one_model_that_runs_no_remote_code(library, encoder):
    encoder.clone().encode(["a", "b"])
    encoder.clone().encode(["b", "c"])
    assert sorted(library.texts) == ["a", "b", "c"]
    assert [load["trust_remote_code"] for load in library.loads] == [False]


def test_a_cached_run_does_not_import_the_library(library, encoder, monkeypatch):
    encoder.encode(["pub"])
    new_process()
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    np.testing.assert_allclose(encoder.fit(DATA).encode(["pub"]), [[0.6, 0.8]])
    with pytest.raises(NeurankError, match=r"pip install '\.\[embeddings\]'"):
        encoder.encode(["another text"])


def test_the_cache_knows_a_folder_by_its_content(library, encoder, tmp_path):
    encoder.fit(DATA).encode(["a"])
    encoder.clone(model=shutil.copytree(encoder.model, str(tmp_path / "copy"))).encode(["a"])
    assert library.texts == ["a"]
    (tmp_path / "model" / "weights").write_text("retrained")
    encoder.clone().encode(["a"])
    assert library.texts == ["a", "a"]
    with pytest.raises(NeurankError, match="has changed since the features were fitted"):
        encoder.encode(["a"])


@pytest.mark.parametrize(
    "change", [{"max_tokens": 16}, {"prompt": "query: "}, {"precision": "int8"}]
)
def test_a_setting_that_changes_vectors_has_a_cache_of_its_own(library, encoder, change):
    encoder.encode(["a"])
    encoder.clone(**change).encode(["a"])
    assert library.texts == ["a", "a"]


def test_a_saved_encoder_holds_neither_the_cache_folder_nor_trust(encoder, tmp_path):
    encoder.set_params(trust_remote_code=True, reviews=3).fit(DATA).save(tmp_path / "saved.npz")
    assert encoder.cache.encode() not in np.load(tmp_path / "saved.npz")["manifest"].tobytes()
    restored = SentenceTransformerEncoder(cache="mine").restore(tmp_path / "saved.npz")
    assert (restored.cache, restored.trust_remote_code, restored.reviews) == ("mine", False, 3)


@pytest.mark.parametrize(
    ("failure", "remedy"),
    [
        (OSError("No connection.\nA long explanation."), r"\(No connection\)\. Check the name"),
        (ValueError("Pass trust_remote_code=True"), "encoder.trust_remote_code=true"),
    ],
)
def test_a_model_that_cannot_be_loaded_gets_a_remedy(library, failure, remedy):
    library.failure = failure
    with pytest.raises(NeurankError, match=f"Cannot load the model 'some/model'.*{remedy}"):
        SentenceTransformerEncoder(model="some/model").fit(DATA)


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Makes a commit the downloaded `main` of the model some/model, in a hub cache of our own."""
    pytest.importorskip("huggingface_hub")
    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(tmp_path / "hub"))

    def publish(commit, owner="some"):
        repository = tmp_path / "hub" / f"models--{owner}--model"
        for name, text in {"refs/main": commit, f"snapshots/{commit}/modules.json": "[]"}.items():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            (repository / name).write_text(text)

    return publish


def test_a_new_commit_changes_the_fingerprint_without_loading_anything(publish, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)

    def fingerprint(**settings):
        encoder = SentenceTransformerEncoder(model="some/model", **settings)
        return FeatureSet({"similarity": Similarity()}, encoder=encoder).fingerprint()

    publish("a" * 40)
    first, pinned = fingerprint(), fingerprint(revision="a" * 40)
    assert fingerprint(device="cpu", batch_size=2, cache="elsewhere") == first
    publish("b" * 40)
    assert fingerprint() != first
    assert fingerprint(revision="a" * 40) == pinned


def test_a_new_commit_is_encoded_anew_and_a_saved_model_keeps_its_own(publish, library, tmp_path):
    encoder = SentenceTransformerEncoder(model="some/model", cache=tmp_path / "cache")
    publish("a" * 40)
    encoder.fit(DATA).save(tmp_path / "saved.npz")
    encoder.encode(["pub"])
    publish("b" * 40)
    encoder.clone().encode(["pub"])
    encoder.clone().restore(tmp_path / "saved.npz").encode(["pub", "bar"])
    assert library.texts == ["pub", "pub", "bar"]
    assert [load["revision"][0] for load in library.loads] == ["a", "b", "a"]


def test_a_short_name_is_looked_up_where_its_class_of_the_library_looks(publish):
    publish("a" * 40, "sentence-transformers")
    publish("b" * 40, "cross-encoder")
    assert SentenceTransformerEncoder(model="model").identity() == "a" * 40
    assert CrossEncoder(model="model").identity() == "b" * 40


def test_a_model_whose_commit_is_unknown_is_refused(publish, library):
    with pytest.raises(NeurankError, match="which commit"):
        SentenceTransformerEncoder(model="some/model").fit(DATA)


def test_a_change_behind_a_linked_subfolder_changes_the_fingerprint(encoder, tmp_path):
    (tmp_path / "pooling").mkdir()
    (tmp_path / "pooling" / "config.json").write_text("mean")
    (tmp_path / "model" / "1_Pooling").symlink_to(tmp_path / "pooling")
    before = encoder.fingerprint()
    (tmp_path / "pooling" / "config.json").write_text("cls")
    assert encoder.fingerprint() != before


def test_minilm_gives_the_librarys_vectors_whatever_the_batch():
    library, encoder = pytest.importorskip("sentence_transformers"), SentenceTransformerEncoder()
    try:  # By the library alone, so that no fault of ours can become a skip.
        reference = library.SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    except OSError as error:
        pytest.skip(f"The model is neither downloaded nor reachable: {error}")
    texts = ["a pub", "a tavern", "an art museum", "The dumplings were cold. " * 10]
    vectors = encoder.fit(DATA).encode(texts)
    alone = reference.encode(texts, batch_size=1)
    assert (vectors * alone).sum(axis=1).min() > 0.99
    np.testing.assert_allclose(encoder.clone(precision="float32").encode(texts), alone, atol=1e-5)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.2
