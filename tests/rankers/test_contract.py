"""Every ranker option keeps the contract. NEURANK_TEST_CONFIG_DIR adds those of your own folder."""

import os
from pathlib import Path

import pytest

from neurank.study.config import CONF, compose
from neurank.study.parts import build_ranker
from neurank.testing import RankerContract
from neurank.testing.rankers import having

OWN = [Path(folder) for folder in [os.environ.get("NEURANK_TEST_CONFIG_DIR")] if folder]
NAMES = sorted({path.stem for folder in (CONF, *OWN) for path in folder.glob("ranker/[!_]*.yaml")})
QUICK = {"column": "s_rev", "epochs": 20, "batch_size": 16, "num_iterations": 40}
"""Given to any ranker that has a setting of that name."""


@pytest.fixture(scope="module", params=NAMES)
def config(request):
    return compose([f"ranker={request.param}", "threads=1"], config_dirs=OWN)


class TestOption(RankerContract):
    @pytest.fixture(scope="class")
    @classmethod
    def unfitted(cls, config):
        return having(build_ranker(config), QUICK)

    @pytest.fixture(scope="class")
    @classmethod
    def space(cls, config):
        return config.ranker.get("space") or {}
