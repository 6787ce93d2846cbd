"""The hash of a file's or a folder's content."""

import functools
import hashlib
import os
from pathlib import Path

from neurank.errors import FileError


def file_digest(path: str | Path) -> str:
    """SHA-256 of a file, which is read once while it stays the same."""
    if not Path(path).is_file():
        raise FileError(path, "There is no such file. Check the path.")
    status = Path(path).stat()
    return _digest(Path(path).resolve(), status.st_size, status.st_ctime_ns)


def folder_digest(folder: Path) -> str:
    """Of the files' names and content. Dot-files hold a download's dates, not the model."""
    digest, found = hashlib.sha256(), os.walk(folder, followlinks=True)
    for path in sorted(Path(parent, file) for parent, _, files in found for file in files):
        name = path.relative_to(folder)
        if path.is_file() and not any(part.startswith(".") for part in name.parts):
            digest.update(name.as_posix().encode() + file_digest(path).encode())
    return digest.hexdigest()


@functools.cache
def _digest(path: Path, size: int, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
