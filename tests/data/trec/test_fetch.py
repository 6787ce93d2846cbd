"""Every download here comes from a server of the test's own, on the loopback address."""

import hashlib
import shlex
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from neurank.cli.fetch import main
from neurank.data.trec import fetch
from neurank.errors import FileError, NeurankError
from neurank.study.config.composer import compose


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = []

    def start(folder):
        server = HTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def origin(tmp_path, serve, monkeypatch):
    """A served folder of two files, pinned in place of the real ones, from which one is built."""
    folder = tmp_path / "origin"
    folder.mkdir()
    url, pins = serve(folder), {}
    for name, content in {"a": b"right", "b": b"other"}.items():
        (folder / name).write_bytes(content)
        pins[f"raw/{name}"] = (f"{url}/{name}", hashlib.sha256(content).hexdigest())
    monkeypatch.setattr(fetch, "DOWNLOADS", pins)
    monkeypatch.setattr(fetch, "BUILT", {"built": hashlib.sha256(b"right").hexdigest()})
    monkeypatch.setattr(fetch, "build", lambda draft: (draft / "built").write_bytes(b"right"))
    return folder


def test_a_mirror_reproduces_the_collection_byte_for_byte(shared, serve, tmp_path, capsys):
    source, folder = shared / "data/trec2015", tmp_path / "trec 2015"
    main(["trec2015", "--to", str(folder), "--mirror", serve(source)])
    fetched = [file.relative_to(folder) for file in folder.rglob("*") if file.is_file()]
    assert len(fetched) == 22
    assert all((folder / name).read_bytes() == (source / name).read_bytes() for name in fetched)
    assert list(tmp_path.iterdir()) == [folder]
    _, _, *overrides = shlex.split(capsys.readouterr().out.partition("Next:")[2])
    assert compose(overrides).data["path"] == str(folder)


def test_an_empty_folder_is_filled_and_a_complete_one_is_left_alone(origin, tmp_path):
    (folder := tmp_path / "out").mkdir()
    fetch.fetch_trec2015(folder)
    (folder / "notes.txt").write_text("mine")
    (origin / "a").unlink()
    fetch.fetch_trec2015(folder)
    assert sorted(file.name for file in folder.iterdir()) == ["built", "notes.txt", "raw"]


def test_a_folder_in_use_is_refused_and_unchanged(origin, tmp_path):
    with pytest.raises(FileError, match="Nothing was changed"):
        fetch.fetch_trec2015(origin)
    with pytest.raises(FileError, match="Nothing was changed"):
        fetch.fetch_trec2015(origin / "a")
    assert [file.read_bytes() for file in sorted(origin.iterdir())] == [b"right", b"other"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda origin: (origin / "b").unlink(), r"Could not download .*/b \(404\)"),
        (lambda origin: (origin / "b").write_text("changed"), "SHA-256 differs"),
        (lambda origin: fetch.BUILT.update(built="0" * 64), "not the known one"),
    ],
)
def test_a_failure_leaves_nothing_behind(origin, tmp_path, spoil, message):
    spoil(origin)
    with pytest.raises(NeurankError, match=message):
        fetch.fetch_trec2015(tmp_path / "out")
    assert list(tmp_path.iterdir()) == [origin]


def test_a_mirror_must_be_a_web_address(origin, tmp_path):
    with pytest.raises(NeurankError, match="must start with http"):
        fetch.fetch_trec2015(tmp_path / "out", mirror=str(origin))
