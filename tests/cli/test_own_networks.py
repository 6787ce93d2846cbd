"""A user's loss and scorer, named on the command line. The data is simulated."""

import importlib
import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml

from neurank import Model, compare, read_frame
from neurank.cli.main import main

SCORERS = """
from torch import nn

class Net(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(inputs, 4), nn.Tanh(), nn.Linear(4, 1))

    def forward(self, features, mask):
        return self.layers(features).squeeze(-1)
"""
LOSSES = """
def squared(scores, labels, mask):
    return ((scores - labels) ** 2 * mask).sum(-1)
"""
DATA = ["data=frame", "data.path=rows.csv", "split.folds=3", "threads=1", "ranker=ranknet"]
OWN = ["ranker.loss=my_losses.squared", "ranker.scorer=my_scorers.Net"]


def forget_modules():
    for name in ("my_scorers", "my_losses"):
        sys.modules.pop(name, None)
    importlib.invalidate_caches()


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("mine").mkdir()
    Path("mine/my_scorers.py").write_text(SCORERS)
    Path("mine/my_losses.py").write_text(LOSSES)
    x, z = np.random.default_rng(0).normal(size=(2, 125))
    rows = {"query": np.repeat(range(25), 5), "x": x, "z": z, "label": (x + z > 0).astype(int)}
    pl.DataFrame(rows).write_csv("rows.csv")
    yield
    forget_modules()


def run(*overrides, out="out"):
    before = set(Path(out).glob("[!.]*/config.yaml"))
    assert main(["run", "--config-dir", "mine", *overrides, f"out={out}"]) == 0
    return [file.parent for file in set(Path(out).glob("[!.]*/config.yaml")) - before]


def config_of(job):
    return yaml.safe_load((job / "config.yaml").read_text())


def test_they_cross_in_a_sweep_and_their_models_load(caplog):
    crossed = ["ranker.loss=listnet,my_losses.squared", "ranker.scorer=mlp,my_scorers.Net"]
    jobs = run("-m", *DATA, "ranker.epochs=1", *crossed)
    assert len({(job / "run.txt").read_text() for job in jobs}) == 4
    assert "loss=my_losses.squared scorer=my_scorers.Net" in compare("out").render("md")

    Path("mine/my_losses.py").unlink()  # Scoring needs no loss.
    forget_modules()
    data = read_frame("rows.csv")
    for job in jobs:
        now = data.ids().with_columns(now=Model.load(job, ["mine"]).predict(data, fold=1))
        then = pl.read_parquet(job / "scores.parquet").filter(part="test", fold=1)
        both = then.join(now, on=["query", "document"])
        assert len(both) == len(then) > 0
        assert both["now"].to_list() == both["score"].to_list()
    assert "has changed" not in caplog.text


def test_an_edit_of_either_runs_the_job_again(caplog):
    (job,) = run(*DATA, *OWN, "ranker.epochs=1")
    assert not run(*DATA, *OWN, "ranker.epochs=1")
    edits = {"my_losses": LOSSES.replace("** 2", "** 4.0"), "my_scorers": SCORERS + "\n# New\n"}
    for name, text in edits.items():
        Path(f"mine/{name}.py").write_text(text)
        forget_modules()
        assert len(run(*DATA, *OWN, "ranker.epochs=1")) == 1
    Model.load(job, ["mine"])
    assert "Your own code has changed" in caplog.text


def test_the_config_shows_what_was_used_and_a_rerun_is_the_same_job():
    (job,) = run(*DATA, "ranker.patience=1", "ranker.batch_size=8")
    config = config_of(job)
    shown = {name: config["ranker"][name] for name in ("width", "layers", "epochs", "heads")}
    assert shown == {"width": 64, "layers": 2, "epochs": 100, "heads": None}
    assert "patience" not in config["chosen"]
    (again,) = run("--config-path", str(job), out="again")
    assert again.name == job.name
    assert (again / "run.txt").read_text() == (job / "run.txt").read_text()


def test_a_search_leaves_out_what_the_scorer_does_not_take_and_shows_its_choices():
    (job,) = run(*DATA, *OWN, "ranker.epochs=1", "tune.trials=2")
    config = config_of(job)
    assert config["ranker"]["width"] is None
    assert not {"width", "layers"} & {*config["ranker"]["space"], *config["chosen"]}
    folds = json.loads((job / "metrics.json").read_text())["folds"]
    rates = [fold["tuned"].get("learning_rate") or 0.006 for fold in folds]
    assert len(set(rates)) > 1
    assert config["chosen"]["learning_rate"] == rates
