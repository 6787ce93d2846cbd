"""Hydra's flags, overrides and callbacks act as in any Hydra program, or are refused."""

import sys
from pathlib import Path

import pytest
import yaml

from neurank.cli.main import main
from neurank.errors import NeurankError
from neurank.study.config.composer import Composer, compose
from neurank.study.config.nodes import build
from neurank.study.sweeps.sweep import Sweep

LETOR = ["data=letor", "data.path=lists.txt", "ranker=linear", "split.folds=3"]
CALLBACK = """
class Notes:
    def __getattr__(self, event):
        if not event.startswith("on_"):
            raise AttributeError(event)

        def note(config, job_return=None, **_):
            with open("events.txt", "a") as file:
                print(event + (f":{job_return.status.name}" if job_return else ""), file=file)

        return note
"""


@pytest.fixture(autouse=True)
def _in_a_folder_with_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    rows = (f"{d % 2} qid:{q} 1:{(d * q) % 5} 2:{d}\n" for q in range(9) for d in range(4))
    Path("lists.txt").write_text("".join(rows))


@pytest.fixture
def printed(capsys):
    def call(*arguments):
        assert main(["run", *arguments]) == 0, capsys.readouterr().err
        return capsys.readouterr().out

    return call


def stored(out="results"):
    return [yaml.safe_load(file.read_text()) for file in Path(out).glob("[!.]*/config.yaml")]


def test_cfg_resolves_on_request_and_shows_python_defaults(printed):
    written = yaml.safe_load(printed(*LETOR, "seed=4", "--cfg", "job"))
    assert (written["split"]["seed"], "l2" in written["ranker"]) == ("${seed}", True)
    part = printed(*LETOR, "seed=4", "--cfg", "job", "--resolve", "--package", "split")
    assert yaml.safe_load(part) == {"kind": None, "folds": 3, "seed": 4, "train_share": None}


def test_hydra_shows_its_own_config_and_how_it_composed(printed):
    launcher = printed(*LETOR, "hydra/launcher=joblib", "--cfg", "hydra", "-p", "hydra.launcher")
    assert yaml.safe_load(launcher)["n_jobs"] == -1
    assert {"hydra", "ranker"} <= yaml.safe_load(printed(*LETOR, "-c", "all", "--resolve")).keys()
    assert "ranker: linear" in printed(*LETOR, "--info", "defaults-tree")
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["+sead=1"], "Did you mean seed"),
        (["++split.fold=4"], "Did you mean split.folds"),
        (["+tune.trails=4"], "Did you mean tune.trials"),
        (["+ranker.l3=4"], "Did you mean ranker.l2"),
        (["+foo.bar=4"], "no setting 'foo'"),
        (["logger.uri=x"], "logger.uri"),
        (["~seed"], "seed"),
        (["hydra/sweeper=optuna"], "tune.trials"),
        (["hydra.run.dir=x"], "out=DIR"),
        (["-m", "hydra.sweep.dir=x"], "out=DIR"),
        (["hydra.job.chdir=true"], "does not use hydra.job.chdir"),
        (["hydra.launcher.n_jobs=2"], "n_jobs"),
        (["encoder.dimensions=4"], "brings its own columns"),
        (["features.s_cat.merged=true"], "brings its own columns"),
        (["trainer.max_epochs=2"], "not trained by Lightning"),
        (["callbacks=early_stopping"], "not trained by Lightning"),
        (["ranker=column", "tune.trials=2"], "nothing to search"),
        (["ranker.l2=1", "tune.trials=2"], "nothing to search"),
        (["ranker.l2=interval(1,2)"], "Add tune.trials"),
        (["seed=interval(1,2)"], "only a ranker's settings"),
        (["data.join_features=a"], "data.join=FILE"),
        (["-m", "data.name=one", "data.path=lists.txt,b.txt"], "One data.name"),
        (["--resolve"], "--cfg"),
    ],
)
def test_input_without_effect_is_refused(overrides, message, capsys):
    assert main(["run", *LETOR, *overrides]) == 1
    assert message in capsys.readouterr().err
    assert not stored()


