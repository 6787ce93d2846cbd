"""`ranker.teacher=COLUMN` in a job."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from neurank import Model, NeurankError, compare, run
from neurank.cli.main import main
from neurank.data.demo.search import write_search
from neurank.data.formats.trec_files import read_run


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """The labels follow a, and the teacher t follows a + 2b."""
    folder = tmp_path_factory.mktemp("teacher")
    a, b, noise = np.random.default_rng(0).normal(size=(3, 150))
    ids = {"query": [f"q{row // 5}" for row in range(150)], "doc": [f"d{n}" for n in range(150)]}
    rows = pl.DataFrame(ids | {"label": (a + noise > 0) * 1, "a": a, "t": a + 2 * b, "b": b})
    rows.write_csv(folder / "rows.csv")
    rows.drop("t", "label").write_csv(folder / "new.csv")
    return folder, ["data=frame", f"data.path={folder}/rows.csv", "ranker=linear", "split.folds=3"]


@pytest.mark.parametrize("columns", ["columns.keep=[a,b]", "columns.drop=[t]", "importance=true"])
def test_a_student_follows_the_teacher_and_scores_data_without_its_column(table, columns, tmp_path):
    folder, common = table
    job = run(*common, "ranker.teacher=t", "ranker.l2=0", columns, f"out={tmp_path}/out")
    assert job.summary.columns == ["a", "b"]
    assert set(job.rows()["label"]) == {0, 1}
    for ranker in Model.load(job.path).rankers:
        assert_allclose(ranker.weights_[1] / ranker.weights_[0], 2, rtol=0.01)
    score = f"score model={job.path} data=frame data.path={folder}/new.csv out={tmp_path}/run.txt"
    assert main(score.split()) == 0
    assert len(read_run(tmp_path / "run.txt")) == 150


def test_another_jobs_out_of_fold_scores_are_refused_as_a_teacher(table, tmp_path):
    common = [*table[1], f"out={tmp_path}/out"]
    run(*common, "ranker=column", "ranker.column=t")  # It repeats t, and has learned nothing.
    scores = run(*common).run().select("query", "document", stacked=pl.col("score").round(4))
    scores.write_csv(tmp_path / "scores.csv")
    common.append(f"data.join={tmp_path}/scores.csv")
    with pytest.raises(NeurankError, match="out-of-fold scores of"):
        run(*common, "ranker.teacher=stacked")
    assert "t" not in run(*common, "ranker.teacher=t").summary.columns


def test_a_students_best_column_is_named_by_its_teacher(table, tmp_path):
    for teacher in ("null", "a"):
        run(*table[1], f"ranker.teacher={teacher}", f"out={tmp_path}")
    assert "best_column teacher=a" in [row.name for row in compare(tmp_path).boards[0].rows]


def test_a_scored_run_teaches_only_if_its_model_never_saw_the_test_queries(tmp_path):
    write_search(tmp_path / "beir", documents=60, queries=30)
    data = ["data=text", f"data.path={tmp_path}/beir", "data.depth=5"]
    teacher = run(*data, "ranker=linear", f"out={tmp_path}/teacher")
    assert main(["score", f"model={teacher.path}", *data, f"out={tmp_path}/run.txt"]) == 0
    student = [*data, f"data.run={tmp_path}/run.txt", "ranker=linear", "ranker.teacher=first_stage"]
    assert "first_stage" not in run(*student, f"out={tmp_path}/out").summary.columns
    with pytest.raises(NeurankError, match=r"trained on \d+ of this job's test queries"):
        run(*student, "split.folds=3", f"out={tmp_path}/out")


def test_a_computed_feature_teaches_beside_a_job_that_has_its_scores(tmp_path):
    # As a pretrained cross-encoder does, beside ranker=cross_encoder with epochs=0.
    (tmp_path / "ranker").mkdir()
    (tmp_path / "ranker/untrained.yaml").write_text("_target_: neurank.rankers.column.Column")
    common = ["data.people=9", "data.venues=60", "features=ltr_c", f"out={tmp_path}/out"]
    common += ["split.folds=3", "without_personal=false"]
    run(*common, "ranker=untrained", "ranker.column=s_cat_yelp", config_dirs=[tmp_path])
    student = run(*common, "ranker=linear", "ranker.teacher=s_cat_yelp")
    assert student.summary.columns == ["s_cat_foursquare"]
