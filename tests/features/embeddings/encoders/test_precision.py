"""Lower precisions, against the library's float32. The models are random."""

import sys

import numpy as np
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from neurank.data.text.collection import TextCollection, Texts
from neurank.errors import NeurankError
from neurank.features.embeddings.encoders import pretrained
from neurank.features.embeddings.encoders.layers import Int8Linear
from neurank.features.embeddings.encoders.sentence_transformer import SentenceTransformerEncoder
from neurank.features.text.cross_encoder import CrossEncoder

library = pytest.importorskip("sentence_transformers")

WORDS = ["tea", "pub", "zoo", "art", "inn", "bar", "spa", "gym"]
_random = np.random.default_rng(0)
TEXTS = sorted({" ".join(_random.choice(WORDS, size)) for size in _random.integers(2, 8, 40)})
IDS = [f"d{number:02}" for number in range(len(TEXTS))]
DATA = TextCollection(
    Texts(
        documents=pl.DataFrame({"document": IDS, "text": TEXTS}),
        queries=pl.DataFrame({"query": ["q"], "text": ["tea"]}),
    ),
    pl.DataFrame({"query": "q", "document": IDS, "score": 1.0}),
)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Folders of BERTs whose layers are just wide enough to be converted."""
    from transformers import BertConfig, BertForSequenceClassification, BertModel, BertTokenizerFast

    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    sizes = {"hidden_size": 64, "intermediate_size": 96, "vocab_size": len(vocabulary)}
    counts = {"num_hidden_layers": 1, "num_attention_heads": 1, "num_labels": 1}
    kinds, folders = {"encoder": BertModel, "cross_encoder": BertForSequenceClassification}, {}
    for name, kind in kinds.items():
        folder = tmp_path_factory.mktemp(name)
        (folder / "vocab.txt").write_text("\n".join(vocabulary))
        BertTokenizerFast.from_pretrained(folder).save_pretrained(folder)
        torch.manual_seed(0)
        kind(BertConfig(**sizes, **counts, initializer_range=0.15)).save_pretrained(folder)
        folders[name] = str(folder)
    return folders


@pytest.fixture(scope="module", params=["encoder", "cross_encoder"])
def case(request, models):
    """What makes a component on the CPU, and the library's values for `TEXTS`."""
    model = models[request.param]
    if request.param == "encoder":
        values = library.SentenceTransformer(model).encode(TEXTS, normalize_embeddings=True)
        return SentenceTransformerEncoder(model=model, device="cpu").clone, values
    pairs = [("tea", text) for text in TEXTS]
    values = library.CrossEncoder(model).predict(pairs, activation_fn=torch.nn.Identity())
    return CrossEncoder(model=model, device="cpu", top=len(TEXTS)).clone, values


@pytest.fixture
def machine(monkeypatch):
    """Moves to a machine whose CPU has bfloat16 or lacks it, and whose caches are empty."""

    def move(has_bfloat16):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_bfloat16})
        pretrained.outputs.cache_clear()

    return move


def values(component):
    if isinstance(component, CrossEncoder):
        return component.transform(DATA)["cross_encoder"]
    return component.encode(TEXTS)


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_a_lower_precision_is_near_float32_and_never_takes_its_place(case, precision, tmp_path):
    make, expected = case
    lower = values(make(precision=precision, cache=tmp_path))
    error = (lower - expected).std() / expected.std(axis=0).mean()
    assert 1e-4 < error < 0.1
    assert len(np.unique(lower, axis=0)) == len(TEXTS)
    assert_allclose(values(make(precision="float32", cache=tmp_path)), expected, atol=1e-5)


def test_int8_owes_nothing_to_the_batch_or_the_threads(case, tmp_path):
    make, _ = case
    alone = values(make(precision="int8", batch_size=1, cache=tmp_path / "alone"))
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        together = values(make(precision="int8", cache=tmp_path / "together"))
    finally:
        torch.set_num_threads(threads)
    assert_allclose(together, alone, atol=1e-5)


def test_auto_follows_the_hardware_and_so_does_the_fingerprint(case, machine):
    make, _ = case
    fingerprints = set()
    for has_bfloat16, expected in {True: "bfloat16", False: "float32"}.items():
        machine(has_bfloat16)
        fingerprints.add(make().fingerprint())
        assert make().fit(DATA).chosen_settings() == {"precision": expected}
    assert len(fingerprints) == 2


@pytest.mark.parametrize(
    ("fitted_with_bfloat16", "setting", "expected"),
    [
        (False, "auto", "float32"),
        (False, "int8", "int8"),
        (True, "auto", "float32"),
        (True, "bfloat16", "bfloat16"),
    ],
)
def test_a_saved_model_on_other_hardware(
    case, machine, tmp_path, fitted_with_bfloat16, setting, expected
):
    make, _ = case
    machine(fitted_with_bfloat16)
    make(precision=setting).fit(DATA).save(tmp_path / "saved.npz")
    machine(not fitted_with_bfloat16)
    restored = make().restore(tmp_path / "saved.npz")
    assert_array_equal(values(restored), values(make(precision=expected, cache=tmp_path)))


def test_a_model_of_format_2_scores_in_float32(case):
    make, expected = case
    state, old = make().fit(DATA).get_state(), make()
    old.set_state({name: value for name, value in state.items() if name != "precision_"})
    assert_allclose(values(old), expected, atol=1e-5)


def test_only_int8_needs_onnx_runtime(case, machine, monkeypatch):
    make, expected = case
    machine(has_bfloat16=False)
    pretrained._load.cache_clear()
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert_allclose(values(make()), expected, atol=1e-5)
    with pytest.raises(NeurankError, match="the 'int8' extra"):
        values(make(precision="int8"))


def test_an_unknown_device_is_refused(case):
    with pytest.raises(NeurankError, match="no device 'gpu'"):
        case[0](device="gpu").fit(DATA)


@pytest.mark.parametrize("seed", range(5))
def test_an_int8_layer_is_accurate_for_tokens_of_any_size(seed):
    torch.manual_seed(seed)
    layer = torch.nn.Linear(96, 64, bias=False).requires_grad_(False)
    x = torch.randn(2, 9, 96) * torch.logspace(-4, 4, 9)[:, None]
    x[..., 0] *= 100  # An input with huge values and small weights, and one without weights.
    layer.weight[:, 0] /= 100
    layer.weight[:, 1] = 0
    x[0, 0] = 0
    errors = (Int8Linear(layer)(x) - layer(x)).norm(dim=-1)
    assert (errors <= 0.02 * layer(x).norm(dim=-1)).all()


def test_the_largest_int8_products_do_not_overflow():
    layer = torch.nn.Linear(64, 64).requires_grad_(False)
    layer.weight.fill_(1)
    layer.weight[::2] = -1
    x = torch.tensor([[1.0], [-1.0]]).expand(2, 64)
    assert_allclose(Int8Linear(layer)(x), layer(x), rtol=1e-5)
