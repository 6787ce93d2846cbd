"""The Yelp Open Dataset's JSON Lines files, streamed from a folder or from the tar archive."""

import gzip
import re
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import polars as pl

from neurank.errors import FileError
from neurank.io import files
from neurank.io.files import Blocks
from neurank.io.json_file import read_fields
from neurank.progress import track

_TAR = re.compile(r"[^.].*\.(tar|tgz|tar\.gz)", re.IGNORECASE)


@dataclass(frozen=True)
class YelpFile:
    """One of the files, which can be read once."""

    path: Path
    """For a member of an archive, this continues the archive's path."""
    blocks: Blocks

    def frames(self, fields: Sequence[str]) -> Iterator[pl.DataFrame]:
        """The `line` number and the fields, as text, of a few thousand objects at a time."""
        return read_fields(self.path, iter(track(self.blocks, f"Reading {self.path.name}")), fields)


@contextmanager
def opened(path: Path) -> Iterator[Path | tarfile.TarFile]:
    """The folder of files, or the open archive that `path` is or holds."""
    if not path.exists():
        raise FileError(path, "There is no such folder or archive. Check data.path.")
    if path.is_dir():
        archives = [file for file in path.iterdir() if _TAR.fullmatch(file.name)]
        if len(archives) != 1 or find(path, "business"):
            yield path
            return
        path = archives[0]
    try:
        with tarfile.open(path) as archive:
            yield archive
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile):
        raise FileError(
            path,
            "This is not a whole tar archive. Name Yelp's tar file (unzip the download to get "
            "it), or the folder of its JSON files.",
        ) from None


def find(source: Path | tarfile.TarFile, kind: str) -> YelpFile | None:
    """The `business`, `review` or `user` file."""
    name = rf"(?i)(yelp_(academic_dataset_)?)?{kind}\.jsonl?"
    if isinstance(source, tarfile.TarFile):
        return _find_member(source, name)
    found = sorted(file for file in source.iterdir() if re.fullmatch(rf"{name}(\.gz)?", file.name))
    if len({file.name.removesuffix(".gz") for file in found}) > 1:
        names = " and ".join(file.name for file in found)
        raise FileError(source, f"It holds {names}. Keep one {kind} file in the folder.")
    return YelpFile(found[0], files.blocks(found[0])) if found else None


def _find_member(archive: tarfile.TarFile, name: str) -> YelpFile | None:
    """Members are met lazily, so Yelp's own order takes one pass through the archive."""
    path = Path(str(archive.name))
    for member in archive:
        files.check_unpacking(path, member.size, path.stat().st_size)
        if member.isfile() and re.fullmatch(name, file := PurePosixPath(member.name).name):
            stream = archive.extractfile(member)
            return YelpFile(path / file, files.stream_blocks(path / file, stream))
    return None
