import csv
import json

import pytest

from neurank.cli.main import main


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """One query whose labels are 1, 0 and 2 in rank order."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "qrels").write_text("q 0 a 1\nq 0 b 0\nq 0 c 2\n")
    (tmp_path / "run").write_text("q Q0 a 1 3 x\nq Q0 b 2 2 x\nq Q0 c 3 1 x\n")
    (tmp_path / "other").write_text("7 Q0 a 1 3 x\n")


def means(capsys, *arguments):
    assert main(["eval", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", {"ndcg@5": 0.6885, "p@5": 2 / 5, "mrr": 1}),
        ("--metrics nDCG@5 --convention trec_eval", {"ndcg@5": 0.7602}),
        ("--metrics mrr,map --relevant-from 2", {"mrr": 1 / 3, "map": 1 / 3}),
        ("--metrics err@1", {"err@1": 1 / 4}),
        ("--metrics err@1 --max-label 4", {"err@1": 1 / 16}),
    ],
)
def test_worked_examples(capsys, options, expected):
    found = means(capsys, "qrels", "run", *options.split())
    assert found == {"run": pytest.approx(expected, abs=5e-5)}


def test_runs_of_one_name_go_by_their_paths(capsys, tmp_path):
    (tmp_path / "job").mkdir()
    (tmp_path / "job/run").write_text("q Q0 b 1 3 x\nq Q0 c 2 2 x\n")
    found = means(capsys, "qrels", "job/run", "run", "--metrics", "mrr", "--baseline", "run")
    assert found["run"] == {"mrr": 1}
    assert found["job/run"]["mrr"] == 1 / 2


def test_the_table_names_its_convention(capsys):
    assert main(["eval", "qrels", "run"]) == 0
    output = capsys.readouterr().out
    assert "convention default" in output
    assert "run  0.6885  0.4000  1.0000" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("qrels other", "shares no query"),
        ("qrels run run", "run is given twice"),
        ("run qrels", "run, line 1"),
        ("qrels absent", "absent"),
        ("qrels run --metrics ndcg@x", "no metric"),
        ("qrels run --convention mine", "no convention"),
        ("qrels run --max-label 1", "at least the largest label, 2"),
        ("qrels run --relevant-from nan", "above 0"),
    ],
)
def test_bad_input_gets_one_message_and_no_figure(capsys, arguments, message):
    assert main(["eval", *arguments.split()]) == 1
    printed = capsys.readouterr()
    assert message in printed.err
    assert not printed.out


def test_trec_2014s_judgements_are_recognised(capsys, tmp_path):
    (tmp_path / "desc-doc.qrels").write_text("mine 1 2 a 1 4 0 0\nmine 1 2 b 3 3 0 0\n")
    (tmp_path / "geo-nist.qrels").write_text("2 a 2\n2 b 1\n")
    (tmp_path / "mine.csv").write_text("g,mine,1,2,1,A,Text,a,\ng,mine,1,2,2,B,Text,b,\n")
    expected = {"p@5": 1 / 5, "mrr": 1 / 2, "tbg": 0.5 * 2 ** (-7.45 / 224)}
    assert means(capsys, "desc-doc.qrels", "mine.csv") == {"mine.csv": pytest.approx(expected)}
    assert main(["eval", "desc-doc.qrels", "mine.csv", "--convention", "trec_eval"]) == 1


def test_the_official_runs_of_trec_2015_get_their_published_figures(capsys, shared):
    folder = shared / "data" / "trec2015"
    table = (folder / "runs" / "expected.tsv").read_text().splitlines()
    expected = {f"{run}.txt": figures for run, *figures in csv.reader(table[1:], delimiter="\t")}
    runs = [folder / "runs" / name for name in expected]
    options = ["--convention", "trec_eval", "--metrics", "p@5,ndcg@5,mrr"]
    found = means(capsys, folder / "qrels.txt", *runs, *options)
    assert {run: [f"{v:.4f}" for v in own.values()] for run, own in found.items()} == expected


@pytest.mark.parametrize(
    ("qrels", "ranked", "message"),
    [
        ("q 0 a 1\n", ["q A1", "q B2"], "ranks no judged document"),
        ("q 0 07 1\nq 0 12 0\n", ["q 7", "q 12"], "document '07' is spelled '7'"),
        ("09 0 a 1\n10 0 a 1\n", ["9 a", "10 a"], "query '9' is spelled '09'"),
        ("q 0 a 1\nq 0 b 3\n", ["q a", "q b"], "--relevant-from"),
        ("q 0 a 0\nq 0 b 0.5\n", ["q a", "q b"], "--relevant-from"),
    ],
)
def test_a_figure_that_would_mean_nothing_is_refused(tmp_path, capsys, qrels, ranked, message):
    (tmp_path / "qrels").write_text(qrels)
    (tmp_path / "run").write_text("".join(f"{p.replace(' ', ' Q0 ')} 1 1 x\n" for p in ranked))
    assert main(["eval", "qrels", "run"]) == 1
    assert message in capsys.readouterr().err


def test_qrels_may_list_only_relevant_documents_and_spell_ids_as_floats(tmp_path, capsys):
    (tmp_path / "qrels").write_text("1.0 0 2.0 1\n1.0 0 3.0 2\n")
    (tmp_path / "run").write_text("1 Q0 1 1 2 x\n1 Q0 2 2 1 x\n")
    assert means(capsys, "qrels", "run", "--metrics", "mrr") == {"run": {"mrr": 0.5}}


def test_figures_on_training_queries_are_named_as_such(tmp_path, capsys):
    (tmp_path / "run").write_text("q Q0 a 1 3 neurank-trained\n")
    assert main(["eval", "qrels", "run"]) == 0
    assert "not test figures" in capsys.readouterr().err


def test_skip_empty_averages_over_the_queries_with_something_relevant(capsys, tmp_path):
    (tmp_path / "qrels").write_text("q 0 a 1\nq 0 b 0\nnone 0 a 0\n")
    assert means(capsys, "qrels", "run", "--metrics", "R@1") == {"run": {"recall@1": 0.5}}
    assert means(capsys, "qrels", "run", "--metrics=R@1", "--skip-empty")["run"]["recall@1"] == 1


def test_ir_measures_name_for_ndcg_says_which_gain_applies(capsys, caplog):
    assert main(["eval", "qrels", "run", "--metrics", "nDCG@5"]) == 0
    assert "gain is 2^label - 1" in capsys.readouterr().err + caplog.text
