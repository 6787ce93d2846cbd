"""One table in many files: a list of them, a pattern such as `log/*.csv`, or a folder."""

import glob
import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, product, takewhile
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from neurank.errors import FileError, NeurankError
from neurank.io.checksums import digest
from neurank.io.faults import shorten
from neurank.io.table import Table, check_size

Source = str | Path | Sequence[str | Path]
"""A file, a folder or a pattern, or a list of them."""
Part = Path | Table
"""A file, or a frame that stands in for one."""
Input = Source | Table | Sequence[Part]

_ARCHIVE = r"\.(zip|tgz|tar|tar\.\w+)$"
_NO_DATA = re.compile(
    r"(?i)^([._]|~\$|readme|licen[cs]e|thumbs\.db$|desktop\.ini$|dataset_(info|dict)s?\.json$)"
    rf"|(\.(md|py|bak|crc)|~)$|{_ARCHIVE}"
)
"""Hidden files, Spark's `_SUCCESS`, notes, backups, and archives left beside their contents."""
_SHARD = re.compile(r"-\d+(-of-(\d+))(-[0-9a-f]{8,})?")
"""How a hub numbers the files of one table: `train-00000-of-00002.parquet`."""
_RANDOM_ID = re.compile(r"(?<![a-z0-9])[0-9a-f]{4,}(?![a-z0-9])")
_WORD = re.compile(r"(?:fold|split|seed|run|version|v|s)[ _-]?\d+|[a-z]+")
"""Numbered folds and versions are different tables, so their numbers belong to the word."""
_PARTITION = re.compile(r"([^=]+)=(.*)")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_LONGEST_NAME = 60
_VERSION_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
"""The marks of a folder that keeps the files of deleted and changed rows."""
_FEW_ROWS = 10
"""So few rows may stand in two parts by chance."""

log = logging.getLogger(__name__)


def read_as_one(source: Input, read: Callable[[Path], Table]) -> Table:
    """The rows of all files of a source. A subfolder such as `day=7` gives them a column `day`."""
    if tables := tables_in(source):
        return tables[0] if len(tables) == 1 else stacked(tables[0].path, tables)
    files = files_of(source)
    if files == paths_of(source) and len(files) == 1:
        return read(files[0])
    root = root_of(source)
    tables = [_with_partitions(read(file), root) for file in files]
    _check_columns(tables)
    _refuse_copies(tables)
    if len({table.separator == ";" for table in tables}) > 1:
        problem = "Only some of its files have semicolons, so their decimal marks may differ."
        raise FileError(name_of(source), f"{problem} Save them alike.")
    log.info("%s: %d files are read as one table.", name_of(source), len(files))
    return stacked(name_of(source), tables)


