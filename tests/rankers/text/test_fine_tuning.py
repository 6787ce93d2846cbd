"""Fine-tuning a tiny BERT of random weights. sentence-transformers gives the expected scores."""

import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from tiny_models import tiny_bert

from neurank import FeatureSet, Model, NeurankError, compare, from_frame, read_frame, run
from neurank.evaluation.metrics import Measure
from neurank.features.embeddings.encoders.sentence_transformer import SentenceTransformerEncoder
from neurank.features.text.lexical import Lengths
from neurank.rankers.text.bi_encoder import BiEncoderRanker
from neurank.rankers.text.cross_encoder import CrossEncoderRanker
from neurank.report.plots import learning_curves
from neurank.testing.samples import planted

library = pytest.importorskip("sentence_transformers")

WORDS = ["good", "bad", "tea", "pub", "inn", "zoo", "ask", "find"]
LEARNS = {"learning_rate": 0.01, "epochs": 3, "batch_size": 4, "frozen_layers": 0}
MOST_TOKENS = 9


def table(queries, seed):
    """Lists of 2 to 6 candidates. One starts with "good", and its column `hint` is higher."""
    rng, rows = np.random.default_rng(seed), []

    def filler():
        return " ".join(rng.choice(WORDS[2:6], rng.integers(1, 6)))

    for query in range(queries):
        question = f"{filler()} {seed}-{query}"
        for place in range(rng.integers(2, 7)):
            answer = f"{'bad' if place else 'good'} {filler()}"
            label = int(place == 0)
            rows.append((f"q{seed}-{query}", question, answer, label + rng.random(), label))
    return pl.DataFrame(rows, ["qid", "question", "answer", "hint", "label"], orient="row")


def rows_of(frame):
    data = from_frame(frame, query_text="question", document_text="answer", features=["hint"])
    return FeatureSet({"lengths": Lengths()}).fit_transform(data).select(["hint"])


def ndcg(ranker, data):
    return Measure.of(data, "ndcg@5").mean(ranker.predict(data))


@pytest.fixture(scope="module")
def folds():
    return [rows_of(table(size, seed)) for seed, size in enumerate((24, 10, 12))]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    cross = tiny_bert(folder / "cross", WORDS, "BertForSequenceClassification", seed=1)
    prompts = {"query": "ask ", "document": "find "}
    bi = library.SentenceTransformer(tiny_bert(folder / "bert", WORDS), prompts=prompts)
    bi.save(str(folder / "bi"), create_model_card=False)
    return {"cross": cross, "bi": str(folder / "bi")}


@pytest.fixture(scope="module", params=["cross", "query", "both"])
def unfitted(request, models):
    settings = {"max_tokens": MOST_TOKENS, "accelerator": "cpu", **LEARNS}
    if request.param == "cross":
        return CrossEncoderRanker(model=models["cross"], **settings | {"max_tokens": 16})
    return BiEncoderRanker(model=models["bi"], sides=request.param, precision="float32", **settings)


@pytest.fixture(scope="module")
def fitted(unfitted, folds):
    return unfitted.clone().fit(*folds[:2])


def library_scores(ranker, data, tuned=None):
    """What sentence-transformers gives for the ranker's `model`, or for a `tuned` one."""
    queries = data.collection.query_texts().to_list()
    documents = data.collection.document_texts().to_list()
    downloaded = getattr(library, ranker.library_class)(ranker.model, device="cpu")
    downloaded.max_seq_length = ranker.max_tokens
    model = downloaded if tuned is None else tuned
    if isinstance(ranker, CrossEncoderRanker):
        return model.predict(list(zip(queries, documents, strict=True)), activation_fn=lambda x: x)
    tower = model if ranker.sides == "both" else downloaded
    vectors = model.encode_query(queries), tower.encode_document(documents)
    return 20 * model.similarity_pairwise(*vectors).numpy()


def test_it_learns_from_the_texts(unfitted, fitted, folds):
    assert ndcg(fitted, folds[2]) > ndcg(unfitted.clone(epochs=0).fit(folds[0]), folds[2]) + 0.1
    assert fitted.best_epoch_ > 0
    assert max(fitted.curves_["validation"]) == pytest.approx(ndcg(fitted, folds[1]))


