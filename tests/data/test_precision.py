"""Values that 32-bit floats would erase keep their order. The data is simulated."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from neurank import (
    Feature,
    FeatureSet,
    LambdaMart,
    Linear,
    RankingSet,
    cross_validate,
    from_frame,
    read_frame,
    run,
    simulate,
)
from neurank.cli.main import main
from neurank.data.join import join
from neurank.data.letor import read_letor, write_letor

N = 400
RANDOM = np.random.default_rng(0)
ROW = np.arange(N)
SIGNAL = RANDOM.permutation(np.linspace(-3, 3, N))
LABEL = (SIGNAL + RANDOM.normal(size=N) > 1) * 1
ERASED = {
    "likelihood": np.exp(SIGNAL * 5 - 130),
    "near_one": expit(SIGNAL + 22),
    "both_ends": expit(np.where(SIGNAL > 0, SIGNAL + 22, SIGNAL - 110)),
    "density": np.exp(SIGNAL * 25 - 60),
    "log_probability": -np.exp(-SIGNAL - 120),
    "offset": 5e10 + SIGNAL,
}


def frame(values):
    return pl.DataFrame({"qid": ROW // 10, "doc_id": ROW, "label": LABEL, "x": values})


def from_letor(values, folder):
    lines = [f"{LABEL[n]} qid:{n // 10} 1:{float(values[n])!r}\n" for n in ROW]
    (folder / "rows.txt").write_text("".join(lines))
    return read_letor(folder / "rows.txt")


def from_join(values, folder):
    frame(values).select("doc_id", y="x").write_csv(folder / "side.csv")
    return join(from_frame(frame(ROW % 2)), folder / "side.csv")


SOURCES = {
    "frame": lambda values, _: from_frame(frame(values)),
    "rows": lambda values, _: RankingSet.from_rows(values, ["x"], ROW // 10, ROW, LABEL),
    "letor": from_letor,
    "join": from_join,
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("name", ERASED)
def test_every_source_keeps_the_order(name, source, tmp_path):
    data = SOURCES[source](ERASED[name], tmp_path)
    stored = data.in_input_order(data.matrix[:, -1])
    assert (np.diff(stored[np.argsort(SIGNAL)]) > 0).all()


@pytest.mark.parametrize("name", ERASED)
def test_new_rows_are_put_on_the_scale_of_the_model(name, tmp_path):
    table = frame(ERASED[name])
    Linear().fit(table).save(tmp_path / "ranker.npz")
    ranker = Linear.load(tmp_path / "ranker.npz")
    scores = ranker.predict(table)
    assert (np.diff(scores[np.argsort(SIGNAL)]) > 0).all()
    np.testing.assert_allclose(ranker.predict(table[7]), scores[7], atol=1e-5)
    np.testing.assert_allclose(ranker.predict(ERASED[name][7:8, None]), scores[7], atol=1e-5)
    part = from_frame(table.head(100))  # It finds a scale of its own.
    np.testing.assert_allclose(part.in_input_order(ranker.predict(part)), scores[:100], atol=1e-3)


@pytest.mark.parametrize("largest", [1, 50, -50])
def test_a_thin_tail_keeps_its_order_and_leaves_the_other_values_alone(largest):
    tail = np.logspace(-320, -20, 20)
    values = np.concatenate([tail, np.linspace(0.01, 1, N - 20)]) * largest
    data = from_frame(frame(values))
    stored = data.in_input_order(data.matrix[:, -1])
    assert (np.diff(abs(stored)) > 0).all()
    assert abs(stored).min() > 1e-35
    np.testing.assert_array_equal(stored[19:], values[19:].astype(np.float32))
    given = data.in_input_order(data.given_values("x"))
    np.testing.assert_allclose(given[1:], values[1:], rtol=1e-4)


def test_a_feature_may_give_such_values():
    class Certainty(Feature):
        def transform(self, collection):
            return {"p": 1 - 1e-12 * np.arange(len(collection.candidates))}

    data = FeatureSet({"own": Certainty()}).fit_transform(simulate(people=4, venues=80, history=12))
    assert len(np.unique(data.matrix)) == len(data.labels)


def test_a_model_with_a_rescaled_column_is_not_exported(tmp_path, capsys):
    frame(ERASED["near_one"]).write_csv(table := tmp_path / "rows.csv")
    job = run("data=frame", f"data.path={table}", "ranker=mart", f"out={tmp_path / 'out'}")
    for form in ("--ranklib", "--native"):
        assert main(["export", str(job.path), form, str(tmp_path / "model")]) != 0
        assert "reads x on another scale" in capsys.readouterr().err


def test_a_written_file_has_the_values_as_they_were_given(tmp_path):
    write_letor(from_frame(frame(ERASED["likelihood"])), path := tmp_path / "rows.txt")
    written = [float(line.split()[2][2:]) for line in path.read_text().splitlines()]
    np.testing.assert_allclose(written, ERASED["likelihood"], rtol=1e-4)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**16), st.integers(2, 20_000), st.floats(-20, 20))
def test_ordinary_columns_stay_as_they_are(seed, rows, power):
    random = np.random.default_rng(seed)
    columns = [
        random.normal(size=rows) * 10**power,
        random.random(rows),
        np.where(np.arange(rows) % 10, random.normal(size=rows), random.normal(1, 1e-8, rows)),
        random.normal(41.9, 0.1, rows),
        random.integers(0, 10, (rows, 9)).dot(np.full(9, 0.1)),
    ]
    matrix, ids = np.column_stack(columns), np.arange(rows)
    data = RankingSet.from_rows(matrix, list("abcde"), ids // 10, ids)
    np.testing.assert_array_equal(data.matrix, matrix[data.positions].astype(np.float32))


def test_the_case_of_tiny_values_gives_the_figure_of_the_scaled_ones(shared):
    data = read_frame(shared / "cases/0.2/tiny-values/t.csv")
    assert cross_validate(LambdaMart(), data).test["ndcg@5"] == pytest.approx(0.653, abs=0.01)


@pytest.mark.parametrize("name", ["prob.run", "lik.run"])
def test_the_case_of_a_run_of_probabilities_is_as_good_as_its_first_stage(shared, tmp_path, name):
    case = shared / "cases/0.2/text-run"
    data = ["data=text", f"data.path={case / 'beir'}", f"data.run={case / name}"]
    assert run(*data, "ranker=linear", f"out={tmp_path}").summary.test["ndcg@5"] >= 0.82
