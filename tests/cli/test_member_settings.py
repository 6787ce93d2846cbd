"""Overrides of the settings that have a value for each member of an ensemble."""

import pytest

from neurank.errors import NeurankError
from neurank.study.config.composer import compose
from neurank.study.config.ineffective_overrides import refuse_unused

OWN = {"_target_": "mine.hinge", "_partial_": True}


@pytest.mark.parametrize(
    "overrides",
    [
        ["ranker=own"],
        ["ranker=deep", "ranker.loss={_target_:mine.hinge,_partial_:true}"],
        ["ranker=deep", "ranker.loss._target_=mine.hinge", "ranker.loss._partial_=true"],
    ],
)
def test_a_loss_with_a_target_replaces_the_losses_of_deep(overrides, tmp_path):
    (tmp_path / "ranker").mkdir()
    (tmp_path / "ranker/own.yaml").write_text(f"defaults: [deep, _self_]\nloss: {OWN}")
    assert compose(overrides, config_dirs=[tmp_path]).ranker["loss"] == OWN


def check(*overrides):
    refuse_unused([(compose(overrides), overrides)], overrides)


def test_a_list_with_more_values_than_members_is_refused():
    given = "ranker=ranknet", "ranker.loss=[ranknet,listnet]"
    with pytest.raises(NeurankError, match=r"Add ranker\.ensemble=2"):
        check(*given)
    check(*given, "ranker.ensemble=2")
    check(*given, "tune.then.ensemble=2")
    check("ranker=deep", "ranker.ensemble=1")
