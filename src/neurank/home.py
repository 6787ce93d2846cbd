"""Somewhere for caches to go when the home folder is absent or read-only, as in a container."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path


def is_writable(folder: Path) -> bool:
    """Whether files can be made in a folder, or in the nearest one above it that exists."""
    nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.exists(place))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def spare_folder() -> Path | None:
    """This user's own folder among the temporary files, which later commands find again.

    Caches hold code, so a folder that somebody else could have written to is never taken.
    """
    with suppress(OSError, AttributeError):  # Windows has no user numbers.
        folder = Path(tempfile.gettempdir(), f"neurank-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
        is_private = not status.st_mode & (stat.S_IRWXG | stat.S_IRWXO)  # A link never is.
        if status.st_uid == os.getuid() and is_private:
            return folder
    return None


def redirect_caches() -> None:
    """Send Matplotlib's and the model hub's caches to the spare folder, if they have no place.

    Models that an image brings in a read-only home are still read from there.
    """
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if is_writable(usual) or not (spare := spare_folder()):
        return
    os.environ.setdefault("MPLCONFIGDIR", str(spare / "matplotlib"))
    if not os.path.exists(usual / "huggingface"):
        os.environ.setdefault("HF_HOME", str(spare / "huggingface"))
