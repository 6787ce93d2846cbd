import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from neurank.cli.main import COMMANDS, main
from neurank.data.formats.trec_files import read_run
from neurank.study.config.composer import Composer, compose, to_yaml

NEURANK = str(Path(sys.executable).with_name("neurank"))
DEMO = ["data.people=20", "data.venues=200", "features=ltr_c"]
SWEEP = ["run", "-m", *DEMO, "ranker=linear", "seed=0,1,2"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def runs(out):
    return {path.parent.name: path.read_text() for path in Path(out).glob("[!.]*/run.txt")}


def loaded_by(*arguments):
    script = (
        "import sys; from neurank.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    )
    return subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split()


def test_a_missing_extra_gives_only_its_install_line():
    script = (
        "import sys; sys.modules['xgboost'] = None; from neurank.cli.main import main;"
        "main(sys.argv[1:])"
    )
    command = [sys.executable, "-c", script, "run", *DEMO, "ranker=xgboost"]
    (line,) = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    assert line.endswith("pip install '.[trees]'")


def test_help_lists_every_command_and_loads_no_library():
    words = loaded_by("--help")
    assert set(COMMANDS) <= set(words)
    assert not {"numpy", "polars", "hydra", "rich"} & set(words)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"neurank {command}" in capsys.readouterr().out


def test_tree_jobs_and_reports_never_load_torch():
    assert "torch" not in loaded_by("run", *DEMO, "ranker=mart")
    assert "torch" not in loaded_by("report", "results")
    assert len(runs("results")) == 1


def test_a_sweep_carries_on_past_a_failure_and_says_so(capsys):
    assert main(["run", *DEMO, "-m", "ranker=linear", "split.folds=2,3"]) == 1
    printed = capsys.readouterr()
    assert "1 of 2 jobs failed:\n  split.folds=2" in printed.err
    assert "linear" in printed.out
    assert len(runs("results")) == 1


def test_what_the_data_cannot_support_is_refused_alone_and_no_failure_in_a_sweep(capsys):
    assert main(["run", *DEMO, "ranker=linear", "columns.keep=s_rev"]) == 1
    assert main(["run", "-m", *DEMO, "ranker=linear", "columns.keep=s_rev,s_cat*"]) == 0
    assert "Not applicable:\n  columns.keep=s_rev" in capsys.readouterr().out
    assert len(runs("results")) == 1


def test_several_values_without_m_are_refused(capsys):
    assert main(["run", "seed=0,1"]) == 1
    assert "Add -m" in capsys.readouterr().err


def test_a_jobs_config_reruns_it():
    main(["run", *DEMO, "ranker=mart", "seed=3", "tune.trials=2", "ranker.num_leaves=4"])
    (job,) = Path("results").glob("[!.]*")
    assert main(["run", "--config-path", str(job), "out=again"]) == 0
    assert runs("again") == runs("results")


def test_a_rerun_with_another_out_writes_nowhere_else(tmp_path, monkeypatch):
    main(["run", *DEMO, "ranker=linear", "without_personal=false"])
    (job,) = Path("results").resolve().glob("[!.]*")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert main(["run", "--config-path", str(job), "out=again"]) == 0
    assert list(Path().iterdir()) == [Path("again")]
    assert {".cache", ".csv"} <= {path.name for path in Path("again").iterdir()}


@pytest.mark.parametrize(
    "overrides",
    [
        ["logger=mlflow", "encoder=sentence_transformer", "features=cross_encoder"],
        ["callbacks=model_checkpoint", "callbacks.model_checkpoint.dirpath='${out}/best'"],
        ["trainer=gpu", "trainer.default_root_dir='${out}'"],
        ["cache=shared", "logger.folder=gpu_logs"],
        ["data=letor", "data.path=gpu/lists.txt", "data.join=gpu/more.csv"],
    ],
)
def test_a_reruns_outputs_follow_out_and_its_inputs_stay(overrides):
    Path("config.yaml").write_text(to_yaml(compose([*overrides, "out=gpu"])))
    assert Composer(path=".").compose(["out=new"]) == compose([*overrides, "out=new"])


def test_a_logger_that_a_rerun_names_replaces_the_stored_one():
    Path("config.yaml").write_text(to_yaml(compose(["logger=wandb"])))
    assert Composer(path=".").compose(["logger=none"]).logger == {}


def test_a_neural_model_gives_its_scores_again_in_a_new_process():
    main(["run", *DEMO[:2]])
    (job,) = Path("results").glob("[!.]*")
    command = [NEURANK, "score", f"model={job}", *DEMO[:2], "fold=1", "out=again.txt"]
    subprocess.run(command, check=True)
    both = read_run(job / "run.txt").join(read_run("again.txt"), on=["query", "document"])
    same = both.filter((both["score"] - both["score_right"]).abs() < 1e-9)
    assert same["query"].n_unique() == 20 / 5


def test_written_features_train_the_same_ranker():
    main(["run", *DEMO, "ranker=column", "ranker.column=s_cat_yelp"])
    main(["features", *DEMO, "out=matrix.txt"])
    main(["run", "data=letor", "data.path=matrix.txt", "ranker=column", "ranker.column=2"])
    first, second = (json.loads(p.read_text()) for p in Path("results").glob("*/metrics.json"))
    assert first["test"]["ndcg@5"] == pytest.approx(second["test"]["ndcg@5"])


def test_an_exported_model_scores_as_its_job_does():
    main(["features", *DEMO, "out=matrix.txt"])
    Path("matrix.txt").write_text(Path("matrix.txt").read_text().replace("nan", "0"))
    data = ["data=letor", "data.path=matrix.txt"]
    main(["run", *data, "ranker=mart"])
    (job,) = Path("results").glob("[!.]*")
    assert main(["export", str(job), "--ranklib", "mart.model"]) == 0
    main(["score", f"model={job}", *data, "out=ours.txt"])
    main(["score", "model=mart.model", *data, "out=theirs.txt"])
    both = read_run("ours.txt").join(read_run("theirs.txt"), on=["query", "document"])
    shift = both["score_right"] - both["score"]
    assert shift.max() - shift.min() < 1e-4
    assert both["score_right"].min() >= 0


def test_a_sweep_that_is_killed_resumes_to_the_same_results_and_redoes_nothing():
    main([*SWEEP, "out=calm"])
    process = subprocess.Popen([NEURANK, *SWEEP, "out=killed"])
    while process.poll() is None and not runs("killed"):
        time.sleep(0.005)
    process.send_signal(signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL
    before = {path: path.read_text() for path in Path("killed").glob("[!.]*/metrics.json")}
    assert 0 < len(before) < 3
    assert main([*SWEEP, "out=killed"]) == 0
    assert runs("killed") == runs("calm")
    assert before == {path: path.read_text() for path in before}


def test_two_sweeps_into_one_folder_at_once_harm_nothing():
    main([*SWEEP, "out=calm"])
    processes = [subprocess.Popen([NEURANK, *SWEEP, "out=both"]) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert runs("both") == runs("calm")


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_a_launcher_gives_the_same_results_and_reports_failures(launcher):
    sweep = ["run", "-m", *DEMO, "ranker=linear", "split.folds=2,3,4"]
    main([*sweep, "out=calm"])
    command = [NEURANK, *sweep, f"hydra/launcher={launcher}", "out=far, away"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert "1 of 3 jobs failed:\n  split.folds=2\n    split.folds must be" in ended.stderr
    assert ended.returncode == 1
    assert runs("far, away") == runs("calm")
    assert sorted(path.name for path in Path().iterdir()) == ["calm", "far, away"]


@pytest.mark.parametrize(
    ("out", "message"),
    [([], "out is not set"), (["out=./a.txt"], "destroy an input"), (["out=."], "is a folder")],
)
def test_an_output_is_required_and_never_replaces_the_input(out, message, capsys):
    Path("a.txt").write_text("0 qid:1 1:2 2:3\n")
    assert main(["features", "data=letor", "data.path=a.txt", "columns.keep=1", *out]) == 1
    assert message in capsys.readouterr().err
    assert Path("a.txt").read_text() == "0 qid:1 1:2 2:3\n"
