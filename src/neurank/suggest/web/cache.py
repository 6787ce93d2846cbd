"""What earlier requests gave, a JSON file each, so that an interrupted run resumes."""

import hashlib
import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neurank.io.atomic import whole_file


@dataclass(frozen=True)
class Cache:
    """Values by key, in `folder`, good for `days`."""

    folder: Path
    days: float = 30

    def get(self, key: str) -> Any:
        """The value, or None if it is absent, old or damaged."""
        path = self._path(key)
        try:
            fresh = time.time() - path.stat().st_mtime < self.days * 86_400
            return json.loads(path.read_bytes()) if fresh else None
        except (OSError, ValueError):
            return None

    def put(self, key: str, value: Any) -> None:
        """Store a value whole or not at all."""
        with whole_file(self._path(key)) as draft:
            draft.write_text(json.dumps(value))

    def _path(self, key: str) -> Path:
        return self.folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"
