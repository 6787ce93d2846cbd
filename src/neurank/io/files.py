"""Text files, gzipped or not, read in blocks of whole lines and within stated limits."""

import functools
import gzip
import hashlib
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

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
MISSING = ["", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"]
"""What stands for no value, in any letter case. Among ids, only the first two do."""

Blocks = Iterator[tuple[int, bytes]]


def blocks(
    path: str | Path, encoding: str = "utf-8-sig", remedy: str = "Save it as UTF-8."
) -> Blocks:
    """Each block's first line number, and its lines in UTF-8, all ending in a line feed."""
    line, unpacked, rest = 1, 0, b""
    undecodable = f"This is not {encoding.removesuffix('-sig').upper()} text. {remedy}"
    with open_bytes(path) as raw:
        stream = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == GZIP else raw
        vetted = stream is raw
        try:
            with io.TextIOWrapper(stream, encoding, errors="surrogateescape") as text:
                while read := text.read(BLOCK).encode():
                    unpacked += len(read)
                    if not vetted and unpacked > SUSPECT_UNPACKING * raw.tell():
                        _refuse_overpacked(path)
                        vetted = True
                    if len(rest) + len(read.partition(b"\n")[0]) > MAX_LINE:
                        message = f"The line is longer than {MAX_LINE >> 20} MiB, the limit."
                        raise FileError(path, message, line)
                    if (nul := read.find(b"\0")) >= 0:
                        message = f"It holds a NUL byte. {undecodable}"
                        raise FileError(path, message, line + read.count(b"\n", 0, nul))
                    block, newline, rest = (rest + read).rpartition(b"\n")
                    if newline:
                        yield line, block + newline
                        line += block.count(b"\n") + 1
        except UnicodeEncodeError as error:
            line += error.object.count("\n", 0, error.start)
            raise FileError(path, undecodable, line) from None
        except UnicodeError:
            raise FileError(path, undecodable) from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise FileError(path, f"The gzip file is damaged ({error}). Copy it again.") from None
    if rest:
        yield line, rest + b"\n"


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


def refuse(path: str | Path, faulty: pl.DataFrame, message: str) -> None:
    """Raise at the first row of `faulty`, if it has any. Its values fill `message`'s fields."""
    if len(faulty):
        row = faulty.row(0, named=True)
        shown = {name: shorten(str(value)) for name, value in row.items()}
        count = f" ({len(faulty):,} such rows)" if len(faulty) > 1 else ""
        raise FileError(row.get("file", path), message.format_map(shown) + count, row.get("line"))


def shorten(text: str) -> str:
    """A piece of a user's file, fit to stand in a message."""
    return "".join(c if c.isprintable() else " " for c in text[:80]) + "..." * (len(text) > 80)


def _refuse_overpacked(path: str | Path) -> None:
    """A pass that keeps nothing, as a reader may fill the memory before it gets to the limit."""
    with open_bytes(path) as raw, gzip.GzipFile(fileobj=raw) as stream:
        while stream.read(BLOCK):
            check_unpacking(path, stream.tell(), raw.tell())


def file_digest(path: str | Path) -> str:
    """SHA-256 of a file, which is read once while it stays the same."""
    if not Path(path).is_file():
        raise FileError(path, "There is no such file. Check the path.")
    status = Path(path).stat()
    return _digest(Path(path).resolve(), status.st_size, status.st_ctime_ns)


@functools.cache
def _digest(path: Path, size: int, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
