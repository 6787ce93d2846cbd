"""Files that appear whole or not at all."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from neurank.errors import FileError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a hidden name to write to, which becomes `path` if the block ends without error."""
    target = Path(path)
    if target.is_dir():
        raise FileError(target, "This is a folder. Name a file to write.")
    with needing_room(target):
        if target.exists() and not target.is_file():  # A pipe or /dev/stdout must not be replaced.
            yield target
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{uuid.uuid4().hex[:8]}.{target.name}")
        try:
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def needing_room(path: Path) -> Iterator[None]:
    """Give the `OSError` of a full disk the path and the remedy.

    polars raises errors of its own, so let it write to memory, and write its bytes.
    """
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        cause = f"{os.strerror(error.errno)} for {path}. Make room, and run the command again."
        raise OSError(error.errno, cause) from error
