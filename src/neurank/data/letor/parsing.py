"""One LETOR file as rows of ids and a matrix."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.formats.letor_comments import comment_fields, document_ids
from neurank.data.formats.trec_files import refuse_repeats, unescaped
from neurank.data.labelling import refuse_long_lists
from neurank.data.letor import kernel
from neurank.data.letor.features import SharedFeatures
from neurank.errors import FileError
from neurank.io.faults import refuse, shorten
from neurank.io.files import blocks, numbered
from neurank.io.ids import with_ids
from neurank.io.missing import MISSING
from neurank.io.spill import lengthened, new_array
from neurank.progress import track

MAX_CELLS = 1 << 37
MAX_SPARSENESS = 100
"""A matrix may hold this many cells for each value that its file gives, and `FREE_CELLS` more."""
FREE_CELLS = 1 << 26

_FORM = "A line should read: LABEL qid:ID 1:VALUE 2:VALUE ... # docid = ID"
_FAULTS = {
    kernel.MALFORMED: f"'{{}}' is not a feature number with its value. {_FORM}",
    kernel.TOO_HIGH: f"The feature number of '{{}}' is above the limit of {kernel.MAX_FEATURE:,}. "
    "Renumber the features.",
    kernel.REPEATED: "The feature of '{}' occurs twice on the line. Keep one of the two.",
}
_GROUPS, _UNUSED = (".query", ".group"), (".weight", ".position", ".init")
_MISSING = [*MISSING, "-nan"]
_LARGEST_DOUBLE = r"^-?1\.79769\d*[eE]\+?308$"
"""How Istella writes a missing value."""

log = logging.getLogger(__name__)


@dataclass(eq=False)
class LetorRows:
    """A file's rows, in its order."""

    ids: pl.DataFrame
    """`line`, `label`, `query` and `document`."""
    matrix: NDArray[np.float32]
    """Column `i` holds feature `i`."""
    from_zero: bool
    """Whether the file mentions feature 0."""
    values: int
    """How many values the file gives."""
    has_ids: bool
    """Whether the comments name documents, which are otherwise named by position."""


def parse(path: Path, shared: SharedFeatures, prefix: str = "") -> LetorRows:
    """Read a file. `prefix` opens the ids made for queries that a `.query` file delimits."""
    parts, matrix, values, from_zero = [], np.zeros((0, 1), np.float32), 0, False
    for first, text in track(blocks(path), f"Reading {path.name}"):
        block = shared.numbered(path, first, text)
        scan = kernel.scan(np.frombuffer(block, np.uint8))
        if scan.fault:
            pair = re.split(rb"[ \t\n]", block[scan.position :], maxsplit=1)[0]
            number, colon, value = pair.decode().partition(":")
            message = _FAULTS[scan.fault].format(shorten(shared.name(number) + colon + value))
            raise FileError(path, message, first + block.count(b"\n", 0, scan.position))
        ids = _ids(path, numbered(scan.rest.tobytes(), first))
        counts = scan.counts[ids["line"].to_numpy() - first]
        if counts.sum() < len(scan.values):
            line = np.setdiff1d(np.flatnonzero(scan.counts) + first, ids["line"])[0]
            raise FileError(path, f"The line has no label. {_FORM}", int(line))
        _finish_values(path, scan, first, shared)
        shared.rescale(scan.numbers, scan.values)
        parts.append(ids)
        values += len(scan.values)
        from_zero |= not scan.numbers.all()
        done, width = len(matrix), max(matrix.shape[1], int(scan.numbers.max(initial=0)) + 1)
        check_matrix_size(path, done + len(ids), width, values)
        if (done + len(ids)).bit_length() > done.bit_length():  # Each time the rows have doubled.
            refuse_long_lists(path, pl.concat(parts))
        if width > matrix.shape[1]:
            matrix = widened(matrix, width)
        matrix = lengthened(matrix, done + len(ids))
        cells = np.repeat(np.arange(done, len(matrix)) * width, counts) + scan.numbers
        matrix.reshape(-1)[cells] = scan.values
    if not values:
        raise FileError(path, f"The file holds no features. {_FORM}")
    ids, has_ids = _named(path, pl.concat(parts), prefix)
    return LetorRows(ids, matrix, from_zero, values, has_ids)


def widened(matrix: NDArray[np.float32], width: int) -> NDArray[np.float32]:
    """A copy with zeros for the features that the rows never mention."""
    wide = new_array((len(matrix), width))
    wide[:, : matrix.shape[1]] = matrix
    return wide


def check_matrix_size(path: Path, rows: int, width: int, values: int) -> None:
    """Refuse a matrix past the limits before it is made."""
    size = f"{rows:,} rows with feature numbers up to {width - 1:,}"
    if rows * width > MAX_CELLS:
        raise FileError(path, f"{size} pass the limit of {MAX_CELLS:,} cells. Use fewer queries.")
    if rows * width > FREE_CELLS + MAX_SPARSENESS * values:
        raise FileError(
            path,
            f"{size} fill under 1 cell in {MAX_SPARSENESS} of a dense matrix, the limit. "
            "Renumber the features, or drop the rare ones.",
        )


