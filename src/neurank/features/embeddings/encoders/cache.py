"""A store of one model's vectors, so that no text is encoded twice."""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from neurank.cost import charge, metered, piece
from neurank.errors import FileError
from neurank.home import is_writable
from neurank.io.arrays import read_arrays
from neurank.io.atomic import whole_file
from neurank.progress import track

SHARD = 256
"""Texts per file: the most work that an interruption loses."""

Vectors = NDArray[np.float32]
Compute = Callable[[list[str]], Vectors]

log = logging.getLogger(__name__)


class VectorCache:
    """Vectors by text, in memory and, given a folder, in small files that processes share.

    A folder that is read-only is only read.
    A text is charged its share of the time that its shard took, under `label`.
    """

    def __init__(self, folder: Path | None = None, label: str = "vectors") -> None:
        self.folder, self.label = folder, label
        self._vectors: dict[bytes, Vectors] = {}
        self._shard_of: dict[bytes, str] = {}
        self._seconds_per_text: dict[str, float] = {}

    def get(self, texts: Sequence[str], compute: Compute) -> Vectors:
        """A row for each text. `compute` gets those not stored yet, once each, longest first."""
        keys = [hashlib.blake2b(text.encode(), digest_size=16).digest() for text in texts]
        wanted = dict(zip(keys, texts, strict=True))
        if self.folder is not None:
            self._read(self.folder)
        if self.folder is None or not is_writable(self.folder):
            self._fill(wanted, compute, None)
        elif not wanted.keys() <= self._vectors.keys():
            self.folder.mkdir(parents=True, exist_ok=True)
            # One process encodes at a time; the others wait, and then find its work.
            with FileLock(self.folder / "lock"):
                self._read(self.folder)
                self._fill(wanted, compute, self.folder)
        used = Counter(self._shard_of[key] for key in wanted)
        charge({piece(self.label, s): n * self._seconds_per_text[s] for s, n in used.items()})
        return np.stack([self._vectors[key] for key in keys])

    def _fill(self, wanted: dict[bytes, str], compute: Compute, folder: Path | None) -> None:
        missing = sorted(wanted.keys() - self._vectors, key=lambda key: (-len(wanted[key]), key))
        if not missing:
            return
        log.info("Encoding %d texts; %d more are cached.", len(missing), len(wanted) - len(missing))
        for start in track(range(0, len(missing), SHARD), f"Encoding, {SHARD} texts per step"):
            keys = missing[start : start + SHARD]
            shard = hashlib.sha256(b"".join(keys)).hexdigest()[:24]
            with metered(shard) as costs:
                vectors = compute([wanted[key] for key in keys])
            self._add(shard, keys, vectors, costs[shard])
            if folder is not None:
                packed = np.frombuffer(b"".join(keys), "V16")
                with whole_file(folder / f"{shard}.npz") as draft:
                    np.savez(draft, keys=packed, vectors=vectors, seconds=costs[shard])

    def _add(self, shard: str, keys: list[bytes], vectors: Vectors, seconds: float) -> None:
        self._vectors.update(zip(keys, vectors, strict=True))
        self._shard_of.update(dict.fromkeys(keys, shard))
        self._seconds_per_text[shard] = seconds / len(keys)

    def _read(self, folder: Path) -> None:
        """Take in the shards that are new. The zip format's checksums reveal a damaged one."""
        for file in sorted(folder.glob("[!.]*.npz")):
            if file.stem in self._seconds_per_text:
                continue
            try:
                arrays = read_arrays(file)
                keys, vectors, seconds = arrays["keys"], arrays["vectors"], arrays["seconds"]
            except (FileError, KeyError):
                log.warning("%s is damaged, so its texts will be encoded again.", file)
                with suppress(OSError):
                    file.unlink()
            else:
                self._add(file.stem, keys.tolist(), vectors, float(seconds))
