"""The hash of a file's content."""

import functools
import hashlib
from pathlib import Path

from neurank.errors import FileError


def file_digest(path: str | Path) -> str:
    """SHA-256 of a file, which is read once while it stays the same."""
    if not Path(path).is_file():
        raise FileError(path, "There is no such file. Check the path.")
    status = Path(path).stat()
    return _digest(Path(path).resolve(), status.st_size, status.st_ctime_ns)


@functools.cache
def _digest(path: Path, size: int, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
