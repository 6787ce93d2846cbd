"""Download and prepare the TREC 2015 collection."""

import logging
import shutil
import tempfile
from pathlib import Path

from neurank.data.trec import TREC2015
from neurank.data.trec.build2015 import build
from neurank.data.trec.pins2015 import BUILT, DOWNLOADS
from neurank.errors import FileError, NeurankError, import_extra
from neurank.io.checksums import file_digest
from neurank.progress import track


def fetch_trec2015(to: str | Path = TREC2015, mirror: str | None = None) -> Path:
    """Make the folder `to`, whole or not at all. One that is already complete is left as it is.

    Args:
        to: A new or empty folder.
        mirror: The address of a served copy of the folder, to use in place of the origins.

    Returns:
        The folder.
    """
    folder = Path(to).expanduser().resolve()
    if mirror is not None and not mirror.lower().startswith(("http://", "https://")):
        raise NeurankError(f"The mirror '{mirror}' must start with http:// or https://.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        checksums = {name: checksum for name, (_, checksum) in DOWNLOADS.items()} | BUILT
        if lacking := _first_difference(folder, checksums):
            message = f"It is in use, and its {lacking} is missing or differs. Nothing was changed."
            raise FileError(folder, f"{message} Move it away, or name a new folder with --to.")
        return folder
    if folder == Path.cwd():
        raise FileError(folder, "This is the working folder. Name a new one inside it with --to.")

    import_extra("javaobj", "fetch")  # Before the download, not after it.
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".fetch-", dir=folder.parent) as scratch:
        draft = Path(scratch, "draft")
        for name, (url, checksum) in track(DOWNLOADS.items(), "Downloading"):
            url = f"{mirror.rstrip('/')}/{name}" if mirror else url
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            # A copy gets the user's usual permissions; pooch's own file is private.
            shutil.copyfile(_download(url, checksum, scratch), draft / name)
        build(draft)
        if wrong := _first_difference(draft, BUILT):
            raise NeurankError(f"The {wrong} that was built is not the known one. Report this bug.")
        if folder.exists():
            folder.rmdir()
        draft.rename(folder)
    return folder


def _download(url: str, checksum: str, scratch: str) -> str:
    pooch = import_extra("pooch", "fetch")
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        return str(pooch.retrieve(url, f"sha256:{checksum}", checksum, scratch))
    except OSError as error:
        cause = getattr(getattr(error, "response", None), "status_code", type(error).__name__)
        raise NeurankError(
            f"Could not download {url} ({error.strerror or cause}). "
            "Check the network, or give --mirror URL."
        ) from None
    except ValueError:
        raise NeurankError(
            f"{url} is not the pinned file: its SHA-256 differs. Try again, or give --mirror URL."
        ) from None


def _first_difference(folder: Path, checksums: dict[str, str]) -> str | None:
    for name, checksum in checksums.items():
        if not (folder / name).is_file() or file_digest(folder / name) != checksum:
            return name
    return None
