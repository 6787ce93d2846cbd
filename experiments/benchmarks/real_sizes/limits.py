"""Give the command input past each stated limit, under a cap of 2 GB on memory and addresses."""

import argparse
import gzip
import json
import resource
import subprocess
import sys
import tarfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

CAP = 2 * 10**9
MEBIBYTE = 1 << 20
REQUEST = {"id": 1, "candidates": ["a", "b"], "body": {"person": {"id": 1}}}
BUSINESS = b'{"business_id": "a"}\n'
REVIEW = b'{"business_id": "a", "user_id": "b", "stars": 5}\n'

Case = tuple[str, list[str]]


def write(path: Path, head: bytes, piece: bytes = b" ", mebibytes: int = 0) -> Path:
    """`head`, then `piece` over and over. Gzip's members can be joined, so one is repeated."""
    path.parent.mkdir(exist_ok=True)
    pack = gzip.compress if path.suffix == ".gz" else bytes
    block = pack(piece * (MEBIBYTE // len(piece)))
    with path.open("wb") as file:
        file.writelines([pack(head), *[block] * mebibytes])
    return path


def run(data: str, path: Path) -> list[str]:
    return ["run", f"data={data}", f"data.path={path}", f"out={path.parent / 'results'}"]


def cases(root: Path, mebibytes: int) -> Iterator[Case]:
    """Each case replaces the files of the one before."""
    text, packed, row = root / "data.txt", root / "data.txt.gz", b"1 qid:1 1:0.5\n"
    yield "letor: feature 2,000,000,000", run("letor", write(text, b"1 qid:1 2000000000:1\n"))
    yield "letor: sparse", run("letor", write(text, b"", b"1 qid:1 99999:1\n", 1))
    yield "letor: long line", run("letor", write(text, b"1 qid:1 1:", b"1", mebibytes))
    yield "letor: long list", run("letor", write(text, b"", row, mebibytes))
    yield "letor: 4 GiB unpacked", run("letor", write(packed, b"", b"#" * 99 + b"\n", 4096))
    header = b"qid,label,a\n"
    yield "frame: long list", run("frame", write(text, header, b"1,1,0.5\n", mebibytes // 10))
    wide = b"qid," + b",".join(b"c%d" % i for i in range(10**6)) + b"\n"
    yield "frame: a million columns", run("frame", write(text, wide))
    write(root / "tables" / "ratings.csv", b"person,venue,rating\na,a,5\n")
    venues = write(root / "tables" / "venues.csv", b"venue,name\na,", b"a", mebibytes)
    yield "tables: long line", run("tables", venues.parent)
    venues.unlink()
    write(venues.with_suffix(".csv.gz"), b"venue,name\n", b"a,a\n", 4096)
    yield "tables: 4 GiB unpacked", run("tables", venues.parent)

    requests = root / "trec" / "requests.jsonl"
    write(requests.with_name("venues.jsonl"), b'{"id": "a"}\n')
    yield "trec: long line", run("trec", write(requests, b'{"id": "', b"a", mebibytes).parent)
    many = json.dumps(REQUEST | {"candidates": list(range(1_500_000))}).encode()
    yield "trec: long list", run("trec", write(requests, many).parent)
    yield "trec: 600 MiB", run("trec", write(requests, b"", b" " * 99 + b"\n", 600).parent)
    yield "eval: long line", ["eval", *[str(write(text, b"1 0 ", b"a", mebibytes))] * 2]
    yield "eval: 4 GiB unpacked", ["eval", *[str(write(packed, b"", b"1 0 a 1\n", 4096))] * 2]

    business = write(root / "yelp" / "business.json", BUSINESS)
    review = write(business.with_name("review.json"), b'{"text": "', b"a", mebibytes)
    yield "yelp: long line", run("yelp", review.parent)
    with tarfile.open(root / "yelp.tar.gz", "w:gz") as archive:
        archive.add(business, business.name)
        archive.add(review, review.name)
    yield "yelp: archive, unpacked", run("yelp", root / "yelp.tar.gz")
    review.unlink()
    write(review.with_suffix(".json.gz"), b"", REVIEW, 4096)
    yield "yelp: 4 GiB unpacked", run("yelp", review.parent)


def cap(memory_only: bool) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    if not memory_only:
        resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--mebibytes", type=int, default=200, help="the size of a long line or list"
    )
    parser.add_argument("--only", default="", help="a part of the cases' names")
    parser.add_argument("--memory-only", action="store_true", help="leave addresses uncapped")
    arguments = parser.parse_args()
    set_cap = partial(cap, arguments.memory_only)
    command, failed = Path(sys.executable).with_name("neurank"), False
    print("| Input | Refused | CPU seconds | Seconds |\n|---|---|---|---|")
    with TemporaryDirectory() as root:
        for name, words in cases(Path(root), arguments.mebibytes):
            if arguments.only not in name:
                continue
            start, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
            ended = subprocess.run(
                [command, *words], capture_output=True, text=True, preexec_fn=set_cap
            )
            seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
            said = ended.stderr.strip()
            refused = ended.returncode == 1 and "limit" in said and "Traceback" not in said
            verdict = "yes" if refused else f"NO: {said[-200:]!r}"
            print(f"| {name} | {verdict} | {seconds:.1f} | {time.monotonic() - start:.1f} |")
            failed |= not refused
    sys.exit(failed)


if __name__ == "__main__":
    main()
