"""One table in many files, for every source of data."""

import io
import json
import tarfile

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurank.cli.main import main
from neurank.data.formats.trec_files import read_qrels
from neurank.data.frame import read_frame
from neurank.data.letor import read_letor
from neurank.data.ranking_set import Role
from neurank.data.tables import read_tables
from neurank.data.text import read_text
from neurank.errors import FileError
from neurank.io.table_file import read_table
from neurank.results.outputs import output_file
from neurank.study.job import data_cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Writes files by their paths in the working folder. That has brackets, as a pattern may."""
    root = tmp_path / "data [1]"
    root.mkdir()
    monkeypatch.chdir(root)

    def write(files):
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        return root

    return write


def table(*queries):
    rows = (f"{q},{(q * 7 + d * 3) % 5 + 0.5},{d % 2}\n" for q in queries for d in range(3))
    return "qid,x,label\n" + "".join(rows)


def letor(*queries):
    return "".join(f"{d % 2} qid:{q} 1:{q + d}.5\n" for q in queries for d in range(2))


def split_of(data):
    return dict(zip(data.queries, (Role(role).name for role in data.roles[:, 0]), strict=True))


@given(st.lists(st.integers(0, 12), max_size=4))
def test_a_table_reads_the_same_wherever_it_is_cut(tmp_path_factory, cuts):
    whole = pl.DataFrame({"id": [f"{n:02}" for n in range(12)], "x": range(12)})
    root, ends = tmp_path_factory.mktemp("parts"), [0, *sorted(cuts), 12]
    for number in range(len(ends) - 1):
        whole[ends[number] : ends[number + 1]].write_parquet(root / f"part-{number}.parquet")
    for source in (root, root / "part-*", sorted(root.iterdir())):
        assert read_table(source).rows.equals(whole)


def test_sparks_partitions_become_columns(folder):
    root = folder(
        {
            "log/_SUCCESS": "",
            "log/shop=a%2Fb/.part-0.csv.crc": "x",
            "log/shop=a%2Fb/part-00000-3f2a9c1e-abcd.c000.csv": "x\n1\n",
            "log/shop=__HIVE_DEFAULT_PARTITION__/part-00001-77e0b1aa-0f1e.c000.csv": "x\n2\n",
            "log/shop=c/part-00002-77e0b1aa-0f1e.c000.csv": "",
        }
    )
    for source in (root / "log", root / "log/shop=*/*.csv"):
        assert read_table(source).rows.rows() == [("2", None), ("1", "a/b")]


@pytest.mark.parametrize("names", ["raw.csv clean.csv", "log_v1.csv log_v2.csv", "S1.csv S2.csv"])
def test_a_folder_of_different_tables_is_not_stacked_unasked(folder, names):
    root = folder(dict.fromkeys(names.split(), "x\n1\n"))
    with pytest.raises(FileError, match=r"not named like parts.*\*\.csv'"):
        read_table(root)
    assert len(read_table(root / "*.csv")) == 2


def test_a_fault_names_its_part(folder):
    folder(
        {"a/1.csv": "x\n1\n", "a/2.csv": "x\n2\nthree\n", "b/1.csv": "x\n1\n", "b/2.csv": "y\n2\n"}
    )
    with pytest.raises(FileError, match=r"2\.csv, line 3: x 'three'"):
        read_table("a").numbers("x")
    with pytest.raises(FileError, match=r"2\.csv: It lacks the column 'x' of 1\.csv"):
        read_table("b")
    with pytest.raises(FileError, match="no file of data"):
        read_table("c/*.csv")


@pytest.mark.parametrize(
    ("names", "source"),
    [
        ("train/part-0.csv train/part-1.csv test/part-0.csv", "."),
        ("data/train-00000-of-00002.csv data/train-00001-of-00002.csv data/test-0-of-1.csv", "."),
        ("split=train/0.csv split=train/1.csv split=test/0.csv", "."),
        ("train_a.csv train_b.csv test.csv", "*.csv"),
        ("train_a.csv train_b.csv test.csv", ["train_a.csv", "train_b.csv", "test.csv"]),
    ],
)
def test_parts_keep_their_splits(folder, names, source):
    folder({"README.md": "Notes"} | {name: table(n) for n, name in enumerate(names.split())})
    assert split_of(read_frame(source)) == {"0": "TRAIN", "1": "TRAIN", "2": "TEST"}


def test_a_listed_file_outside_the_splits_is_refused(folder):
    folder({"train.csv": table(1), "test.csv": table(2), "extra.csv": table(3)})
    with pytest.raises(FileError, match=r"extra\.csv: Other files are named after splits"):
        read_frame("*.csv")


def test_letor_files_may_lie_in_parts_and_subfolders(folder):
    folder({"train/0.txt": letor(1), "train/1.txt": letor(2), "test/test.txt": letor(3)})
    assert split_of(read_letor(".")) == {"1": "TRAIN", "2": "TRAIN", "3": "TEST"}
    for source in ("train", "train/*.txt"):
        data = read_letor(source)
        assert (data.queries.to_list(), data.roles) == (["1", "2"], None)
    folder({"train/2.txt": letor(1).replace(".5", ".25")})
    with pytest.raises(FileError, match=r"data\.ids_per_file=true"):
        read_letor("train")
    assert len(read_letor("train", ids_per_file=True)) == 3


def test_a_text_collection_may_lie_in_parts_beside_its_archive(folder):
    root = folder(
        {
            "corpus-00000-of-00002.tsv": "<db:A>\tred wine\n",
            "corpus-00001-of-00002.tsv": "<db:B>\tblue hat\n",
            "queries.tsv": "1\twine\n2\that\n",
            "qrels/qrels.1-1.txt": "1 0 <db:A> 1\n",
            "qrels/qrels.2-2.txt": "2 0 <db:B> 1\n",
        }
    )
    with tarfile.open(root / "collection.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("corpus.tsv"), io.BytesIO())
    data = read_text(root)
    assert data.qrels.judgements.rows() == read_qrels("qrels").rows()
    assert data.qrels.judgements.rows() == [("1", "<db:A>", 1), ("2", "<db:B>", 1)]
    assert {"red wine", "blue hat"} <= set(data.common.texts.documents["text"])
    with pytest.raises(FileError, match="Unpack it"):
        read_text(root, corpus="collection.tar.gz")


@pytest.mark.parametrize("source", ["log", "log/*/*.csv", ["log/day=1", "log/day=2"]], ids=str)
def test_the_cache_sees_every_part(folder, tmp_path, monkeypatch, source):
    monkeypatch.setattr(data_cache, "LEAST_BYTES", 0)
    node = {"_target_": "neurank.data.frame.read_frame", "path": source}

    def queries(files):
        folder(files)
        reading = data_cache.read_cached(node, str(tmp_path / "cache"))
        assert reading.digest
        return "".join(reading.data.queries), len(reading.files)

    assert queries({"log/day=1/0.csv": table(1), "log/day=2/0.csv": table(2)}) == ("12", 2)
    assert queries({"log/day=2/0.csv": table(3)}) == ("13", 2)
    assert queries({"log/day=2/1.csv": table(4)}) == ("134", 3)


def test_no_part_is_overwritten(folder):
    folder({"log/0.csv": table(1)})
    with pytest.raises(FileError, match="destroy an input"):
        output_file({"out": "log/0.csv", "data": {"path": "log/*.csv"}})


def test_different_lists_are_different_data_sets(folder, tmp_path):
    folder({f"{n}.csv": table(*range(10 * n, 10 * n + 10)) for n in range(3)})
    paths = "data.path=[0.csv,1.csv],[0.csv,2.csv]"
    assert (
        main(
            ["run", "-m", "data=frame", paths, "ranker=linear", "threads=1", f"out={tmp_path}/out"]
        )
        == 0
    )
    summaries = (json.loads(file.read_bytes()) for file in tmp_path.glob("out/*/metrics.json"))
    assert {summary["data"] for summary in summaries} == {"0.csv+1.csv", "0.csv+2.csv"}


@pytest.mark.parametrize(
    "names",
    [
        "train/part-0.csv train/part-1.csv test/part-0.csv",
        "train-00000-of-00002.csv train-00001-of-00002.csv test-00000-of-00001.csv",
    ],
)
def test_ratings_may_lie_in_parts(folder, names):
    for number, name in enumerate(names.split()):
        items = range(6 * number, 6 * number + 6)
        rows = (
            f"u{user},i{item},{1 + (user + item) % 5}\n" for user in range(10) for item in items
        )
        root = folder({name: "user,item,rating\n" + "".join(rows), "items/0.png": "no table"})
    labels = read_tables(root).labels
    assert set(labels.filter(query="u0")["document"]) == {f"i{item}" for item in range(12, 18)}


FIRST, SECOND = table(1, 2, 3, 4), table(5, 6, 7, 8)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"t-00000-of-00003.csv": FIRST, "t-00002-of-00003.csv": SECOND}, "2 of the table's 3"),
        ({"train-00000-of-00002.csv": FIRST, "test.csv": SECOND}, "1 of the table's 2"),
        ({"t-00000-of-00001.csv": FIRST, "t-00000-of-00002.csv": SECOND}, "two versions"),
        ({"t-0.csv": FIRST, "t-0 (1).csv": FIRST, "t-1.csv": SECOND}, "would count twice"),
        ({"log.csv": table(*range(1, 9)), "log_1.csv": FIRST}, "log_1.csv: All its rows"),
        ({"log.csv": table(*range(1, 9)), "log_2.csv": SECOND}, "log_2.csv: All its rows"),
        ({"t0.csv": FIRST, "t1.csv": SECOND.replace(",", ";")}, "decimal marks may differ"),
        ({"day1.csv": FIRST, "day2.csv.zip": "PK"}, "day2.csv.zip: .* Unpack it"),
        ({"_delta_log/0.json": "{}", "day=1/part-0.csv": FIRST}, "Delta Lake"),
        ({"t-0.csv": FIRST, "t-1.csv": SECOND, "notes.txt": "Hello"}, "Found: notes.txt"),
    ],
)
def test_a_folder_that_has_more_or_less_than_the_table_is_refused(folder, files, message):
    with pytest.raises(FileError, match=message):
        read_frame(folder(files))


@pytest.mark.parametrize(
    "files",
    [
        {"t-0-of-3.csv": FIRST, "t-1-of-3.csv": "", "t-2-of-3.csv": SECOND},
        {"t0.csv": FIRST, "t1.csv": table(), "t2.csv": table(), "t3.csv": SECOND},
        {"t0.csv": FIRST, "t1.csv": SECOND, "t1.zip": "PK", "all.tar.gz": "x", "Thumbs.db": "x"},
    ],
)
def test_empty_parts_and_leftovers_change_nothing(folder, files):
    assert read_frame(folder(files)).sizes.tolist() == [3] * 8


def test_qrels_may_be_partitioned_by_split_and_ids_may_have_brackets(folder):
    files = {
        "docs.tsv": "<wiki:A>\t\n<wiki:B>\t<b>tea</b>\n",
        "queries.tsv": "1\ttea\n2\tcoffee\n",
        "qrels/split=train/part-0.txt": "1 0 <wiki:B> 1\n",
        "qrels/split=test/part-0.txt": "2 0 <wiki:A> 1\n",
    }
    assert read_text(folder(files)).qrels.splits.rows() == [("1", Role.TRAIN), ("2", Role.TEST)]


def shards_of(folder, column, *parts):
    """A file for each part, which has the `qid` and the `column` of its rows."""
    header = f"qid,{column},bm25,label\n"
    lines = (
        (f"{row},0.{n}{at}5,{at % 2}\n" for at, row in enumerate(part))
        for n, part in enumerate(parts)
    )
    folder({f"log/part-{n}.csv": header + "".join(own) for n, own in enumerate(lines)})


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("query_text", r"part-1.csv: Query '1' is 'milk' here, but 'tea' in .*part-0.csv. If each"),
        ("doc_id", r"part-1.csv, line 3: .*twice.* is in .*part-0.csv. If each file numbers"),
    ],
)
def test_shards_that_each_number_their_queries_are_refused(folder, column, message):
    second = ["1,milk", "1,milk" if column == "query_text" else "1,tea"]
    first = ["1,tea", "1,tea" if column == "query_text" else "1,jam"]
    shards_of(folder, column, first, second)
    with pytest.raises(FileError, match=message):
        read_frame("log")


@pytest.mark.parametrize(
    "parts",
    [
        (["1,tea", "1,tea", "2,jam"], ["2,Jam ", "3,milk", "3,milk"]),
        (["1,tea", "2,jam", "3,milk"], ["3,milk", "1,", "2,jam"]),
        (["1,tea", "2,jam", "3,milk"], ["3,milk", "1,teas", "2,jam"]),
        (["1,tea", "1,teas", "2,jam"], ["2,jams", "3,milk", "3,milk"]),
    ],
    ids=["continued", "scattered", "one is spelt otherwise", "the spelling varies everywhere"],
)
def test_a_query_may_lie_in_several_shards(folder, parts):
    shards_of(folder, "query_text", *parts)
    assert read_frame("log").sizes.tolist() == [2, 2, 2]
