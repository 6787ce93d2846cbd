import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import pytrec_eval
import yaml

from neurank import compare
from neurank.data.demo import simulate
from neurank.data.letor import write_letor
from neurank.errors import NeurankError, UnsupportedError
from neurank.features.s_cat import CategoryScore
from neurank.results.store import StoredJob, read_jobs
from neurank.study.job.running import run
from neurank.study.model import Model

DEMO = ("data.people=20", "data.venues=200", "features=ltr_c", "ranker=linear")


@pytest.fixture
def letor(ranking, tmp_path):
    write_letor(ranking(), tmp_path / "lists.txt")
    return "data=letor", f"data.path={tmp_path}/lists.txt", "ranker=linear", f"out={tmp_path}/out"


def test_a_job_folder_holds_the_figure_that_trec_eval_gives_its_run(letor):
    job = run(*letor, "convention=trec_eval")
    assert re.fullmatch(r"lists.txt-given-linear-seed0-[0-9a-f]{10}", job.path.name)
    with open(job.path / "qrels.txt") as qrels, open(job.path / "run.txt") as scores:
        evaluator = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels), {"ndcg_cut"})
        expected = [
            q["ndcg_cut_5"] for q in evaluator.evaluate(pytrec_eval.parse_run(scores)).values()
        ]
    assert len(expected) == 30
    assert job.summary["test"]["ndcg@5"] == pytest.approx(np.mean(expected))


def test_stored_scores_give_the_stored_figures_again(tmp_path):
    job = run(*DEMO, f"out={tmp_path}")
    assert job.evaluate(job.summary["settings"]["metrics"], "default").equals(job.queries)
    assert set(job.summary["baselines"]) == {"random", "mean_rating", "popularity"}
    assert job.summary["simulated"]


def test_jobs_share_their_candidates_only_if_their_rows_line_up(letor, tmp_path):
    one, other = run(*letor), run(*letor, "columns.drop=[2]")
    assert one.summary.candidates == other.summary.candidates != ""
    assert one.scores().equals(one.rows()["score"])
    assert run(*letor, "seed=1").summary.candidates != one.summary.candidates
    lines = (tmp_path / "lists.txt").read_text().splitlines(keepends=True)
    (tmp_path / "lists.txt").write_text("".join([lines[1], lines[0], *lines[2:]]))
    reordered = run(*letor).summary
    assert reordered.split == one.summary.split
    assert reordered.candidates != one.summary.candidates


def test_a_finished_job_is_skipped_wherever_its_input_lies(letor, tmp_path):
    first = run(*letor)
    (tmp_path / "moved").mkdir()
    shutil.move(tmp_path / "lists.txt", tmp_path / "moved")
    again = run(*letor, f"data.path={tmp_path}/moved/lists.txt", "threads=2")
    assert again.summary == first.summary


def test_changed_input_gets_a_new_job_and_undoing_it_makes_the_old_one_newest(letor, tmp_path):
    first, file = run(*letor), tmp_path / "lists.txt"
    text = file.read_text()
    file.write_text(("1" if text[0] == "0" else "0") + text[1:])
    second = run(*letor)
    assert second.path != first.path
    file.write_text(text)
    third = run(*letor)
    assert third.path == first.path
    assert third.summary["finished"] > second.summary["finished"]


def test_an_edit_to_a_module_that_a_users_feature_imports_is_never_served_stale(tmp_path):
    (tmp_path / "features").mkdir()
    (tmp_path / "features/mine.yaml").write_text("mine: {_target_: my_feature.Mine}")
    (tmp_path / "my_feature.py").write_text(
        "from my_constants import SIGN\n"
        "from neurank.features.feature import Feature\n"
        "class Mine(Feature):\n"
        "    def transform(self, collection):\n"
        "        return {'mine': [SIGN] * len(collection.candidates)}\n"
    )
    script = (
        "from neurank.study.job.running import run\n"
        f"job = run(*{DEMO}, 'features=mine', 'ranker=column', config_dirs=['.'])\n"
        "print(job.run()['score'][0])"
    )
    for sign in (1, -22):
        (tmp_path / "my_constants.py").write_text(f"SIGN = {sign}")
        printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
        assert float(printed) == sign
    script = "import sys; from neurank.study.model import Model; Model.load(sys.argv[1], ['.'])"
    commands = ([sys.executable, "-c", script, job] for job in tmp_path.glob("results/demo*"))
    notes = [subprocess.run(c, cwd=tmp_path, capture_output=True, check=True) for c in commands]
    assert sorted(b"code has changed" in note.stderr for note in notes) == [False, True]


def test_a_sweep_computes_each_feature_once_and_again_if_the_cache_is_damaged(
    tmp_path, monkeypatch
):
    calls, transform = [], CategoryScore.transform
    monkeypatch.setattr(CategoryScore, "transform", lambda *a: calls.append(1) or transform(*a))
    run(*DEMO, f"out={tmp_path}")
    ablated = run(*DEMO, f"out={tmp_path}", "seed=1", "columns.drop=*yelp")
    assert (len(calls), ablated.summary["columns"]) == (1, ["s_cat_foursquare"])
    next(tmp_path.glob(".cache/features/*.npz")).write_bytes(b"PK")
    run(*DEMO, f"out={tmp_path}", "seed=2")
    assert len(calls) == 2


