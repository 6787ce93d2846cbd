import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurank.errors import NeurankError
from neurank.evaluation.metrics import DEFAULT_METRIC
from neurank.rankers.linear import Linear
from neurank.study.config.composer import CONF, Composer, compose
from neurank.study.config.nodes import with_defaults
from neurank.study.sweeps.sweep import Sweep


def test_the_defaults_that_stand_in_both_python_and_yaml_agree():
    config = compose()
    assert (config.metric, config.seed) == (DEFAULT_METRIC, Linear().seed)


@given(st.from_regex(r"/[a-zé ,=()'\"\\\[\]:#]{1,12}", fullmatch=True))
def test_a_path_needs_no_quoting(path):
    assert compose([f"out={path}"]).out == path


def test_a_comma_in_a_path_is_no_sweep_if_the_path_exists(tmp_path):
    (tmp_path / "a,b").touch()
    assert len(Sweep(["data=letor", f"data.path={tmp_path}/a,b"], Composer()).jobs) == 1
    assert len(Sweep(["data=letor", f"data.path={tmp_path}/a,c"], Composer()).jobs) == 2


def test_the_command_line_replaces_an_experiments_own_data_and_seeds():
    jobs = Sweep(["experiment=neural_vs_trees", "data=demo", "seed=7"], Composer()).jobs
    configs = [Composer().compose(job) for job in jobs]
    assert {(c.options["data"], c.seed, c.split.seed) for c in configs} == {("demo", 7, 7)}
    assert len(jobs) == 6


@pytest.mark.parametrize("name", sorted(path.stem for path in CONF.glob("experiment/*.yaml")))
def test_every_experiment_names_settings_that_exist(name):
    jobs = Sweep([f"experiment={name}", "data=demo", "seed=0"], Composer()).jobs
    shapes = {tuple(text.partition("=")[0] for text in job): job for job in jobs}
    for job in shapes.values():
        config = Composer().compose(job)
        assert "_target_" in with_defaults(config.ranker, "ranker")
        features = with_defaults(config.features, "features").values()
        assert all("_target_" in node for node in features if isinstance(node, dict))


def test_another_ranker_replaces_an_experiments_ranker_with_its_settings():
    jobs = Sweep(["experiment=baselines", "ranker=linear", "seed=0"], Composer()).jobs
    assert "features=geosoca" in itertools.chain(*jobs)
    assert not [text for text in itertools.chain(*jobs) if "ranker.column" in text]


def test_a_number_in_place_of_a_readers_group_of_settings_is_refused():
    node = compose(["data=tables", "data.path=x", "data.scale=10"]).data
    with pytest.raises(NeurankError, match=r"data\.scale\.NAME=VALUE"):
        with_defaults(node, "data")
