"""`compare` on results in memory, and on data sets whose paths end alike."""

from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from job_folders import Sweep
from scipy import stats

from neurank.data.frame import from_frame
from neurank.errors import NeurankError
from neurank.rankers.column import Column
from neurank.rankers.linear import Linear
from neurank.report.comparison import compare
from neurank.study.cross_validation import cross_validate
from neurank.study.job.running import run


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    a, b, noise = random.normal(size=(3, 240))
    label = np.digitize(a + 0.5 * b + noise, [0, 1])
    ids = {"query": np.arange(240) // 8, "document": np.arange(240)}
    return pl.DataFrame({**ids, "a": a, "b": b, "label": label})


def rows(report):
    return {row.name: row for row in report.boards[0].rows}


def test_named_results_get_scipys_test_where_the_folds_agree(frame):
    results = {
        "fit": cross_validate(Linear(), frame),
        "b": cross_validate(Column(column="b"), frame),
    }
    report = compare(results, baseline="b")
    fit, b = (r.queries.filter(part="test").sort("query")["ndcg@5"] for r in results.values())
    contrast = report.against_baseline[rows(report)["fit"]]
    assert contrast.p == pytest.approx(stats.ttest_rel(fit, b).pvalue)
    assert rows(report)["fit"].test["ndcg@5"] == pytest.approx(fit.mean())
    assert "people" not in report.render()
    assert "Leaderboard" in report.render("html")


def test_a_list_is_named_by_what_differs_and_loses_no_result(frame):
    rankers = [Linear(), Linear(seed=1), Linear(l2=500.0), Column(column="a")]
    results = [cross_validate(ranker, frame) for ranker in rankers]
    repeats = {name: len(row.repeats) for name, row in rows(compare(results)).items()}
    baselines = {"best_column": 2, "random": 1}
    assert repeats == {"Linear": 2, "Linear l2=500.0": 1, "Column column=a": 1} | baselines
    ablated = cross_validate(Linear(), frame.drop("a"))
    figures = [row.test for row in compare([results[0], ablated]).boards[0].configurations]
    assert figures == [pytest.approx(results[0].test), pytest.approx(ablated.test)]


def test_a_result_in_memory_equals_its_stored_job(frame, tmp_path):
    frame.write_parquet(tmp_path / "t.parquet")
    job = run("data=frame", f"data.path={tmp_path}/t.parquet", "ranker=linear", f"out={tmp_path}/r")
    result = cross_validate(Linear(), frame.to_pandas())
    for given, names in [
        ([tmp_path / "r", result], ["linear", "Linear"]),
        ({"stored": job, "mine": result}, ["stored", "mine"]),
    ]:
        report = compare(given, metrics=["map", "p@3"])
        assert len(report.boards) == 1
        assert rows(report)[names[0]].test == pytest.approx(rows(report)[names[1]].test)


def test_what_cannot_be_compared_gets_a_message(frame):
    mixed = [cross_validate(Linear(l2=l2), frame) for l2 in (1.0, 2.0)]
    for given, message in [({"a": mixed}, "own name"), ([Linear()], "a Linear"), ([], "nothing")]:
        with pytest.raises(NeurankError, match=message):
            compare(given)


def test_results_show_as_tables_in_jupyter_with_names_as_text(frame, tmp_path):
    def cells(shown):
        rows = ElementTree.fromstring(shown._repr_html_()).iter("tr")
        return [["".join(cell.itertext()) for cell in row][:2] for row in rows]

    result = cross_validate(Linear(), from_frame(frame))
    figure = f"{result.test['ndcg@5']:.4f}"
    assert cells(result)[:2] == [["", "nDCG@5"], ["test", figure]]
    assert ["<b>&", figure] in cells(compare({"<b>&": result}))
    job = Sweep(tmp_path / "<i>").job()
    assert ["test", f"{job.summary['test']['ndcg@5']:.4f}"] in cells(job)


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (("/2024/train.csv", "new"), ["2023/train.csv", "2024/train.csv"]),
        (("/2023/train.csv", "edited"), ["train.csv"]),
        (("/moved/train.csv", "old"), ["train.csv"]),
    ],
)
def test_data_sets_whose_paths_end_alike_stay_apart(tmp_path, second, expected):
    for path, content in [("/2023/train.csv", "old"), second]:
        sources = {"data": content, "code": "", "own": ""}
        Sweep(tmp_path, "train.csv").job(data_path=f"/home{path}", sources=sources)
    report = compare(tmp_path)
    assert [board.name for board in report.boards] == expected
    assert len(report.superseded) == (second[1] == "edited")
