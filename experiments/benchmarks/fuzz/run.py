"""Feed damaged files to neurank's parsers. Each must be read, or refused with a NeurankError."""

import argparse
import contextlib
import gzip
import io
import logging
import os
import random
import re
import tempfile
import traceback
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

SPLINTERS = [
    *(bytes([byte]) for byte in b"\n\r\t ,;|:#\"'[]{}.-+eq09\0\xff"),
    *(text.encode() for text in ("\ufeff", "\xa0", "\u2028", "−", "٣", "%:", "\\ud800", "qid:")),
    *(b"nan", b"inf", b"null", b"true", b"1e999", b"1e-50", b"9" * 25, b"[[1]]", b"{}", b"\n\n"),
]
LETOR = b"2 qid:a 1:0.5 2:-3e-2 4:17 # docid = x\n0 qid:a 1:nan 3:2.25\n1 qid:7 0:1 2:123.456789\n"
RUN = b"1 Q0 a 1 0.5 tag\n1 Q0 b 2 0.25 tag\n2 Q0 a 1 -3 tag\n"
CSV = b'qid,doc,label,split,x,v\n1,a,2,train,0.5,"[1, 2]"\n1,b,0,train,?,\n2,a,1,test,7,"[3, 4]"\n'
JSON = b'{"qid": 1, "doc": "a", "y": 1, "v": [1, 2]}\n{"qid": 2, "doc": "b", "y": 0, "x": 1.5}\n'
VENUES = b"id;name;lat;lon;categories\n1;Tap;59,9;10,7;Bar|Pub\n2;Roast;60;5,25;\n"
RATINGS = (
    b"user,venue,stars,date\na,1,5,13/01/2020 10:30\na,2,1,2020-02-01T09:00:00+01:00\n"
    b"b,1,4,1706724000\nb,2,2,3 Feb 2021\n"
)


def damaged(content: bytes, rng: random.Random) -> bytes:
    """`content` after a few insertions, deletions and copies."""
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, other = (rng.randrange(len(content) + 1) for _ in range(2))
        piece = rng.choice([rng.choice(SPLINTERS)] * 3 + [b"", content[other : other + 12]])
        content = content[:at] + piece + content[at + rng.choice([0, 0, 1, 1, 3, 20]) :]
    return content


def letor_against_naive(path: Path) -> None:
    """Whatever the reader accepts, it must read as a few lines of plain Python do."""
    from neurank.data.letor import read_letor

    data = read_letor(path)
    matrix = data.matrix[np.argsort(data.positions)]
    lines = [line.strip() for line in path.read_text("utf-8-sig").split("\n")]
    rows = [line for line in lines if line and not line.startswith("#")]
    expected = np.zeros_like(matrix)
    for row, line in zip(expected, rows, strict=True):
        pairs = re.sub(r"(?i)qid:[^ \t]+", "", line, count=1).partition("#")[0]
        for number, text in re.findall(r"(\d+):(\S+)", pairs):
            value = np.nan
            with contextlib.suppress(ValueError):
                value = float(text)
            row[data.columns.index(str(int(number)))] = value
    np.testing.assert_array_equal(matrix, expected)


def targets(folder: Path) -> dict[str, tuple[bytes, Callable[[Path], object]]]:
    """By file name: its sound content, and what reads it."""
    from neurank.data.formats.trec_files import read_run
    from neurank.data.frame import read_frame
    from neurank.data.holdout import Holdout
    from neurank.data.join import read_vectors
    from neurank.data.letor import read_letor
    from neurank.data.tables import read_tables

    def tables(_: Path) -> object:
        return read_tables(folder, holdout=Holdout(size=1, min_ratings=2))

    npz = io.BytesIO()
    np.savez(npz, ids=["a", "b"], vectors=np.eye(2))
    return {
        "letor.txt": (LETOR, letor_against_naive),
        "letor.gz": (gzip.compress(LETOR, mtime=0), read_letor),
        "run.txt": (RUN, read_run),
        "frame.csv": (CSV, read_frame),
        "frame.jsonl": (JSON, read_frame),
        "vectors.npz": (npz.getvalue(), read_vectors),
        "venues.csv": (VENUES, tables),
        "ratings.csv": (RATINGS, tables),
    }


def fuzz(folder: Path, cases: int, seed: int) -> int:
    """Print what became of each kind of file, and count the faults."""
    from neurank.errors import NeurankError

    kinds, faults = targets(folder), Counter()
    for name, (sound, _) in kinds.items():
        (folder / name).write_bytes(sound)
    for name, (sound, read) in kinds.items():
        rng, outcomes = random.Random(f"{seed} {name}"), Counter(read=0, refused=0, faults=0)
        read(folder / name)
        for _ in range(cases):
            (folder / name).write_bytes(content := damaged(sound, rng))
            try:
                read(folder / name)
                outcomes["read"] += 1
            except NeurankError:
                outcomes["refused"] += 1
            except (Exception, pl.exceptions.PanicException) as error:
                outcomes["faults"] += 1
                place = type(error), *(f.lineno for f in traceback.extract_tb(error.__traceback__))
                faults[place] += 1
                if faults[place] == 1:
                    print(f"{name}: {content[:400]!r}\n{traceback.format_exc()}")
        (folder / name).write_bytes(sound)
        print(name, dict(outcomes), flush=True)
    return faults.total()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000, help="damaged files of each kind")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch:
        # The kernel is compiled anew, so that it raises if it steps outside an array.
        os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": scratch}
        raise SystemExit(fuzz(Path(scratch), arguments.cases, arguments.seed) > 0)
