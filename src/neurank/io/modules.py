"""The user's own Python modules."""

import sys
from collections.abc import Iterable
from pathlib import Path

from neurank.errors import NeurankError


def make_importable(folders: Iterable[str | Path]) -> None:
    """Let a setting name a module that lies in one of the `--config-dir` folders."""
    for folder in folders:
        if not Path(folder).is_dir():
            raise NeurankError(f"--config-dir {folder} is not a folder.")
        if (entry := str(Path(folder).resolve())) not in sys.path:
            sys.path.append(entry)
