"""A store of one model's vectors, so that no text is encoded twice."""

import hashlib
import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from neurank.errors import FileError
from neurank.io.arrays import read_arrays
from neurank.io.atomic import whole_file
from neurank.progress import track

SHARD = 256
"""Texts per file: the most work that an interruption loses."""

Vectors = NDArray[np.float32]
Compute = Callable[[list[str]], Vectors]

log = logging.getLogger(__name__)


class VectorCache:
    """Vectors by text, in memory and, given a folder, in small files that processes share."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self._vectors: dict[bytes, Vectors] = {}
        self._shards: set[Path] = set()

    def get(self, texts: Sequence[str], compute: Compute) -> Vectors:
        """A row for each text. `compute` gets those not stored yet, once each, longest first."""
        keys = [hashlib.blake2b(text.encode(), digest_size=16).digest() for text in texts]
        wanted = dict(zip(keys, texts, strict=True))
        if self.folder is None:
            self._fill(wanted, compute)
        else:
            self._read(self.folder)
            if not wanted.keys() <= self._vectors.keys():
                self.folder.mkdir(parents=True, exist_ok=True)
                # One process encodes at a time; the others wait, and then find its work.
                with FileLock(self.folder / "lock"):
                    self._read(self.folder)
                    self._fill(wanted, compute)
        return np.stack([self._vectors[key] for key in keys])

    def _fill(self, wanted: dict[bytes, str], compute: Compute) -> None:
        missing = sorted(wanted.keys() - self._vectors, key=lambda key: (-len(wanted[key]), key))
        if not missing:
            return
        log.info("Encoding %d texts; %d more are cached.", len(missing), len(wanted) - len(missing))
        for start in track(range(0, len(missing), SHARD), f"Encoding, {SHARD} texts per step"):
            keys = missing[start : start + SHARD]
            started = time.process_time()
            vectors = compute([wanted[key] for key in keys])
            seconds = time.process_time() - started
            self._vectors.update(zip(keys, vectors, strict=True))
            if self.folder is not None:
                self._write(self.folder, b"".join(keys), vectors, seconds)

    def _write(self, folder: Path, keys: bytes, vectors: Vectors, seconds: float) -> None:
        shard = folder / f"{hashlib.sha256(keys).hexdigest()[:24]}.npz"
        with whole_file(shard) as draft:
            np.savez(draft, keys=np.frombuffer(keys, "V16"), vectors=vectors, seconds=seconds)
        self._shards.add(shard)

    def _read(self, folder: Path) -> None:
        """Take in the shards that are new. The zip format's checksums reveal a damaged one."""
        for shard in sorted(set(folder.glob("[!.]*.npz")) - self._shards):
            try:
                arrays = read_arrays(shard)
                keys, vectors = arrays["keys"], arrays["vectors"]
            except (FileError, KeyError):
                log.warning("%s is damaged, so its texts will be encoded again.", shard)
                shard.unlink(missing_ok=True)
            else:
                self._vectors.update(zip(keys.tolist(), vectors, strict=True))
                self._shards.add(shard)
