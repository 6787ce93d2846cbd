import json
import re

import pytest
from job_folders import Sweep

from neurank.cli.main import main
from neurank.errors import NeurankError
from neurank.report.comparison import compare


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """mart ranks by the labels, and linear by their reverse."""
    sweep = Sweep(tmp_path_factory.mktemp("results"))
    for seed in (0, 1):
        sweep.job("mart", 100, seed)
        sweep.job("linear", -100, seed)
    return sweep.folder


def test_the_table_has_the_chosen_rows_columns_names_and_label(folder, capsys):
    options = ["--format=latex", "--columns=AP,ndcg@3,seeds", "--digits=2", "--label=tab:main"]
    options += ["--row", "linear", "--row", "mart", "--rename", "mart", "R&D_1", "--caption", "5%"]
    assert main(["report", str(folder), *options, "--rename", "popularity", "Pop"]) == 0
    table = capsys.readouterr().out
    header, linear, mart = (line for line in table.splitlines() if " & " in line)
    assert header == r" & MAP & nDCG@3 & Seeds \\"
    up, down = r"\rlap{$^\uparrow$}", r"\rlap{$^\downarrow$}"
    assert mart == rf"R\&D\_1 & \textbf{{1.00}}{up} & \textbf{{1.00}}{up} & 2 \\"
    assert (linear.count(down), "textbf" in linear) == (2, False)
    assert "\\caption{5\\%}\n\\label{tab:main}" in table
    for expected in ("convention default", "worse than Pop at"):
        assert expected in table


def test_a_table_of_ones_own_keeps_the_comparison_that_was_asked_for(folder):
    assert "mart against linear" in compare(folder, by="ranker").render(columns=["mrr"])


def test_every_row_that_prints_the_best_figure_is_bold(folder):
    lines = compare(folder).render("md", columns=["mrr"]).splitlines()
    bold = {line.split()[1].strip("*") for line in lines if "**1.0000**" in line}
    assert bold == {"blend", "selected", "mart"}


def test_hiding_rows_leaves_the_correction_as_it_was(folder):
    report = compare(folder)
    whole, one = (report.render("md", columns=["p"], rows=rows) for rows in ([], ["linear"]))
    assert re.search(r"\| linear .*", whole)[0] in one
    assert whole.splitlines()[-1] == one.splitlines()[-1]


@pytest.mark.parametrize(
    ("format", "options", "message"),
    [
        ("latex", {"label": r"a}\input{b"}, "A label holds only"),
        ("latex", {"rows": ["marz"]}, "mart"),
        ("latex", {"names": {"absent": "x"}}, "absent"),
        ("latex", {"columns": ["bpref"]}, "not among the report's metrics"),
        ("latex", {"columns": ["cpus"]}, "cpu"),
        ("latex", {"digits": 0}, "digits"),
        ("json", {"rows": ["mart"]}, "text, md or latex"),
    ],
)
def test_a_wrong_choice_is_refused(folder, format, options, message):
    with pytest.raises(NeurankError, match=message):
        compare(folder).render(format, **options)


def test_json_has_the_blend_beside_the_selected_row(folder):
    blend = json.loads(compare(folder).render("json"))["blend"]
    assert (blend["test"]["ndcg@5"], blend["deploy"]) == (1, str(folder))
    assert {(each["name"], each["weight"]) for each in blend["weights"]} == {("mart", 1)}


def test_a_row_named_like_a_baseline_keeps_its_own_figures(tmp_path):
    job = Sweep(tmp_path).job("mart", 100)
    table = compare({"random": job}, baseline="popularity").render("md", columns=["ndcg@5"])
    own, baseline = (line for line in table.splitlines() if line.startswith("| random"))
    assert "1.0000" in own
    assert f"{job.summary.baselines['random']['ndcg@5']:.4f}" in baseline


def first_words(report):
    return {line.split()[0] for line in report.render().splitlines() if line}


def test_blend_and_selected_are_shown_only_where_there_is_a_choice(folder, tmp_path):
    job = Sweep(tmp_path).job("mart", 1, rival_baselines=["popularity"], baseline_skill=1)
    report = compare(tmp_path)
    assert first_words(compare(folder)) >= {"blend", "selected"}
    assert first_words(report).isdisjoint({"blend", "selected"})
    assert "across 2 distinct rows" in report.render("md")  # mart and random.
    assert f"model={job.path}" in report.render()
    assert "| blend |" in report.render("md", rows=["blend"])
    assert json.loads(report.render("json"))["blend"]["against_baseline"]["p_holm"] <= 1


def test_a_missing_verdict_is_explained_only_to_whoever_asked(tmp_path):
    sweep = Sweep(tmp_path, size=20)
    sweep.job("mart", seed=0)
    sweep.job("ranknet", seed=1)
    assert "No verdict" not in compare(tmp_path).render()
    assert "No verdict" in compare(tmp_path, by="family").render()


def test_raw_latex_reaches_only_the_users_own_names_and_caption(tmp_path):
    Sweep(tmp_path, data=r"$\evil$", size=20).job("mart")
    own = {"names": {"popularity": r"Pop ($\tau$)"}, "caption": r"As in \cite{x}."}
    table = compare(tmp_path).render("latex", raw_latex=True, **own)
    for expected in (r"\caption{As in \cite{x}.}", r"Pop ($\tau$) &", r"than Pop ($\tau$) at"):
        assert expected in table
    assert r"\evil" not in table
    assert r"\cite" not in compare(tmp_path).render("latex", **own)
    with pytest.raises(NeurankError, match="Raw LaTeX"):
        compare(tmp_path).render("md", raw_latex=True, **own)