@pytest.mark.parametrize(
    "override", ["ranker=linear", "tune.trials=2", "+x=1", "encoder=lsa", "hydra.run.dir=x"]
)
def test_the_features_command_refuses_what_it_does_not_read(override, capsys):
    assert main(["features", "out=matrix.txt", override]) == 1
    assert override.lstrip("+").partition("=")[0].partition(".")[0] in capsys.readouterr().err


def test_an_override_that_one_job_of_a_sweep_uses_is_accepted(printed):
    printed("-m", *LETOR, "ranker=column,linear", "columns.keep=1", "tune.trials=2")
    assert len(stored()) == 2


def test_an_added_key_that_an_interpolation_reads_is_accepted():
    assert compose(["+root=/data", "out=${root}/results"]).out == "/data/results"


def test_null_and_tilde_switch_a_group_or_a_part_off():
    on = ["logger=tensorboard", "callbacks=lr_monitor", "+experiment=neural_vs_trees"]
    with pytest.raises(NeurankError, match="sweeps over ranker"):
        compose(on)
    on += ["ranker=mart", "seed=0"]
    assert compose(on).tune.trials == 10
    for off in (
        ["logger=null", "callbacks=null", "experiment=null"],
        ["~logger", "~callbacks", "~experiment"],
    ):
        config = compose(on + off)
        assert (config.logger, config.callbacks, config.tune.trials) == ({}, {}, 0)


def test_trainer_keys_need_no_plus_and_allow_one():
    overrides = ["trainer=cpu", "trainer.precision=64", "+trainer.accelerator=gpu"]
    assert compose(overrides).trainer == {"accelerator": "gpu", "precision": 64}


@pytest.mark.parametrize(
    ("text", "span"),
    [
        ("interval(2,3)", {"low": 2.0, "high": 3.0, "log": False}),
        ("tag(log,interval(2,3))", {"low": 2.0, "high": 3.0, "log": True}),
        ("int(interval(2,3))", {"low": 2, "high": 3, "log": False}),
    ],
)
def test_an_interval_is_a_search_range(printed, text, span):
    printed(*LETOR, f"ranker.l2={text}", "tune.trials=2")
    assert repr(stored()[0]["ranker"]["space"]) == repr({"l2": span})


def test_a_path_that_reads_as_a_number_is_a_path():
    for name in ("2024", "1.10", "0"):
        Path(name).touch()
    sweep = Sweep(["data=letor", "data.path=2024,1.10", "seed=0"], Composer())
    configs = [sweep.config(job) for job in sweep.jobs]
    assert [(c.data["path"], c.seed) for c in configs] == [("2024", 0), ("1.10", 0)]


def test_resolved_text_reaches_its_target_as_it_is():
    values = {"a": "${x}", "b": ["???", {"c": "\\${y"}]}
    assert build({"_target_": "builtins.dict", **values}, "node") == values


def test_now_gives_one_folder_to_a_sweep(printed):
    printed("-m", *LETOR, "seed=0,1", "out=at/${now:%f}")
    (folder,) = Path("at").iterdir()
    assert len(stored(folder)) == 2


@pytest.mark.parametrize(
    ("overrides", "events"),
    [
        ([], "run_start job_start job_end:COMPLETED run_end:COMPLETED"),
        (
            ["-m", "split.folds=3,2"],
            "multirun_start job_start job_end:COMPLETED job_start job_end:FAILED multirun_end",
        ),
    ],
)
def test_hydras_callbacks_get_their_events(overrides, events):
    Path("notes.py").write_text(CALLBACK)
    main(["run", "-cd", ".", *LETOR, "+hydra.callbacks.notes._target_=notes.Notes", *overrides])
    assert Path("events.txt").read_text().split() == [f"on_{event}" for event in events.split()]
    assert len(stored()) == 1


def test_a_rerun_takes_overrides_but_keeps_the_jobs_options(printed, capsys):
    printed(*LETOR, "data.name='\\${x}'", "seed=2")
    (job,) = map(str, Path("results").glob("[!.]*"))
    printed("-cp", job, "out=again", "ranker.l2=3", "logger=none")
    (first,), (again,) = stored(), stored("again")
    assert again["ranker"]["l2"] == 3
    assert again["data"] == first["data"]
    assert again["split"] == {"kind": None, "folds": 3, "seed": 2, "train_share": None}
    assert main(["run", "-cp", job, "ranker=mart"]) == 1
    assert "keeps the stored job's ranker" in capsys.readouterr().err
