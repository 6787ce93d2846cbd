"""Text files, gzipped or not, read in blocks of whole lines and within stated limits."""

import codecs
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from neurank.errors import FileError, NeurankError

BLOCK = 1 << 22
MAX_LINE = 1 << 24
MAX_UNPACKING = 250
"""How many times its size a gzip file may unpack to. Real tables reach 5 to 30."""
FREELY_UNPACKED = 1 << 25

_PIECE = 1 << 16
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")
_GIVE_ENCODING = "Give its encoding, as with data.encoding=cp1252 or utf-16, or save it as UTF-8."
_NAME_THE_FORMAT = "If it is no text file, end its name in .gz, .parquet or .xlsx."

Blocks = Iterator[tuple[int, bytes]]

_records: list[list[Path]] = []


def blocks(path: str | Path, encoding: str | None = None, remedy: str = "") -> Blocks:
    """Each block's first line number, and its lines in UTF-8, all ending in a line feed.

    `encoding` is the user's `data.encoding`. A reader without that setting takes only UTF-8.
    `remedy` replaces the usual advice for a file that is not such text.
    """
    if Path(path).name.lower().endswith(_ARCHIVES):
        raise FileError(path, "This is an archive. Unpack it, and name what it held.")
    with open_bytes(path) as file:
        if not is_gzipped(path):
            yield from stream_blocks(path, file, encoding, remedy)
            return
        stream = gzip.GzipFile(fileobj=file)
        try:
            for block in stream_blocks(path, stream, encoding, remedy):
                check_unpacking(path, stream.tell(), file.tell())
                yield block
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise FileError(path, f"The gzip file is damaged ({error}). Copy it again.") from None


def stream_blocks(
    path: str | Path, stream: Any, encoding: str | None = None, remedy: str = ""
) -> Blocks:
    """As `blocks`, from an open binary file, such as a member of an archive."""
    try:
        # A byte that does not decode is kept until `encode`, whose error tells its line.
        text = io.TextIOWrapper(stream, encoding or "utf-8", errors="surrogateescape")
    except LookupError:
        common = "Common ones are utf-8, cp1252 and utf-16."
        raise NeurankError(f"There is no encoding '{encoding}'. {common}") from None
    remedy = remedy or f"{_GIVE_ENCODING if encoding else 'Save it as UTF-8.'} {_NAME_THE_FORMAT}"
    not_text = f"This is not {text.encoding.upper()} text. {remedy}"
    line = 1
    with text:
        while True:
            pieces: list[bytes] = []
            try:
                for piece in _pieces(text):
                    pieces.append(piece.encode())
            except UnicodeEncodeError as error:
                line += b"".join(pieces).count(b"\n") + error.object.count("\n", 0, error.start)
                raise FileError(path, not_text, line) from None
            except UnicodeError:
                raise FileError(path, not_text) from None
            block = b"".join(pieces).removeprefix(codecs.BOM_UTF8)
            if not block:
                return
            if not block.endswith(b"\n"):
                block += b"\n"
            if (nul := block.find(b"\0")) >= 0:
                line += block.count(b"\n", 0, nul)
                raise FileError(path, f"It holds a NUL byte. {not_text}", line)
            count = _line_feeds(block)
            if len(block) - block.rfind(b"\n", 0, -1) - 2 > MAX_LINE:
                message = f"The line is longer than {MAX_LINE >> 20} MiB, the limit."
                raise FileError(path, message, line + count - 1)
            yield line, block
            line += count


def lines_of(block: bytes, first: int) -> pl.DataFrame:
    """The `line` number and `text` of each line of a block."""
    return pl.read_lines(block, name="text", row_index_name="line", row_index_offset=first)


def numbered(block: bytes, first: int) -> pl.DataFrame:
    """The `line` number and stripped `text` of each line of a block that is not blank."""
    lines = lines_of(block, first).with_columns(pl.col("text").str.strip_chars())
    return lines.filter(pl.col("text") != "")


def is_gzipped(path: str | Path) -> bool:
    """Whether a file is read and written through gzip, which its name tells."""
    return Path(path).suffix.lower() == ".gz"


def open_bytes(path: str | Path) -> io.BufferedReader:
    """Open a file to read, or say why that cannot be done."""
    if Path(path).is_dir():
        raise FileError(path, "This is a folder. Name a file in it.")
    for record in _records:
        record.append(Path(path))
    try:
        return Path(path).open("rb")
    except OSError as error:
        raise FileError(path, f"{error.strerror}. Check the path.") from None


@contextmanager
def files_opened() -> Iterator[list[Path]]:
    """A list of the files that are opened for reading meanwhile, in any thread."""
    record: list[Path] = []
    _records.append(record)
    try:
        yield record
    finally:
        _records.pop()


def create(path: str | Path) -> io.BufferedIOBase:
    """Open a file to write bytes to, gzipped if its name ends in .gz."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    return gzip.GzipFile(path, "wb", 6, mtime=0) if is_gzipped(path) else path.open("wb")


def check_unpacking(path: str | Path, unpacked: int, packed: int) -> None:
    """Refuse a file whose `packed` bytes swell past the limit."""
    if unpacked > FREELY_UNPACKED + MAX_UNPACKING * packed:
        message = f"It unpacks to over {MAX_UNPACKING} times its size, the limit."
        raise FileError(path, f"{message} If that is right, save it uncompressed.")


def check_zip(path: str | Path) -> None:
    """Refuse a zip archive, such as a workbook, whose members swell past the limit."""
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    check_unpacking(path, unpacked, Path(path).stat().st_size)


def _pieces(text: io.TextIOWrapper) -> Iterator[str]:
    """A block, up to a line's end. Small pieces are faster, as they reuse their memory."""
    for done in range(0, BLOCK, _PIECE):
        yield text.read(min(_PIECE, BLOCK - done))
    yield text.readline(MAX_LINE + 1)


def _line_feeds(block: bytes) -> int:
    """Several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
