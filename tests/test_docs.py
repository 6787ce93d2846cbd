"""The manual works as written: the `sh` and `python` blocks of a page run in an empty folder."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("experiments/**/*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "(?:sh|python)")], ids=name)
def test_the_examples_run(page, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "XDG_CACHE_HOME": str(tmp_path / ".cache")}
    for language, command in {"sh": ["bash", "-euc"], "python": [sys.executable, "-c"]}.items():
        script = "\n".join(blocks(page, language))
        ended = subprocess.run(
            [*command, script], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert ended.returncode == 0, ended.stderr


def anchors(page):
    """The anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    def is_broken(link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    assert list(filter(is_broken, re.findall(r"\]\((?!https?:)([^)\s]+)", page.read_text()))) == []


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(str(ROOT / "scripts/make_reference.py"))


def test_the_reference_is_current_and_describes_every_setting(reference):
    committed = {page.name: page.read_text() for page in ROOT.glob("docs/reference/*")}
    assert committed == reference["pages"](), "Run `make docs`."


def test_a_setting_without_a_description_stops_the_reference(reference, tmp_path):
    def reader(path, depth=10):
        """Read a file.

        Args:
            path: The file.
        """

    with pytest.raises(ValueError, match="reader's depth has no description"):
        list(reference["settings"](reader, "data.", {}))

    (tmp_path / "job.yaml").write_text("# The folder.\nout: results\nseed: 0\n")
    with pytest.raises(ValueError, match=r"seed in job\.yaml has no description"):
        list(reference["commented_settings"](tmp_path / "job.yaml"))
