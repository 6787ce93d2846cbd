"""A paper's folder: two data sets, one with an ablation, and the tables that are cut from it."""

import pytest
from job_folders import Sweep

from neurank.cli.main import main
from neurank.errors import NeurankError
from neurank.report.comparison import compare
from neurank.report.leaderboard import leaderboard


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    town, city = Sweep(folder, size=30), Sweep(folder, "city", size=30, label_seed=1)
    whole = [town.job("linear", 0.6), city.job("mart", 0.6), city.job("ranknet", 0.5)]
    return [*whole, town.job("linear", 100, settings={"columns.drop": ["a"]})]


@pytest.fixture(scope="module")
def report(jobs):
    return compare(jobs)


def names(markdown):
    return [line.split("|")[1].strip() for line in markdown.splitlines() if line[:1] == "|"][2:]


def test_an_ablation_changes_no_other_rows_test_and_is_listed_on_request(jobs, report):
    without = compare(jobs[:-1])
    for options in ({"columns": ["ndcg@5", "p"]}, {"slices": ["season"]}):
        tables = (one.render("md", **options) for one in (report, without))
        assert next(tables) == next(tables)
    asked = report.render("md", data=["town"], rows=["linear", "linear drop=[a]"])
    assert names(asked) == ["linear", r"linear drop=\[a\]"]
    assert "across 7 to " in asked
    assert "linear drop=[a]" in report.slices("season")["row"]


def test_one_data_set_can_be_shown_with_the_correction_for_all(report):
    table = report.render("md", data=["town"])
    assert names(table) == ["linear", "popularity", "random"]
    assert "across 7 distinct rows" in table


def test_a_data_set_without_a_choice_has_no_blend_beside_one_that_has(report):
    lines = report.render("md", columns=["mrr"]).splitlines()
    (blend,) = (line for line in lines if line.startswith("| blend"))
    assert [bool(cell.strip()) for cell in blend.split("|")[2:4]] == [True, False]


def test_slices_skip_a_data_set_that_has_none_of_the_rows(report):
    assert "city" not in report.render(slices=["season"], rows=["linear"])


def test_the_ablation_table_takes_a_caption_a_label_names_and_digits(jobs, capsys):
    options = ["--format=latex", "--table=ablation", "--digits=2", "--label=tab:parts"]
    options += ["--caption=Parts.", "--rename", "without a", r"$\tau=0$"]
    command = ["report", str(jobs[0].path.parent), *options]
    assert main([*command, "--raw-latex"]) == 0
    printed = capsys.readouterr()
    assert printed.out.count(r"\begin{table}") == 1
    assert "\\caption{Parts.}\n\\label{tab:parts}" in printed.out
    assert r"$\tau=0$ & 1.00 & " in printed.out
    assert "--raw-latex" not in printed.err
    assert main(command) == 0
    assert "add --raw-latex" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": ["twon"]}, "town"),
        ({"table": "curve"}, "split.train_share"),
        ({"table": "ablation", "data": ["city"]}, "ablate=features"),
        ({"table": "ablation", "names": {"without b": "B"}}, "without a"),
        ({"table": "ablation", "columns": ["mrr"]}, "its own rows and columns"),
        ({"table": "ablation", "slices": ["season"]}, "apart from slices"),
    ],
)
def test_a_table_that_cannot_be_made_is_refused(report, options, message):
    with pytest.raises(NeurankError, match=message):
        report.render(**options)


def test_a_single_job_ends_with_two_lines_of_notes(jobs):
    notes = leaderboard(jobs[:1]).rpartition("-----\n")[2].splitlines()
    legend, deploy = (line for line in notes if not line.startswith(" "))  # A long path wraps.
    assert legend.endswith("worse than popularity (paired t-test, Holm, p<0.05).")
    assert deploy.startswith("To deploy")