def side_files(path: Path, suffixes: tuple[str, ...] = (*_GROUPS, *_UNUSED)) -> list[Path]:
    """The files with these suffixes that LightGBM's layout puts beside `path`."""
    plain = path.with_name(path.name.removesuffix(".gz"))
    stems = dict.fromkeys((path.name, plain.name, plain.stem))
    beside = (path.with_name(stem + suffix) for stem in stems for suffix in suffixes)
    return [file for file in beside if file.is_file()]


def group_file(path: Path) -> Path | None:
    """The file of query sizes beside `path`, if there is one."""
    return next(iter(side_files(path, _GROUPS)), None)


def name_unused_files(path: Path) -> None:
    """Say that the other files which LightGBM would read beside `path` have no effect."""
    if unused := side_files(path, _UNUSED):
        message = "%s: unused, as neurank reads no row weights, positions or initial scores."
        log.warning(message, ", ".join(map(str, unused)))


def _ids(path: Path, lines: pl.DataFrame) -> pl.DataFrame:
    text = pl.col("text")
    rows = lines.filter(~text.str.starts_with("#")).with_columns(
        head=text.str.extract_groups(
            r"^(?<grade>[^\s#qQ][^\s#]*)?\s*(?:(?i:qid):(?<query>\S+))?\s*(?<comment>.*)"
        ),
    )
    rows = rows.unnest("head").with_columns(label=pl.col("grade").cast(pl.Float64, strict=False))
    bad_label = pl.col("grade").is_not_null() & ~pl.col("label").is_finite().fill_null(False)
    refuse(path, rows.filter(bad_label), f"The label '{{grade}}' is not a number. {_FORM}")
    refuse(path, rows.filter(pl.col("comment").str.contains("^[^#]")), f"Found '{{text}}'. {_FORM}")
    return rows.select("line", "label", "query").hstack(comment_fields(rows["comment"]))


def _finish_values(path: Path, scan: kernel.Scan, first: int, shared: SharedFeatures) -> None:
    """Fill in the values that the kernel left: missing ones, and those hard to round."""
    if not len(scan.left):
        return
    places = np.flatnonzero(np.isnan(scan.values))
    left = pl.DataFrame(
        {
            "text": scan.left.tobytes().decode().split("\n")[:-1],
            "feature": scan.numbers[places],
            "line": first + np.searchsorted(scan.counts.cumsum(), places, side="right"),
        }
    ).with_columns(value=pl.col("text").cast(pl.Float32, strict=False))
    missing = pl.col("text").str.to_lowercase().is_in(_MISSING) | pl.col("text").str.contains(
        _LARGEST_DOUBLE
    )
    faulty = left.filter(~missing & ~pl.col("value").is_finite().fill_null(False)).head(1)
    refuse(
        path,
        faulty.with_columns(feature=pl.Series([shared.name(str(n)) for n in faulty["feature"]])),
        "Feature {feature} is '{text}', which is not a finite 32-bit number. "
        "Write it like 0.25, or nan if it is missing.",
    )
    # Rounding first to 64 bits and then to 32 can miss the nearest 32-bit float.
    double = pl.col("text").cast(pl.Float64, strict=False)
    value = pl.when(double.cast(pl.Float32) == pl.col("value")).then(double).otherwise("value")
    scan.values[places] = left.select(pl.when(~missing).then(value)).to_series().to_numpy()


def _named(path: Path, ids: pl.DataFrame, prefix: str) -> tuple[pl.DataFrame, bool]:
    """The rows with an id for every query and document, and whether comments gave any."""
    if ids["query"].null_count() == len(ids) and (groups := group_file(path)):
        index = pl.Series(_query_index(groups, len(ids)))
        ids = ids.with_columns(query=prefix + index.cast(pl.String))
    refuse(
        path,
        ids.filter(pl.col("query").is_null()),
        "The line has no qid:ID after its label. Add it, or give the size of each query in a "
        "file of this name plus .query.",
    )
    ids = with_ids(path, ids, "query")
    ids = ids.select("line", "label", "query", document=document_ids(path, ids))
    ids, has_ids = with_ids(path, ids, "document"), ids["document"].count() > 0
    ids = ids.with_columns(unescaped(ids["query"]), unescaped(ids["document"]))
    position = pl.int_range(pl.len()).over("query").cast(pl.String)
    ids = ids.with_columns(pl.col("document").fill_null(position))
    refuse_repeats(path, ids)
    return ids, has_ids


def _query_index(path: Path, rows: int) -> NDArray[np.int64]:
    parts = [numbered(block, first) for first, block in blocks(path)]
    if not parts:
        raise FileError(path, "The file is empty. It should give each query's size, one per line.")
    lines = pl.concat(parts).with_columns(size=pl.col("text").cast(pl.UInt32, strict=False))
    refuse(path, lines.filter(pl.col("size").is_null()), "'{text}' is not a number of rows.")
    sizes = lines["size"].to_numpy().astype(np.int64)
    if sizes.sum() != rows:
        raise FileError(
            path, f"The sizes add up to {sizes.sum():,}, but the data has {rows:,} rows."
        )
    return np.repeat(np.arange(len(sizes)), sizes)
