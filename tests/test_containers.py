"""Caches that are damaged, or that have nowhere to go."""

import os
import runpy
import tempfile
from pathlib import Path

import numba
import numpy as np
import pytest

import neurank
from neurank.features.embeddings.encoders.cache import VectorCache
from neurank.home import redirect_caches, spare_folder
from neurank.suggest.web.cache import Cache

KERNELS = """
from neurank.compiled import compiled

@compiled()
def double(x):
    return 2 * x

@compiled()
def quadruple(x):
    return double(double(x))
"""


@pytest.fixture(autouse=True)
def _without_a_home(tmp_path, monkeypatch):
    """A file in place of a folder stops even root from writing there."""
    monkeypatch.chdir(tmp_path)
    Path("home").touch()
    Path("tmp").mkdir()
    Path("kernels.py").write_text(KERNELS)
    kept = {k: v for k, v in os.environ.items() if k not in ("HF_HOME", "MPLCONFIGDIR")}
    monkeypatch.setattr(os, "environ", kept | {"XDG_CACHE_HOME": str(tmp_path / "home/.cache")})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")


def was_cached():
    """Run the kernels as a new process would."""
    kernel = runpy.run_path(str(Path("kernels.py").absolute()), run_name=__name__)["quadruple"]
    assert kernel(3) == 12
    return bool(kernel.stats.cache_hits)


@pytest.mark.parametrize(("pattern", "length"), [("*.nbi", 0), ("*.nbc", 0), ("*.nb?", 40)])
def test_a_damaged_kernel_is_compiled_and_cached_again(pattern, length):
    assert not was_cached()
    for file in Path("__pycache__").glob(pattern):
        os.truncate(file, length)
    assert [was_cached(), was_cached()] == [False, True]


def test_a_read_only_install_keeps_its_kernels_among_the_temporary_files():
    Path("__pycache__").touch()
    assert [was_cached(), was_cached()] == [False, True]
    assert list(spare_folder().rglob("*.nbc"))


def test_a_spare_folder_that_others_may_write_to_is_not_used():
    Path("__pycache__").touch()
    spare_folder().chmod(0o777)
    assert [was_cached(), was_cached()] == [False, False]
    assert not list(Path("tmp").rglob("*.nbc"))


def test_no_kernel_uses_numbas_cache_directly():
    sources = Path(neurank.__file__).parent.rglob("*.py")
    assert [file.name for file in sources if "njit(cache" in file.read_text()] == []


def test_libraries_get_another_place_unless_the_user_named_one():
    os.environ["HF_HOME"] = "models"
    redirect_caches()
    assert Path(os.environ["MPLCONFIGDIR"]).parent == spare_folder()
    assert os.environ["HF_HOME"] == "models"


def test_our_caches_work_without_their_folder():
    vectors = VectorCache(Path("home/vectors")).get(["a", "b"], lambda texts: np.eye(2, dtype="f"))
    assert vectors.sum() == 2
    pages = Cache(Path("home/web"))
    pages.put("key", "page")
    assert pages.get("key", days=1) is None
