"""Text files, gzipped or not, read in blocks of whole lines and within stated limits."""

import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from neurank.errors import FileError

GZIP = b"\x1f\x8b"
"""The first bytes of a gzip file."""
BLOCK = 1 << 22
MAX_LINE = 1 << 24
MAX_UNPACKING = 250
"""How many times its size a gzip file may unpack to. Real tables reach 5 to 30."""
FREELY_UNPACKED = 1 << 25
SUSPECT_UNPACKING = 50
"""From this ratio on, a file is measured whole before it is read further."""

_PIECE, _READ_AHEAD = 1 << 16, 1 << 17
_UTF8, _SAVE_AS_UTF8 = "utf-8-sig", "Save it as UTF-8."

Blocks = Iterator[tuple[int, bytes]]


def blocks(path: str | Path, encoding: str = _UTF8, remedy: str = _SAVE_AS_UTF8) -> Blocks:
    """Each block's first line number, and its lines in UTF-8, all ending in a line feed."""
    with open_bytes(path) as raw:
        if raw.peek(2)[:2] != GZIP:
            yield from stream_blocks(path, raw, encoding, remedy)
            return
        stream, measured = gzip.GzipFile(fileobj=raw), False
        try:
            for block in stream_blocks(path, stream, encoding, remedy):
                # gzip has read ahead of what it has unpacked, by 128 KiB since Python 3.12.
                if not measured and stream.tell() > SUSPECT_UNPACKING * (raw.tell() - _READ_AHEAD):
                    _refuse_overpacked(path)
                    measured = True
                yield block
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise FileError(path, f"The gzip file is damaged ({error}). Copy it again.") from None


def stream_blocks(
    path: str | Path, stream: Any, encoding: str = _UTF8, remedy: str = _SAVE_AS_UTF8
) -> Blocks:
    """As `blocks`, from an open binary file, such as a member of an archive."""
    line = 1
    undecodable = f"This is not {encoding.removesuffix('-sig').upper()} text. {remedy}"
    # A byte that does not decode is kept until `encode`, whose error tells its line.
    with io.TextIOWrapper(stream, encoding, errors="surrogateescape") as text:
        while True:
            pieces: list[bytes] = []
            try:
                for piece in _pieces(text):
                    pieces.append(piece.encode())
            except UnicodeEncodeError as error:
                line += b"".join(pieces).count(b"\n") + error.object.count("\n", 0, error.start)
                raise FileError(path, undecodable, line) from None
            except UnicodeError:
                raise FileError(path, undecodable) from None
            if not (block := b"".join(pieces)):
                return
            if (nul := block.find(b"\0")) >= 0:
                message = f"It holds a NUL byte. {undecodable}"
                raise FileError(path, message, line + block.count(b"\n", 0, nul))
            count = sum(map(_line_feeds, pieces))
            if len(block) - block.rfind(b"\n", 0, -1) - 2 > MAX_LINE:
                message = f"The line is longer than {MAX_LINE >> 20} MiB, the limit."
                raise FileError(path, message, line + count - 1)
            yield line, block
            line += count


def _pieces(text: io.TextIOWrapper) -> Iterator[str]:
    """A block, up to a line's end. Small pieces are faster, as they reuse their memory."""
    left, last = BLOCK, "\n"
    while left and (piece := text.read(min(left, _PIECE))):
        left, last = left - len(piece), piece[-1]
        yield piece
    if last != "\n":
        yield text.readline(MAX_LINE + 1).removesuffix("\n") + "\n"


def _line_feeds(piece: bytes) -> int:
    """Several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord("\n")))


def check_unpacking(path: str | Path, unpacked: int, packed: int) -> None:
    """Refuse a file whose `packed` bytes swell past the limit."""
    if unpacked > FREELY_UNPACKED + MAX_UNPACKING * packed:
        message = f"It unpacks to over {MAX_UNPACKING} times its size, the limit."
        raise FileError(path, f"{message} If that is right, save it uncompressed.")


def numbered(block: bytes, first: int) -> pl.DataFrame:
    """The `line` number and stripped `text` of each line of a block that is not blank."""
    lines = pl.read_lines(block, name="text", row_index_name="line", row_index_offset=first)
    return lines.with_columns(pl.col("text").str.strip_chars()).filter(pl.col("text") != "")


def open_bytes(path: str | Path) -> io.BufferedReader:
    """Open a file to read, or say why that cannot be done."""
    if Path(path).is_dir():
        raise FileError(path, "This is a folder. Name a file in it.")
    try:
        return Path(path).open("rb")
    except OSError as error:
        raise FileError(path, f"{error.strerror}. Check the path.") from None


def create(path: str | Path) -> io.BufferedIOBase:
    """Open a file to write bytes to, gzipped if its name ends in .gz."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    return gzip.GzipFile(path, "wb", 6, mtime=0) if path.suffix == ".gz" else path.open("wb")


def _refuse_overpacked(path: str | Path) -> None:
    """A pass that keeps nothing, as a reader may fill the memory before it gets to the limit."""
    with open_bytes(path) as raw, gzip.GzipFile(fileobj=raw) as stream:
        while stream.read(BLOCK):
            check_unpacking(path, stream.tell(), raw.tell())
