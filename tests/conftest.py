import os
from pathlib import Path

import pytest
from hypothesis import settings

# Sweeps then stay in the test's own process, and test files can run side by side.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and RankLib's results. A test that asks for it skips without it."""
    folder = os.environ.get("NEURANK_TEST_DATA")
    if not folder:
        pytest.skip("NEURANK_TEST_DATA is not set")
    return Path(folder).resolve()
