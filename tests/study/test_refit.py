"""`neurank refit`: training on all the data with what the folds chose."""

import json
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl
import pytest
from click_logs import SETTINGS, sessions
from numpy.testing import assert_allclose, assert_array_equal

from neurank import (
    AdaRank,
    CatBoost,
    LambdaMart,
    Linear,
    Model,
    NeuralRanker,
    NeurankError,
    RankBoost,
    Ranker,
    XGBoost,
    compare,
    from_frame,
    read_text,
    refit,
    run,
)
from neurank.cli.main import main
from neurank.data.demo.search import write_search
from neurank.io.checksums import read_checked, write_checked
from neurank.study.cross_validation.refit import FoldChoices, fit_on_all
from neurank.testing.samples import planted

TRAIN, VALID = planted(30, 0), planted(15, 1)


def table(seed, queries=60):
    a, b, c, noise = np.random.default_rng(seed).normal(size=(4, 6 * queries))
    ids = {"query": np.arange(6 * queries) // 6 + 1000 * seed, "doc": np.arange(6 * queries)}
    return pl.DataFrame(
        ids | {"a": a, "b": b, "c": c, "label": 1 * (a + b * b / 2 + 2 * noise > 1)}
    )


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("refit")
    table(0).write_parquet(folder / "rows.parquet")
    common = ["data=frame", f"data.path={folder}/rows.parquet", "split.folds=3"]
    common.append(f"out={folder}/results")
    trees = run(*common, "ranker=lambdamart", "ranker.num_iterations=30")
    return folder, trees, run(*common, "ranker=linear")


@pytest.fixture(scope="module")
def blend(study):
    return refit(study[0] / "results", out=study[0] / "blend")


def test_a_job_is_trained_on_all_rows_for_the_median_of_its_folds_best_rounds(study, capsys):
    folder, job, _ = study
    assert main(["refit", str(job.path), f"out={folder}/trees"]) == 0
    curves = job.curves.filter(curve="validation").partition_by("fold")
    rounds = median(curve["value"].arg_max() + 1 for curve in curves)
    assert rounds < 30
    expected = LambdaMart(num_iterations=rounds).fit(table(0)).predict(table(1))
    assert_array_equal(Model.load(folder / "trees").predict(table(1)), expected)
    shown = capsys.readouterr().out
    assert "no test figure of its own" in shown
    assert f"{job.summary.test['ndcg@5']:.4f}" in shown
    assert "test" not in json.loads((folder / "trees/refit.json").read_text())


def test_a_blend_has_its_members_mean_weights_and_the_reports_figure(study, blend):
    folder, trees, _ = study
    board = compare(folder / "results").boards[0]
    assert blend.cross_validated == pytest.approx(board.blend.test["ndcg@5"])
    new, rounds = table(1), Model.load(trees.path).rankers
    rounds = median(ranker.refit_settings()["num_iterations"] for ranker in rounds)
    scores = {
        "lambdamart": LambdaMart(num_iterations=rounds).fit(table(0)).predict(new),
        "linear": Linear().fit(table(0)).predict(new),
    }
    expected, names = np.zeros((60, 6)), set()
    for _, fold, digest, weight in board.blend.blend.weights:
        names.add(name := board.names[digest].split()[0])
        own = (
            new[trees.summary.folds[fold - 1]["best_column"]]
            if name == "best_column"
            else scores[name]
        )
        own = np.reshape(own, (60, 6))
        spread = np.maximum(own.std(1, keepdims=True), 1e-9)
        expected += weight / 3 * (own - own.mean(1, keepdims=True)) / spread
    assert names == {"lambdamart", "linear", "best_column"}
    assert_allclose(Model.load(folder / "blend").predict(new), expected.ravel(), atol=1e-5)


def test_score_needs_only_the_refit_and_tags_every_query_that_it_was_trained_on(
    study, blend, tmp_path
):
    shutil.copytree(study[0] / "blend", tmp_path / "moved")
    pl.concat([table(0), table(1, 5)]).write_parquet(tmp_path / "rows.parquet")
    data = f"data=frame data.path={tmp_path}/rows.parquet"
    assert main(f"score model={tmp_path}/moved {data} out={tmp_path}/run.txt".split()) == 0
    tags = [line.split()[-1] for line in (tmp_path / "run.txt").read_text().splitlines()]
    assert (tags.count("neurank-trained"), tags.count("neurank")) == (360, 30)


def test_newer_data_replaces_an_earlier_refit_and_keeps_the_jobs_columns(study, tmp_path):
    out, newer = tmp_path / "final", pl.concat([table(0), table(2)])
    shutil.copytree(study[0] / "results", tmp_path / "results")
    assert refit(tmp_path / "results", out=out).same_data
    (out / "notes.txt").write_text("mine")
    newer.with_columns(later=pl.col("a") * pl.col("b")).write_parquet(tmp_path / "new.parquet")
    record = refit(study[2].path, f"data.path={tmp_path}/new.parquet", out=out)
    assert "on the data as it was then" in repr(record)
    assert sorted(path.name for path in out.iterdir()) == ["model1", "notes.txt", "refit.json"]
    assert_allclose(Model.load(out).predict(table(1)), Linear().fit(newer).predict(table(1)))


def test_what_a_refit_cannot_do_is_refused(study, blend, tmp_path):
    folder, job, _ = study
    old = next((Path(__file__).parents[1] / "fixtures/format2").rglob("metrics.json")).parent
    for arguments, out, problem in [
        ([job.path, "ranker.num_leaves=3"], tmp_path / "a", "takes ranker.num_leaves from the job"),
        ([job.path], folder / "results", "has other files"),
        ([job.path], folder / "rows.parquet", "is a file"),
        ([folder / "blend"], tmp_path / "a", "no job to refit"),
        ([old], tmp_path / "a", "earlier release"),
    ]:
        with pytest.raises(NeurankError, match=problem):
            refit(*arguments, out=out)
    assert not list(tmp_path.iterdir())
    later = read_checked(folder / "blend/refit.json") | {"format": 99}
    write_checked(tmp_path / "refit.json", later)
    with pytest.raises(NeurankError, match="Upgrade neurank"):
        Model.load(tmp_path)


def test_a_report_leaves_a_refit_out_and_its_commands_to_deploy_run(
    study, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(study[0] / "results", "my results")
    main(["report", "my results"])
    before = capsys.readouterr().out
    command = re.search("To deploy, .*: neurank (.*)", before)[1]
    assert main(shlex.split(command)) == 0
    assert main(["report", "final"]) == 1
    shutil.move("final", "my results")
    capsys.readouterr()
    main(["report", "my results"])
    assert capsys.readouterr().out == before


def test_an_export_can_go_into_a_refit_and_replaces_none_of_its_files_or_inputs(study, blend):
    folder = study[0] / "blend"
    for name in ("../rows.parquet", "refit.json", "model1/fold1.npz"):
        before = (folder / name).read_bytes()
        assert main(["export", str(folder), "--onnx", str(folder / name)]) == 1
        assert (folder / name).read_bytes() == before
    for _ in range(2):
        assert main(["export", str(folder), "--onnx", str(folder / "model.onnx")]) == 0


def test_a_job_that_was_tested_elsewhere_says_so_and_trains_on_its_own_data(study, tmp_path):
    table(1).write_parquet(tmp_path / "other.parquet")
    job = run(
        *("data=frame", f"data.path={study[0]}/rows.parquet", "ranker=linear", "split.folds=3"),
        *("test_data=frame", f"test_data.path={tmp_path}/other.parquet", f"out={tmp_path}/results"),
    )
    moved = shutil.move(tmp_path / "results", tmp_path / "a=[1,2]")
    shown = repr(refit(Path(moved, job.path.name), out=tmp_path / "final"))
    assert "60 queries of rows.parquet." in shown
    assert f"{job.summary.test['ndcg@5']:.4f} on other.parquet" in shown
    expected = Linear().fit(table(0)).predict(table(2))
    assert_allclose(Model.load(tmp_path / "final").predict(table(2)), expected)


def test_a_click_log_and_a_teacher_keep_their_roles(tmp_path):
    log = sessions(topics=12, repeats=5).with_columns(t=pl.col("quality") + pl.col("popular"))
    log.write_parquet(tmp_path / "log.parquet")
    common = ["data=frame", f"data.path={tmp_path}/log.parquet", "ranker=linear", "split.folds=3"]
    common += [f"data.{key}={value}" for key, value in SETTINGS.items()]
    found = []
    for overrides, ranker in [([], Linear()), (["ranker.teacher=t"], Linear(teacher="t"))]:
        refit(run(*common, *overrides, f"out={tmp_path}/results").path, out=tmp_path / "final")
        found.append(Model.load(tmp_path / "final").predict(log))
        assert_allclose(found[-1], ranker.fit(log, **SETTINGS).predict(log))
    assert not np.allclose(found[0], Linear(correction="none").fit(log, **SETTINGS).predict(log))


def test_learned_features_know_the_judgements_of_every_query(tmp_path):
    write_search(tmp_path / "beir", documents=30, queries=24)
    (tmp_path / "beir/qrels/test.tsv").unlink()
    unused = "trigrams", "coverage", "feedback", "similar_words", "spread_cosine"
    job = run(
        *("data=text", f"data.path={tmp_path}/beir", "data.depth=3", "split.folds=3"),
        *("features=learned", "ranker=linear", "encoder.dimensions=4", f"out={tmp_path}/results"),
        *(f"features.{name}=null" for name in unused),
    )
    refit(job.path, out=tmp_path / "final")
    model = Model.load(tmp_path / "final")
    data = model.matrix(read_text(tmp_path / "beir", depth=3))
    learned = model.learned[0].added_to(data)
    assert list(learned.columns) == job.summary.columns
    relevant = data.judgements().filter(pl.col("label") > 0)["document"].to_list()
    counts = learned.select(["record_relevant"]).matrix.ravel()
    assert_allclose(counts * len(data), list(map(relevant.count, data.documents)), rtol=1e-6)
    assert len(model.trained_queries(data)) == len(data)


@pytest.mark.parametrize(
    "ranker",
    [
        LambdaMart(n_estimators=40),
        XGBoost(n_estimators=20),
        CatBoost(iterations=20, loss_function="QueryRMSE", random_strength=0, bootstrap_type="No"),
        RankBoost(rounds=40),
        AdaRank(),
        NeuralRanker(epochs=6, ensemble=2, bins=[0, 4], scheduler="cosine", stop_on="valid"),
    ],
    ids=lambda ranker: type(ranker).__name__,
)
def test_a_rankers_refit_settings_repeat_its_fit_without_the_validation_queries(ranker):
    stopped = ranker.clone().fit(TRAIN, VALID)
    again = ranker.clone(**stopped.refit_settings()).fit(TRAIN)
    assert_allclose(again.predict(VALID), stopped.predict(VALID), rtol=1e-6)


@dataclass(kw_only=True, eq=False)
class Counting(Ranker):
    """Remembers how many queries it got, and does not say what validation chose."""

    rounds: int = 0
    rate: float = 0

    def fit(self, train, valid=None):
        self.sizes_ = [len(train), len(valid or ())]
        return self

    def predict(self, data):
        return np.zeros(len(data.labels))


class Telling(Counting):
    def refit_settings(self):
        return {"rounds": self.rounds}


def test_an_own_ranker_gets_all_queries_if_it_says_what_validation_chose():
    data = from_frame(table(0))
    for kind, sizes in [(Telling, [60, 0]), (Counting, [48, 12])]:
        choices = FoldChoices.of([kind().fit(data)], [{}])
        assert fit_on_all(kind(), data, data.columns, None, choices)[0].sizes_ == sizes


def test_rounds_come_from_the_folds_whose_search_had_the_commonest_or_else_the_last_result():
    folds = [Telling(rounds=rounds).fit(TRAIN) for rounds in (10, 500, 30, 20, 600)]
    common = [{"rate": rate} for rate in (0.1, 0.01, 0.1, 0.1, 0.02)]
    assert FoldChoices.of(folds, common).settings == {"rate": 0.1, "rounds": 20}
    distinct = [{"rate": rate} for rate in (1, 2, 3, 4, 5)]
    assert FoldChoices.of(folds, distinct).settings == {"rate": 5, "rounds": 600}
