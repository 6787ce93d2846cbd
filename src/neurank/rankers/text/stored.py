"""A pretrained model's own files, which a fitted ranker keeps so that it never needs the hub."""

import functools
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from neurank.component import Safetensors
from neurank.errors import NeurankError
from neurank.features.embeddings.encoders.pretrained import Pretrained


@functools.lru_cache(maxsize=1)
def model_files(source: Pretrained, identity: str) -> dict[str, bytes]:
    """The content of each file, by its path in a sentence-transformers folder."""
    files = {}
    with TemporaryDirectory() as folder:
        source.load(identity, sys.maxsize).save(folder, create_model_card=False)
        for file in sorted(filter(Path.is_file, Path(folder).rglob("*"))):
            kind = Safetensors if file.suffix == ".safetensors" else bytes
            files[file.relative_to(folder).as_posix()] = kind(file.read_bytes())
    return files


def unpacked(files: Mapping[str, bytes]) -> str:
    """A temporary folder with these files, which the folds of a job share."""
    return _unpacked(tuple(files.items())).name


@functools.lru_cache(maxsize=2)
def _unpacked(files: tuple[tuple[str, bytes], ...]) -> TemporaryDirectory[str]:
    folder = TemporaryDirectory(prefix="neurank-model-")
    root = Path(folder.name).resolve()
    for name, content in files:
        file = (root / name).resolve()
        if root not in file.parents or file.suffix == ".py":
            raise NeurankError(f"The saved model holds '{name}', which is no part of a model.")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    return folder
