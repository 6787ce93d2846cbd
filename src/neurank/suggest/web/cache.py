"""The results of earlier requests, one file each, so that an interrupted run resumes."""

import gzip
import hashlib
import json
import time
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neurank.home import is_writable
from neurank.io.atomic import whole_file


@dataclass(frozen=True)
class Cache:
    """JSON values by key. They are gzipped, so that gzip's checksum reveals any damage."""

    folder: Path

    def get(self, key: str, days: float) -> Any:
        """The value, or None if it is absent, damaged or older than `days`."""
        path = self._path(key)
        try:
            fresh = time.time() - path.stat().st_mtime < days * 86_400
            return json.loads(gzip.decompress(path.read_bytes())) if fresh else None
        except (OSError, EOFError, ValueError, zlib.error):
            return None

    def put(self, key: str, value: Any) -> None:
        """Store a value whole or not at all. A read-only folder is only read."""
        if not is_writable(self.folder):
            return
        with whole_file(self._path(key)) as draft:
            draft.write_bytes(gzip.compress(json.dumps(value).encode(), 1))

    def _path(self, key: str) -> Path:
        return self.folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json.gz"