def test_it_scores_as_the_library_does_with_the_fine_tuned_model(fitted, folds):
    expected = library_scores(fitted, folds[2], fitted.fine_tuned())
    assert_allclose(fitted.predict(folds[2]), expected, atol=1e-4)


def test_the_downloaded_model_is_kept_if_training_only_harms(unfitted, folds):
    _, valid, test = folds
    liked = library_scores(unfitted, valid)
    is_first = liked == np.maximum.reduceat(liked, valid.offsets[:-1]).repeat(valid.sizes)
    valid = replace(valid, labels=is_first.astype(float))
    ranker = unfitted.clone(epochs=1).fit(replace(valid, labels=1 - valid.labels), valid)
    assert ranker.best_epoch_ == 0
    assert ranker.curves_["pretrained"][0] > ranker.curves_["validation"][0]
    assert_allclose(ranker.predict(test), library_scores(unfitted, test), atol=1e-4)
    assert_allclose(ranker.validation_choices, [liked, liked], atol=1e-4)


def test_it_repeats_with_its_seed(unfitted, folds):
    brief = unfitted.clone(epochs=1, dropout=0.1, list_size=3)
    first, again, other = (brief.clone(seed=seed).fit(folds[1]) for seed in (0, 0, 1))
    assert first.weights_ == again.weights_ != other.weights_


def test_a_saved_ranker_needs_neither_the_hub_nor_the_models_folder(unfitted, folds, tmp_path):
    shutil.copytree(unfitted.model, tmp_path / "model")
    (tmp_path / "model" / "note.txt").write_text("Another model, whose vectors are not cached.")
    ranker = unfitted.clone(model=str(tmp_path / "model"), epochs=1).fit(folds[1])
    ranker.save(tmp_path / "ranker.npz")
    expected = library_scores(ranker, folds[2], ranker.fine_tuned())
    shutil.rmtree(tmp_path / "model")
    loaded = type(ranker).load(tmp_path / "ranker.npz")
    assert_allclose(loaded.predict(folds[2]), expected, atol=1e-4)


def test_weights_are_safetensors_that_are_checked(models, folds, tmp_path):
    from safetensors.numpy import load_file

    ranker = CrossEncoderRanker(model=models["cross"], epochs=1).fit(folds[1])
    ranker.save(tmp_path / "ranker.npz")
    trained, downloaded = sorted(tmp_path.glob("*.safetensors"), key=lambda f: f.stat().st_size)
    assert load_file(downloaded).keys() == load_file(f"{models['cross']}/model.safetensors").keys()
    assert any(".layer.1." in name for name in load_file(trained))
    assert not any(".layer.0." in name or "embeddings" in name for name in load_file(trained))
    trained.write_bytes(trained.read_bytes()[:-1] + b"?")
    with pytest.raises(
        NeurankError, match=f"{trained.name} is missing from its folder, or damaged"
    ):
        CrossEncoderRanker.load(tmp_path / "ranker.npz")


@pytest.mark.parametrize("name", ["../outside.json", "modeling.py"])
def test_a_saved_ranker_unpacks_no_code_and_nothing_outside_its_folder(models, folds, name):
    ranker = CrossEncoderRanker(model=models["cross"], epochs=0).fit(folds[1])
    ranker.files_ = ranker.files_ | {name: b""}
    with pytest.raises(NeurankError, match="no part of a model"):
        ranker.fine_tuned()


def test_the_columns_join_the_score_only_if_asked(models):
    mute = (table(24, seed).with_columns(answer=pl.lit("tea")) for seed in (0, 1))
    train, test = map(rows_of, mute)
    ranker = CrossEncoderRanker(model=models["cross"], epochs=1)
    scores = ranker.fit(train).predict(test)
    assert_array_equal(scores, scores[test.offsets[:-1]].repeat(test.sizes))
    assert ndcg(ranker.clone(use_columns=True).fit(train), test) == 1


