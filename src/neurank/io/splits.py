"""The training, validation and test files of a folder, found by their names."""

import re
from collections.abc import Iterable
from pathlib import Path

from neurank.errors import FileError

SPLITS = {
    "train": "train(ing)?(set)?",
    "validation": "(val|vali|valid|validation|dev)(set)?",
    "test": "test(set)?",
}
_NOT_DATA = (".query", ".group", ".weight", ".init", ".position", ".conf", ".bin", ".qrels")


def data_files(folder: Path, subset: str | None = None) -> list[Path]:
    """The files that may hold data; with `subset`, only those with that word in their names."""
    return [
        file
        for file in sorted(folder.iterdir())
        if file.is_file()
        and file.suffix not in _NOT_DATA
        and not file.name.startswith((".", "~$"))
        and (subset is None or re.search(rf"(?i)(^|[._-]){re.escape(subset)}($|[._-])", file.name))
    ]


def split_files(folder: Path, layout: str, subset: str | None = None) -> dict[str, Path]:
    """The file of each of the `SPLITS`, of which `validation` may lack. `layout` is the remedy."""
    files, found = data_files(folder, subset), dict[str, Path]()
    for split, pattern in SPLITS.items():
        file = find_part(files, pattern)
        if file is not None and file not in found.values():
            found[split] = file
        elif split != "validation":
            raise FileError(folder, f"There is no {split} file. {layout}")
    return found


def find_part(files: Iterable[Path], word: str) -> Path | None:
    """The file that is named `word`, or else has it as a word of its name."""
    files = list(files)
    for pattern in (rf"{word}(\.txt)?(\.gz)?", rf"(.*[._-])?{word}(\.\w+)?(\.gz)?"):
        found = [file for file in files if re.fullmatch(pattern, file.name.lower())]
        if len(found) > 1:
            names = " and ".join(file.name for file in found)
            words = [re.split(r"[._-]", file.name) for file in found]
            own = [word for word in words[0] if word not in words[1]]
            choice = f", or choose as with data.subset={own[0]}" if own else ""
            message = f"{names} are named as the same part. Keep one of them here{choice}."
            raise FileError(found[0].parent, message)
        if found:
            return found[0]
    return None