def stacked(path: str | Path, tables: Sequence[Table]) -> Table:
    """Tables with the same columns as one, whose faults are named with their file and line."""
    _check_columns(tables)
    check_size(path, sum(map(len, tables)), tables[0].rows.width)
    try:
        rows = pl.concat((table.rows for table in tables), how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        message = f"A column has different types in its files ({shorten(str(error))})."
        raise FileError(path, f"{message} Save them alike.") from None
    lines = [table.lines.cast(pl.Int64) for table in tables if table.lines is not None]
    files = [
        pl.repeat(str(table.path), len(table), dtype=pl.Categorical, eager=True)
        if table.files is None
        else table.files
        for table in tables
    ]
    return replace(
        tables[0],
        path=path,
        rows=rows,
        lines=pl.concat(lines) if len(lines) == len(tables) else None,
        files=pl.concat(files),
    )


def tables_in(source: Input) -> list[Table]:
    """The frames that a source gives in place of files."""
    parts = source if isinstance(source, list | tuple) else [source]
    return [part for part in parts if isinstance(part, Table)]


def parts_of(source: Input) -> Sequence[Part]:
    """The frames of one table, or else its files."""
    return tables_in(source) or files_of(source)


def files_of(source: Input) -> list[Path]:
    """The files of one table. Those of a folder must be named alike, apart from numbers."""
    files = []
    for path in paths_of(source):
        found = files_under(path)
        if not found:
            raise FileError(path, "There is no file of data here. Check the path.")
        if path.is_dir() and (other := _first_unlike(path, found)):
            names = " and ".join(str(file.relative_to(path)) for file in (found[0], other))
            pattern = path / ("*" if found[0].parent == path else "**/*")
            raise FileError(
                path,
                f"{names} are not named like parts of one table. Name one file, or several with "
                f"a pattern such as '{pattern}{found[0].suffix}'.",
            )
        if path.is_dir() or "-*-of-" in path.name:
            _refuse_incomplete(path, found)
        files += found
    return list(dict.fromkeys(files))


def files_under(path: Path) -> list[Path]:
    """A file itself, or the files of data that a folder or a pattern has, at any depth."""
    if not path.is_dir() and not is_pattern(path):
        return [path]
    found = [path] if path.is_dir() else filter(_is_data, matches(path))
    return list(dict.fromkeys(file for one in found for file in _walk(one, ())))


def is_folder(source: Source) -> bool:
    """Whether a source names one folder, and nothing else."""
    return [path.is_dir() for path in paths_of(source)] == [True]


def is_one_table(folder: Path) -> bool:
    """Whether a folder holds files, and all are named like parts of one table."""
    files = files_under(folder)
    return bool(files) and not _first_unlike(folder, files)


def entries(folder: Path) -> list[Path]:
    """What may be a table in a folder: each file, each subfolder, and a pattern for a hub's shards.

    A folder that holds only `data/`, as a hub's does, stands for that subfolder.
    """
    children = sorted(filter(_is_data, folder.iterdir()))
    if children == [folder / "data"] and children[0].is_dir():
        return entries(children[0])
    return list(dict.fromkeys(map(_pattern, children)))


def plain_name(entry: Path) -> str:
    """An entry's name in lower case, without a shard's numbers."""
    return re.sub(r"-(\d+|\*)-of-\d+(-[0-9a-f]{8,}|\*)?", "", entry.name.lower())


def is_pattern(path: str | Path) -> bool:
    """Whether a path that does not exist has `*` or `?` in it."""
    return _has_wildcard(str(path)) and not os.path.exists(path)


def matches(path: str | Path) -> list[Path]:
    """The files and folders that a path or a pattern names. Brackets are ordinary characters."""
    if not is_pattern(path):
        return [Path(path)] if os.path.exists(path) else []
    return sorted(map(Path, glob.glob(str(path).replace("[", "[[]"), recursive=True)))


def paths_of(source: Input) -> list[Path]:
    """The one path or the several that a source gives. A frame has its name for messages."""
    parts = [source] if isinstance(source, str | os.PathLike | Table) else source
    if not parts:
        raise NeurankError("A list of files is empty. Name one file at least.")
    return [Path(part.path if isinstance(part, Table) else part) for part in parts]


def root_of(source: Input) -> Path:
    """The innermost folder that holds all of a source, as an absolute path."""
    roots = []
    for path in paths_of(source):
        parts = Path(os.path.abspath(path)).parts
        if is_pattern(path):
            roots.append(Path(*takewhile(lambda part: not _has_wildcard(part), parts)))
        else:
            roots.append(Path(*parts) if path.is_dir() else Path(*parts[:-1]))
    return Path(os.path.commonpath(roots))


def name_of(source: Input) -> Path:
    """A source as one path, such as `log/a.csv+b.csv`. Different lists get different names."""
    paths = paths_of(source)
    if len(paths) == 1:
        return paths[0]
    root = root_of(source)
    names = ["-".join(Path(os.path.relpath(path, root)).parts) for path in paths]
    if len(name := "+".join(names)) > _LONGEST_NAME:
        name = f"{names[0]}+{len(names) - 1}-more-{digest(names)[:6]}"
    return root / name


def _has_wildcard(text: str) -> bool:
    return "*" in text or "?" in text


def _is_data(path: Path) -> bool:
    return not _NO_DATA.search(path.name)


def _walk(path: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Spark leaves an empty file for a task without rows. A link may lead back up."""
    if not path.is_dir():
        if not path.exists() or path.stat().st_size:
            yield path
    elif path.resolve() not in above:
        for child in sorted(filter(_is_data, path.iterdir())):
            yield from _walk(child, (*above, path.resolve()))


def _first_unlike(folder: Path, files: Sequence[Path]) -> Path | None:
    """The first file whose name differs from the others' by more than numbers and partitions."""

    def words(file: Path) -> list[str]:
        *folders, name = file.relative_to(folder).parts
        text = "/".join([*(one.partition("=")[0] for one in folders), name]).lower()
        return _WORD.findall(_RANDOM_ID.sub("", text))

    first = words(files[0])
    return next((file for file in files if words(file) != first), None)


def _shard_count(file: Path) -> int:
    """How many parts a hub's table has, by the name of one. 0 for any other name."""
    return int(found[2]) if (found := _SHARD.search(file.name)) else 0


def _pattern(file: Path) -> Path:
    """For one of a hub's shards the pattern of them all, and else the file."""
    return file.with_name(_SHARD.sub(r"-*\1*", file.name)) if _shard_count(file) > 1 else file


def _refuse_incomplete(path: Path, files: Sequence[Path]) -> None:
    """Refuse the parts of a table if their folder shows that they are not exactly its rows."""
    remedy = "To read only some parts, list them."
    for folder, grouped in groupby(files, lambda file: file.parent):
        first, *_ = parts = list(grouped)
        for above, (mark, kind) in product(first.parents, _VERSION_LOGS.items()):
            if (above / mark).exists():
                problem = f"It is a {kind} table, whose files also hold deleted and outdated rows."
                raise FileError(above, f"{problem} Export its rows as plain Parquet.")
        if len(set(map(_shard_count, parts))) > 1:
            raise FileError(path, "It mixes the parts of two versions of a table. Keep one.")
        if (present := len(matches(_pattern(first)))) < _shard_count(first):
            problem = f"It has {present} of the table's {_shard_count(first)} parts."
            raise FileError(path, f"{problem} Get the others. {remedy}")
        stems = set(map(_stem, parts))
        for other in (file for file in folder.iterdir() if re.search(_ARCHIVE, file.name)):
            is_alike = re.sub(r"\d+", "0", _stem(other)) == re.sub(r"\d+", "0", _stem(first))
            if is_alike and _stem(other) not in stems:
                raise FileError(other, f"It is named like a further part. Unpack it. {remedy}")


def _stem(file: Path) -> str:
    return file.name.partition(".")[0]


def _refuse_copies(tables: Sequence[Table]) -> None:
    """Refuse a part whose rows all stand in another, as a stray copy's or a sample's do."""
    columns = tables[0].rows.columns
    hashes = {table: table.rows.select(columns).hash_rows() for table in tables}
    longest_first = sorted(filter(len, tables), key=len, reverse=True)
    by_first_row = {hashes[table][0]: table for table in longest_first}  # The shortest stays.
    firsts = pl.Series(list(by_first_row), dtype=pl.UInt64).implode()
    for other, theirs in hashes.items():
        for first in theirs.filter(theirs.is_in(firsts)).unique():
            table, ours = by_first_row[first], hashes[by_first_row[first]]
            if table is other or ours.n_unique() < _FEW_ROWS:
                continue
            if ours.is_in(theirs.implode()).all():
                problem = f"All its rows are in {Path(other.path).name} too, and would count twice."
                raise FileError(table.path, f"{problem} Keep one of the two files.")


def _with_partitions(table: Table, root: Path) -> Table:
    folders = Path(os.path.relpath(table.path, root)).parts[:-1]
    found = filter(None, map(_PARTITION.fullmatch, folders))
    columns = {
        unquote(name): pl.lit(None if value == _NO_VALUE else unquote(value), pl.String)
        for name, value in (match.groups() for match in found)
        if unquote(name) not in table.rows.columns
    }
    return replace(table, rows=table.rows.with_columns(**columns))


def _check_columns(tables: Sequence[Table]) -> None:
    first = tables[0]
    for table in tables[1:]:
        for one, other in ((first, table), (table, first)):
            if lacking := [name for name in one.rows.columns if name not in other.rows.schema]:
                message = f"It lacks the column '{shorten(lacking[0])}' of {Path(one.path).name}."
                raise FileError(other.path, f"{message} Give the files the same columns.")
