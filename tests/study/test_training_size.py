import json

import numpy as np
import polars as pl
import pytest
from job_folders import Sweep

from neurank import run
from neurank.cli.main import main
from neurank.data.ranking_set import RankingSet, Role
from neurank.errors import NeurankError
from neurank.report import plots
from neurank.report.comparison import compare
from neurank.study.cross_validation.folds import LessTraining, assign_roles

SHARE = "split.train_share"


@pytest.mark.parametrize("seed", range(3))
def test_smaller_shares_are_nested_whole_groups_and_leave_the_other_queries(seed):
    people = np.arange(50).repeat(np.random.default_rng(seed).integers(1, 4, 50)).astype(str)
    queries = [f"q{number}" for number in range(len(people))]
    data = RankingSet.from_rows([], [], queries, queries, people=people)
    whole = larger = assign_roles(data, 5, seed)
    for share, groups in ((1, 30), (0.5, 15), (0.1, 3), (0.01, 1)):
        roles = LessTraining(share, 5, seed).roles(data)
        assert (larger[roles == Role.TRAIN] == Role.TRAIN).all()
        assert (roles == whole)[whole != Role.TRAIN].all()
        for fold in roles.T:
            trained = data.people.filter(fold == Role.TRAIN)
            assert trained.n_unique() == groups
            assert data.people.is_in(trained.implode()).sum() == len(trained)
        larger = roles


def test_the_labels_that_are_left_out_reach_neither_learned_features_nor_the_ranker(tmp_path):
    random = np.random.default_rng(0)
    rows = pl.DataFrame(
        {
            "query": np.arange(40).repeat(6),
            "x": random.normal(size=240),
            "label": random.integers(3, size=240),
        }
    ).with_columns(
        document=pl.Series(list("abcdef") * 40),
        split=pl.Series(np.repeat(["train", "valid", "test"], [120, 60, 60])),
    )
    data = RankingSet.from_rows([], [], rows["query"], rows["document"])
    own = np.select([data.queries.cast(int) < 20, data.queries.cast(int) < 30], [1, 2], 3)
    roles = LessTraining(0.25, Given(own)).roles(data)[:, 0]
    unused = pl.col("query").is_in(data.queries.filter(roles == Role.UNUSED).cast(int).implode())
    changed = rows.with_columns(label=pl.when(unused).then(2 - pl.col("label")).otherwise("label"))

    def scores(table, name, share):
        table.write_csv(tmp_path / name)
        given = "data=frame", f"data.path={tmp_path / name}", "features=learned", "ranker=linear"
        job = run(*given, f"{SHARE}={share}", f"out={tmp_path / 'out'}")
        assert job.summary.folds[0]["training_queries"] == 20 * share
        return job.scores().to_list()

    assert scores(rows, "a.csv", 0.25) == scores(changed, "b.csv", 0.25)
    assert scores(rows, "a.csv", 1) != scores(changed, "b.csv", 1)


class Given:
    def __init__(self, roles):
        self._roles = roles[:, None]

    def roles(self, data):
        return self._roles


@pytest.mark.parametrize("share", [0, 1.5, 100])
def test_a_share_outside_its_range_is_refused(tmp_path, share):
    with pytest.raises(NeurankError, match="above 0, and at most 1"):
        run(f"{SHARE}={share}", f"out={tmp_path}")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """With less data, the rankers are perfect. With all of it, they reverse the labels."""
    sweep = Sweep(tmp_path_factory.mktemp("results"), size=20)
    for ranker in ("linear", "mart"):
        for settings, skill, queries in (({SHARE: 0.25}, 100, 3), ({}, -100, 12)):
            folds = [{"fold": 1, "training_queries": queries}]
            sweep.job(ranker, skill, settings=settings, folds=folds)
    return compare(sweep.folder, by=SHARE)


def test_jobs_with_less_data_are_neither_blended_nor_selected(report):
    document = json.loads(report.render("json"))
    chosen = (*document["blend"]["weights"], *document["selected"]["choices"])
    assert {each["name"] for each in chosen} <= {"linear", "mart"}


def test_the_report_has_the_curve_as_a_table_a_figure_and_tests(report):
    table = report.render("md").partition("by share of the training data")[2]
    assert "| 25% (3) | 100% (12) |" in table
    assert "| linear | 1.0000 ▲ | 0." in table
    assert "0.25 against 1 " in table
    line = plots.by_training_size(report.boards[0]).axes[0].lines[0]
    assert line.get_xdata().tolist() == [3, 12]
    assert line.get_ydata()[0] == 1


def test_the_figures_are_written_as_pdfs_with_fonts_that_publishers_take(report, tmp_path):
    results = report.boards[0].cohort.jobs[0].path.parent
    assert main(["report", str(results), "--figures", str(tmp_path / "figures")]) == 0
    (curve,) = (tmp_path / "figures").glob("*-learning-curves.pdf")
    assert curve.read_bytes().startswith(b"%PDF")
    assert b"/Type3" not in curve.read_bytes()
