"""`neurank export --onnx`: ONNX Runtime alone gives the scores of the model."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from neurank import (
    CatBoost,
    LambdaMart,
    Linear,
    Mart,
    Model,
    NeuralRanker,
    NeurankError,
    RandomForest,
    RankBoost,
    Regressor,
    XGBoost,
    from_frame,
    refit,
    run,
)
from neurank.cli.main import main
from neurank.data.demo.search import write_search
from neurank.data.formats.trec_files import read_run
from neurank.study.model.blended import BlendedModel, Member
from neurank.study.model.onnx_file import onnx_file


def table(queries, seed):
    """Lists from one row up, with ties, gaps, categories, and neighbouring 32-bit floats."""
    random = np.random.default_rng(seed)
    query = np.arange(queries).repeat(np.arange(queries) % 12 + 1)
    a, noise = random.normal(size=(2, len(query)))
    steps, site = random.integers(4, size=len(a)), 3 * random.integers(40 + 5 * seed, size=len(a))
    colour = random.choice(list("abcd" + "z" * seed), len(a))
    signal = a * (1 + site % 2) + np.sin(site) + (colour == "a") + steps % 2 + noise / 3
    close = (1 + steps * 2.0**-23).astype(np.float32)
    frame = pl.DataFrame({"a": a, "close": close, "site": site, "colour": colour})
    with_gaps = frame.columns if seed else ["a", "colour"]
    gaps = (pl.when(pl.Series(random.random(len(a)) > 0.1)).then(name) for name in with_gaps)
    return frame.with_columns(
        *gaps, query=query + 1000 * seed, doc=np.arange(len(a)), label=np.digitize(signal, [1, 2])
    )


TRAIN, NEW = from_frame(table(100, 0), categorical=["site"]), table(24, 1)


def served(file, frame):
    """The scores as a program without neurank gets them. The ids in `site` go in as they are."""
    session = onnxruntime.InferenceSession(file)
    about = session.get_modelmeta().custom_metadata_map
    colours = json.loads(about["categories"])["colour"] | {None: None}
    frame = frame.with_columns(pl.col("colour").replace_strict(colours, default=-1.0))
    lists = (one.select(json.loads(about["columns"])) for one in frame.partition_by("query"))
    inputs = ({"features": one.to_numpy().astype(np.float32)} for one in lists)
    return np.concatenate([session.run(None, one)[0] for one in inputs])


def model_of(ranker):
    return Model([ranker.fit(TRAIN)], TRAIN.columns, None, {})


@pytest.mark.parametrize(
    "ranker",
    [
        Linear(ranks=True),
        RankBoost(rounds=20),
        LambdaMart(num_iterations=10, ranks=True, ensemble=2),
        Mart(num_iterations=10, extra_trees=False, min_data_per_group=2, cat_smooth=1),
        RandomForest(num_iterations=3),
        XGBoost(n_estimators=10, ranks=True),
        XGBoost(n_estimators=5, objective="count:poisson", booster="dart", rate_drop=0.3),
        CatBoost(iterations=200, depth=3, loss_function="RMSE", one_hot_max_size=10),
        CatBoost(iterations=5, grow_policy="Lossguide", nan_mode="Max", ranks=True),
        NeuralRanker(epochs=1, scorer="linear", transform="quantile"),
    ],
    ids=lambda ranker: type(ranker).__name__,
)
def test_a_ranker_scores_the_same(ranker):
    model = model_of(ranker)
    expected = model.predict(NEW)
    assert np.ptp(expected) > 0
    assert_allclose(served(onnx_file(model), NEW), expected, rtol=0, atol=1e-4 * expected.std())


def test_a_network_with_ranks_bins_and_attention_scores_lists_of_any_length_the_same():
    model = model_of(NeuralRanker(epochs=1, scorer="attention", ranks=True, bins=4, layers=1))
    long = NEW.sample(2100, with_replacement=True, seed=0).with_columns(pl.col("query") * 0)
    new = pl.concat([NEW, long])
    expected = model.predict(new)
    assert_allclose(served(onnx_file(model), new), expected, rtol=0, atol=1e-4 * expected.std())


def test_a_job_a_blend_and_a_refit_score_as_the_command_does(tmp_path):
    table(60, 0).write_parquet(tmp_path / "rows.parquet")
    NEW.drop("label").write_parquet(tmp_path / "new.parquet")
    common = ["data=frame", f"data.path={tmp_path}/rows.parquet", "data.categorical=[site]"]
    common += ["split.folds=3", f"out={tmp_path}/results"]
    job = run(*common, "ranker=lambdamart", "ranker.num_iterations=5")
    run(*common, "ranker=linear", "columns.drop=[close]")
    refit(tmp_path / "results", out=tmp_path / "final")
    assert len(Model.load(tmp_path / "final").members) > 2
    for model, fold in [(job.path, 2), (tmp_path / "results", None), (tmp_path / "final", None)]:
        export = f"export {model} --onnx {tmp_path}/model.onnx" + f" --fold {fold}" * bool(fold)
        score = f"score model={model} data=frame data.path={tmp_path}/new.parquet"
        assert main(export.split()) == 0
        assert main([*score.split(), f"fold={fold or 'null'}", f"out={tmp_path}/run.txt"]) == 0
        scored = read_run(tmp_path / "run.txt").sort(pl.col("document").cast(int))
        expected = scored["score"].to_numpy()
        found = served(tmp_path / "model.onnx", NEW)
        assert_allclose(found, expected, rtol=0, atol=1e-4 * expected.std())


class Squared(Linear):
    def predict(self, data):
        return super().predict(data) ** 2


@pytest.mark.parametrize(
    ("ranker", "problem"),
    [
        (Regressor(estimator=Ridge()), "no ONNX export for Regressor"),
        (Mart(num_iterations=2, linear_tree=True), "linear leaves"),
        (Squared(), "gave other scores"),
    ],
)
def test_what_has_no_exact_form_is_refused(ranker, problem):
    with pytest.raises(NeurankError, match=problem):
        onnx_file(model_of(ranker))


def test_a_blend_that_cannot_share_one_matrix_is_refused(tmp_path):
    write_search(tmp_path / "beir", documents=60, queries=24)
    common = ["data=text", f"data.path={tmp_path}/beir", "data.depth=3", "split.folds=3"]
    common += ["ranker=linear", f"out={tmp_path}/results"]
    run(*common, "features=text")
    run(*common, "features=embeddings", "encoder.dimensions=4")
    refit(tmp_path / "results", out=tmp_path / "final")
    for folder in ("results", "final"):
        with pytest.raises(NeurankError, match="retrieve different candidates"):
            onnx_file(Model.load(tmp_path / folder))


@pytest.mark.parametrize("order", [1, -1])
def test_a_blend_whose_members_read_a_column_in_two_ways_scores_but_is_refused(order):
    plain = from_frame(table(100, 0), features=["site"])
    models = [model_of(Linear()), Model([Linear().fit(plain)], plain.columns, None, {})]
    blend = BlendedModel(members=[Member(model, {1: 0.5}, {}) for model in models[::order]])
    scores = NEW.select("query", a=models[0].predict(NEW), b=models[1].predict(NEW))
    votes = (pl.col("a", "b") - pl.col("a", "b").mean()) / pl.col("a", "b").std(ddof=0)
    expected = scores.select(votes.over("query").fill_nan(0)).mean_horizontal()
    assert_allclose(blend.predict(NEW), expected, atol=1e-9)
    with pytest.raises(NeurankError, match="site both as numbers and as categories"):
        onnx_file(blend)


def test_a_column_that_32_bits_would_erase_is_refused():
    data = from_frame(table(30, 0).with_columns(p=10.0 ** -(60 + pl.col("doc") / 10)), features="p")
    with pytest.raises(NeurankError, match=r"would erase \(p\)"):
        onnx_file(Model([Linear().fit(data)], data.columns, None, {}))


@pytest.mark.parametrize("ranker", ["column", "mart", "svr"])
def test_a_model_of_format_1_scores_the_same(ranker):
    results = Path(__file__).parents[1] / "fixtures/format1/results"
    model = Model.load(next(results.glob(f"*-{ranker}-*")))
    rows = np.random.default_rng(1).normal(1, 2, (30, len(model.columns))).astype(np.float32)
    expected = model.predict(rows)
    (found,) = onnxruntime.InferenceSession(onnx_file(model)).run(None, {"features": rows})
    assert_allclose(found, expected, rtol=0, atol=1e-4 * expected.std())
