"""Queries and documents reach a model as its own library would send them. The models are random."""

from dataclasses import replace

import polars as pl
import pytest
from numpy.testing import assert_allclose
from toy_vectors import collect, scores

from neurank.data.text.collection import TextCollection, Texts
from neurank.features.embeddings.encoders.sentence_transformer import SentenceTransformerEncoder
from neurank.features.embeddings.tags import Tags
from neurank.features.text.dense import Cosine

library = pytest.importorskip("sentence_transformers")

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "ask", "find", "any", "mine", "tea", "pub"]
BOTH = {"query": "ask ", "document": "find "}


@pytest.fixture(scope="module")
def tower(tmp_path_factory):
    """Makes the modules of a tiny BERT that reads up to `limit` tokens."""
    import torch
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer
    from transformers import BertConfig, BertModel, BertTokenizerFast

    def make(seed=0, limit=32):
        folder = tmp_path_factory.mktemp("bert")
        (folder / "vocab.txt").write_text("\n".join(WORDS))
        BertTokenizerFast.from_pretrained(folder).save_pretrained(folder)
        torch.manual_seed(seed)
        sizes = {"hidden_size": 8, "intermediate_size": 8, "max_position_embeddings": limit}
        counts = {"vocab_size": len(WORDS), "num_hidden_layers": 1, "num_attention_heads": 1}
        BertModel(BertConfig(**sizes, **counts)).save_pretrained(folder)
        return [Transformer(str(folder), max_seq_length=limit), Pooling(8)]

    return make


@pytest.fixture
def saved(tmp_path):
    def save(modules, **settings):
        model = library.SentenceTransformer(modules=modules, device="cpu", **settings)
        model.save(str(tmp_path / "model"), create_model_card=False)
        return model, SentenceTransformerEncoder(model=tmp_path / "model", cache=tmp_path / "cache")

    return save


@pytest.fixture
def router(tower):
    from sentence_transformers.sentence_transformer.modules import Router

    return [Router.for_query_document(tower(1, limit=8), tower(2))]


def collection(query="tea", document="tea"):
    texts = Texts(
        documents=pl.DataFrame({"document": "d", "text": document}),
        queries=pl.DataFrame({"query": "q", "text": query}),
    )
    return TextCollection(texts, pl.DataFrame({"query": "q", "document": "d"}))


def cosine(encoder, **texts):
    data = collection(**texts)
    return Cosine(encoder=encoder).fit(data).transform(data)["emb_cosine"][0]


def vector(model, text, **settings):
    """The library's vector of exactly this text."""
    return model.encode(text, prompt="", normalize_embeddings=True, **settings)


@pytest.mark.parametrize(
    ("prompts", "default", "settings", "query", "document"),
    [
        ({}, None, {}, "tea", "tea"),
        (BOTH, None, {}, "ask tea", "find tea"),
        ({"query": "ask ", "passage": "find "}, None, {}, "ask tea", "find tea"),
        ({"query": "ask "}, "query", {}, "ask tea", "tea"),
        ({"retrieval": "any "}, "retrieval", {}, "any tea", "any tea"),
        (BOTH, None, {"prompt": "mine "}, "mine tea", "mine tea"),
        (BOTH, None, {"query_prompt": "mine "}, "mine tea", "find tea"),
        (BOTH, None, {"prompt": "mine ", "document_prompt": ""}, "mine tea", "tea"),
        (BOTH, None, {"query_prompt": ""}, "tea", "find tea"),
    ],
)
def test_each_side_gets_one_prompt(saved, tower, prompts, default, settings, query, document):
    model, encoder = saved(tower(), prompts=prompts, default_prompt_name=default)
    encoder.set_params(**settings)
    for side, text in (("query", query), ("document", document)):
        assert_allclose(encoder.for_role(side).encode(["tea"])[0], vector(model, text), atol=1e-5)


def test_each_side_goes_through_its_own_tower_and_is_cut_at_its_limit(saved, router):
    model, encoder = saved(router)
    text = "tea pub " * 10
    expected = vector(model, text, task="query") @ vector(model, text, task="document")
    assert expected < 0.99
    assert cosine(encoder, query=text, document=text) == pytest.approx(expected, abs=1e-5)


def tagged():
    data = collect({"q": {"a": 5}}, ["pub"])
    return replace(data, history=data.history.with_columns(tags=pl.Series([["tea"]])))


def test_tags_are_queries_and_venues_are_documents(saved, router):
    model, encoder = saved(router, prompts=BOTH)
    expected = vector(model, "ask tea", task="query") @ vector(model, "find pub", task="document")
    found = scores(Tags(encoder=encoder), tagged())["emb_tags"]["q", "pub"]
    assert found == pytest.approx(expected, abs=1e-5)


def test_a_model_of_format_2_keeps_the_vectors_that_it_was_fitted_on(saved, router, tmp_path):
    model, encoder = saved(router, prompts=BOTH)
    encoder.set_params(query_prompt="mine ")
    cosine(encoder.clone())  # The cache now holds the vectors of both sides.
    encoder.set_state({"identity_": encoder.identity()})
    encoder.save(tmp_path / "again.npz")
    old = encoder.clone().restore(tmp_path / "again.npz")
    assert_allclose(old.for_role("query").encode(["tea"])[0], vector(model, "mine tea"), atol=1e-5)
    assert_allclose(old.for_role("document").encode(["tea"])[0], vector(model, "tea"), atol=1e-5)

    tags = Tags(encoder=old)
    tags.set_state({"fitted_": True})
    expected = vector(model, "tea") @ vector(model, "pub")
    assert_allclose(tags.transform(tagged())["emb_tags"], [expected], atol=1e-5)