def test_fixed_documents_are_those_of_the_encoders_cache(models, folds, tmp_path):
    encoder = SentenceTransformerEncoder(model=models["bi"], cache=tmp_path)
    encoder.for_role("document").encode(folds[1].collection.document_texts())
    before = sorted(tmp_path.rglob("*"))
    ranker = BiEncoderRanker(model=models["bi"], cache=tmp_path, epochs=0).fit(folds[1])
    assert sorted(tmp_path.rglob("*")) == before
    ranker.predict(folds[2])
    assert sorted(tmp_path.rglob("*")) != before


def test_blank_texts_get_finite_scores(fitted):
    frame = table(3, 5).with_columns(
        answer=pl.when(pl.col("label") == 1).then("answer"),
        question=pl.when(pl.col("qid") != "q5-0").then("question"),
    )
    assert np.isfinite(fitted.predict(rows_of(frame))).all()


def test_a_text_encoder_gets_the_same_new_scoring_layer_whatever_ran_before(
    models, folds, tmp_path
):
    scores = []
    for seed in (1, 2):
        torch.manual_seed(seed)
        model = shutil.copytree(f"{models['bi']}/../bert", tmp_path / str(seed))
        scores.append(CrossEncoderRanker(model=model, epochs=0).fit(folds[1]).predict(folds[1]))
    assert_array_equal(*scores)


def test_bad_input_gets_a_remedy(models, folds, tmp_path):
    ranker = CrossEncoderRanker(model=models["cross"])
    with pytest.raises(NeurankError, match=r"this data has none\. Give data=text"):
        ranker.fit(planted(4))
    with pytest.raises(NeurankError, match="the model has 2 layers"):
        ranker.clone(frozen_layers=2).fit(folds[1])
    classifier = tiny_bert(tmp_path, WORDS, "BertForSequenceClassification", num_labels=3)
    with pytest.raises(NeurankError, match="several scores"):
        ranker.clone(model=classifier).fit(folds[1])
    (tmp_path / "config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "a.B"}}'
    )
    with pytest.raises(NeurankError, match="choose a model that brings none"):
        ranker.clone(model=classifier).fit(folds[1])


def test_jobs_are_tuned_stored_and_blended(models, tmp_path):
    path, out = tmp_path / "table.csv", tmp_path / "results"
    frame = table(15, 0)
    frame.with_columns(split=pl.Series(np.where(frame["qid"] < "q0-4", "train", "test"))).write_csv(
        path
    )
    texts = {"query_text": "question", "document_text": "answer"}
    common = ["data=frame", f"data.path={path}", "data.features=[hint]", f"out={out}", "threads=1"]
    common += [f"data.{name}={column}" for name, column in texts.items()]
    common += ["trainer.max_epochs=1", "callbacks=lr_monitor", "ranker.loss=ranknet"]
    cross = run(*common, "ranker=cross_encoder", f"ranker.model={models['cross']}", "tune.trials=2")
    bi = run(
        *common, "ranker=bi_encoder", f"ranker.model={models['bi']}", "ranker.use_columns=true"
    )
    for job in (cross, bi):
        assert sorted(job.curves["curve"]) == ["loss", "pretrained", "validation"]
        model = Model.load(job.path)
        data = model.matrix(read_frame(path, model_columns=model.column_kinds, **texts))
        scored = data.ids().with_columns(again=model.predict(data))
        scored = job.run().join(scored, on=["query", "document"])
        assert len(scored) == len(job.run()) > 0
        assert_allclose(scored["again"], scored["score"], atol=1e-4)
    curves = learning_curves(compare(out).boards[0].configurations).axes[0].lines
    assert [line.get_marker() for line in curves] == ["o", "D"]  # A single epoch needs a marker.
    blend = Model.load(out)
    data = blend.matrix(read_frame(path, model_columns=blend.column_kinds, **texts))
    assert np.isfinite(blend.predict(data)).all()


def test_two_devices_take_the_steps_of_one(unfitted, folds):
    train, valid, test = folds
    one, two = (
        unfitted.clone(epochs=1, trainer={"devices": devices}).fit(train, valid)
        for devices in (1, 2)
    )
    assert one.best_epoch_ == two.best_epoch_
    assert_allclose(two.curves_["loss"], one.curves_["loss"], rtol=1e-3)
    assert_allclose(test.centred(two.predict(test)), test.centred(one.predict(test)), atol=0.02)