def test_seeds_are_repeats_and_settings_are_other_configurations(letor):
    plain, repeat, other = (run(*letor, o).summary for o in ("seed=0", "seed=1", "columns.keep=1"))
    assert plain["configuration"] == repeat["configuration"] != other["configuration"]
    assert plain["split"] == other["split"] != repeat["split"]
    assert (repeat["overrides"], other["overrides"]) == ({}, {"columns.keep": ["1"]})


def test_a_setting_that_the_user_gave_is_not_tuned(letor):
    job = run(*letor, "ranker=mart", "tune.trials=3", "ranker.learning_rate=0.1")
    space = yaml.safe_load((job.path / "config.yaml").read_text())["ranker"]["space"]
    tuned = {name for fold in job.summary["folds"] for name in fold["tuned"]}
    assert tuned == set(space)
    assert "num_leaves" in tuned
    assert "learning_rate" not in tuned


def test_one_folds_model_gives_its_part_of_the_run(tmp_path):
    job = run(*DEMO, f"out={tmp_path}")
    model = Model.load(job.path)
    data = model.matrix(simulate(people=20, venues=200))
    scored = data.ids().with_columns(again=model.predict(data, fold=2))
    tested = job.queries.filter(part="test", fold=2).select("query")
    rows = job.run().join(tested, on="query").join(scored, on=["query", "document"])
    assert len(rows) > 0
    np.testing.assert_allclose(rows["score"], rows["again"], rtol=1e-12)


@pytest.mark.parametrize("name", ["metrics.json", "run.txt", "queries.parquet"])
def test_a_damaged_folder_is_named_and_its_job_runs_again(letor, name):
    job, other = run(*letor), run(*letor, "seed=1")
    (job.path / name).write_bytes((job.path / name).read_bytes()[:50])
    jobs, damaged = read_jobs(job.path.parent)
    assert ([found.path for found in jobs], list(damaged)) == ([other.path], [job.path])
    assert run(*letor).summary["test"] == job.summary["test"]


def test_a_full_disk_leaves_no_job_folder_and_loses_no_finished_one(letor, monkeypatch):
    def full(*_, **options):
        raise OSError(28, "No space left on device")

    finished = run(*letor)
    with monkeypatch.context() as patch:
        patch.setattr(pl.DataFrame, "write_parquet", full)
        with pytest.raises(OSError, match="No space"):
            run(*letor, "seed=1")
    assert list(finished.path.parent.glob("[!.]*")) == [finished.path]
    assert StoredJob.open(run(*letor, "seed=1").path).summary["seed"] == 1


def test_a_named_feature_set_does_not_apply_to_a_feature_table(letor):
    with pytest.raises(UnsupportedError, match="brings its own columns"):
        run(*letor, "features=ltr_s")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("ranker=ranknat", "Did you mean ranknet"),
        ("data.peeple=3", "Did you mean data.people"),
        ("features.s_cut.source=yelp", "Did you mean s_cat"),
        ("sead=1", "no setting 'sead'"),
        ("+features.x._target_=neurank.features.s_cat.CategoryScore", "features.NAME.yaml"),
        ("split=3", "group of settings"),
        ("ranker.space=3", "Add tune.trials"),
        ("features.s_cat=yelp", "features.FEATURE.SETTING"),
        ("features=null", "cannot be left out"),
        ("cache=null", "must be a path"),
        ("data.path=a.txt", "data=letor"),
        ("seed=abc", "whole number"),
        ("data.people=many", "must be a whole number"),
        ("metric=ndgc@5", "no metric"),
        ("convention=trec", "no convention"),
        ("data=letor", "data.path is not set"),
        ("columns.keep=[a", "quote a value"),
        ("split.folds=21", "this data has 20"),
    ],
)
def test_a_wrong_setting_gets_a_clear_error_and_no_folder(tmp_path, override, message):
    with pytest.raises(NeurankError, match=message):
        run(*DEMO, f"out={tmp_path}", override)
    assert not list(tmp_path.glob("[!.]*"))


def test_a_removed_feature_names_the_job_and_missing_columns_are_recorded(tmp_path):
    for seed in (0, 1):  # The second takes its features from the cache.
        job = run(*DEMO, "features=full", "~features.venue", f"seed={seed}", f"out={tmp_path}")
        assert job.summary["overrides"]["features.venue"] is None
        assert "reputation.awards" in job.summary["left_out"]


def test_a_job_without_its_model_is_damaged(letor):
    job = run(*letor)
    (job.path / "model/fold3.npz").unlink()
    assert "fold3.npz is missing" in read_jobs(job.path.parent)[1][job.path]


def test_features_numbered_from_0_are_not_taken_for_those_from_1(letor, ranking):
    shifted = replace(ranking(), columns=("0", "1", "2"), sparse=True)
    with pytest.raises(NeurankError, match="numbered from 1, and the data's from 0"):
        Model.load(run(*letor).path).predict(shifted)


def test_reports_use_the_job_with_importance_whenever_it_ran(letor):
    first, later = run(*letor, "importance=true"), run(*letor)
    (board,) = compare(first.path.parent).boards
    assert [job.path for job in board.cohort.jobs] == [first.path] != [later.path]
