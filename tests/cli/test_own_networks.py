"""A user's loss and scorer, named on the command line. The data is simulated."""

import importlib
import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml

from neurank import Model, NeuralRanker, NeurankError, compare, read_frame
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


WITH_ARGUMENTS = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, inputs, hidden=4, act="ReLU", width=6):
        super().__init__()
        self.projection = torch.randn(inputs, width)  # Neither a parameter nor a buffer.
        self.layers = nn.Sequential(
            nn.Linear(width, hidden), getattr(nn, act)(), nn.Linear(hidden, 1)
        )

    def forward(self, features, mask):
        return self.layers(features @ self.projection.to(features)).squeeze(-1)
"""
NETWORK = "_target_: neurank.NeuralRanker\nepochs: 2\nsparsity: 0\n"
HOLDER = """
from dataclasses import dataclass
from neurank import Ranker

@dataclass(kw_only=True, eq=False)
class Holder(Ranker):
    base: Ranker

    def fit(self, train, valid=None):
        self.fitted_ = self.base.clone().fit(train, valid)
        return self

    def predict(self, data):
        return self.fitted_.predict(data)
"""


def add_option(name, text):
    Path("mine/ranker").mkdir(exist_ok=True)
    Path(f"mine/ranker/{name}.yaml").write_text(text)


@pytest.mark.parametrize(
    "changes",
    [
        ["ranker.scorer.act=Tanh", "ranker.scorer.hidden=3"],
        ["ranker.space.scorer__hidden=[2,3]", "tune.trials=3"],
    ],
)
def test_a_saved_model_keeps_its_scorers_arguments_and_random_tensors(changes):
    Path("mine/my_scorers.py").write_text(WITH_ARGUMENTS)
    scorer = "scorer: {_target_: my_scorers.Net, _partial_: true, act: ReLU}"
    add_option("own", NETWORK + scorer)
    (job,) = run(*DATA[:-1], "ranker=own", *changes)
    data = read_frame("rows.csv")
    now = data.ids().with_columns(now=Model.load(job, ["mine"]).predict(data, fold=1))
    then = pl.read_parquet(job / "scores.parquet").filter(fold=1, part="test")
    both = then.join(now, on=["query", "document"])
    np.testing.assert_allclose(both["now"], both["score"], rtol=1e-6)
    assert config_of(job)["ranker"]["width"] == 6


def test_a_random_tensor_is_the_same_in_training_and_in_scoring():
    drawn = []

    def scorer(inputs):
        namespace = {}
        exec(WITH_ARGUMENTS, namespace)
        drawn.append((network := namespace["Net"](inputs)).projection)
        return network

    data = read_frame("rows.csv")
    NeuralRanker(scorer=scorer, epochs=1, sparsity=0).fit(data).predict(data)
    assert len(drawn) > 1
    assert all(tensor.equal(drawn[0]) for tensor in drawn)


def test_an_edit_to_a_held_rankers_scorer_reruns_the_job_and_stops_the_old_model():
    Path("mine/my_holder.py").write_text(HOLDER)
    add_option("held", "_target_: my_holder.Holder\nbase: {_target_: neurank.NeuralRanker}")
    held = [*DATA[:-1], "ranker=held", "ranker.base.epochs=1", "ranker.base.scorer=my_scorers.Net"]
    (old,) = run(*held)
    assert config_of(old)["chosen"]["base.learning_rate"] == 0.006
    Path("mine/my_scorers.py").write_text(SCORERS.replace("Tanh", "Softplus"))
    forget_modules()
    assert len(run(*held)) == 1
    with pytest.raises(NeurankError, match="no longer gives the scores"):
        Model.load(old, ["mine"]).predict(read_frame("rows.csv"))


def test_arguments_without_a_yaml_option_get_the_remedy(capsys):
    assert main(["run", "--config-dir", "mine", *DATA, *OWN, "ranker.scorer.hidden=8"]) == 1
    assert "_partial_: true" in capsys.readouterr().err
