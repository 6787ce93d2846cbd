import gzip

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurank.data.formats.trec_files import read_qrels, read_run, write_qrels, write_run
from neurank.errors import FileError
from neurank.io import files
from neurank.io.ids import parse_id

RUN = b"007 Q0 b 1 0.5 tag\n007 Q0 a 2 -1e-3 tag\n2 Q0 a 1 3 tag\n"
ROWS = [("007", "b", 0.5), ("007", "a", -0.001), ("2", "a", 3.0)]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a [1], b=é.txt"


@pytest.mark.parametrize(
    "content",
    [
        RUN,
        RUN.replace(b" ", b"\t"),
        RUN.replace(b" ", b" \t  "),
        RUN.replace(b"\n", b"\r\n"),
        RUN.replace(b"\n", b"\r"),
        RUN.replace(b"\n", b" \n\n "),
        RUN.rstrip(),
        b"\xef\xbb\xbf" + RUN,
        b"# made by hand\n" + RUN,
    ],
    ids=range(9),
)
@pytest.mark.parametrize("block", [7, files.BLOCK])
def test_a_run_reads_the_same_however_it_was_saved(file, content, block, monkeypatch):
    monkeypatch.setattr(files, "BLOCK", block)
    file.write_bytes(content)
    assert read_run(file).rows() == ROWS
    (packed := file.with_suffix(".gz")).write_bytes(gzip.compress(content))
    assert read_run(packed).rows() == ROWS


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"2 Q0 a 2 1 tag", "'a' appears twice in query '2'"),
        (b"2 Q0 b 2 nan tag", "score 'nan' is not a number"),
        (b"2 Q0 b 2 0,5 tag", "score '0,5' is not a number"),
        (b"2 0 b 1", "Expected 6 fields"),
        (b"2 Q0 b c 2 1 tag", "Expected 6 fields"),
        (b"2 Q0 caf\xe9 2 1 tag", "not UTF-8"),
        (b"2 Q0 \0 2 1 tag", "NUL"),
    ],
)
def test_a_bad_line_is_refused_with_its_number(file, line, cause):
    file.write_bytes(RUN + b"\n" + line)
    with pytest.raises(FileError, match=f"line 5: .*{cause}"):
        read_run(file)


@pytest.mark.parametrize(
    ("suffix", "content", "cause"),
    [
        (".txt", b"\n \n", "empty"),
        (".txt", b"1 0 a inf", "infinite"),
        (".txt", gzip.compress(b"1 0 a 1"), r"end its name in \.gz"),
        (".gz", gzip.compress(b"1 0 a 1")[:-9], "damaged"),
    ],
    ids=range(4),
)
def test_unusable_qrels_are_refused(file, suffix, content, cause):
    file = file.with_suffix(suffix)
    file.write_bytes(content)
    with pytest.raises(FileError, match=cause):
        read_qrels(file)


def test_a_line_past_the_limit_is_refused(file):
    file.write_bytes(b"1 0 a 1\n" + b"x" * (files.MAX_LINE + 1))
    with pytest.raises(FileError, match="line 2: The line is longer than 16 MiB"):
        read_qrels(file)


def test_a_gzip_bomb_is_refused(file):
    file = file.with_suffix(".gz")
    file.write_bytes(gzip.compress((b" " * 9999 + b"\n") * 1000) * 100)
    with pytest.raises(FileError, match="unpacks to over 250 times"):
        read_qrels(file)


def test_a_tightly_packed_file_within_the_limit_is_read_whole(file):
    file, text = file.with_suffix(".gz"), b"1 0 a 1\n" * 1_000_000
    file.write_bytes(gzip.compress(text))
    assert b"".join(block for _, block in files.blocks(file)) == text


def test_ordinary_ids_and_whole_labels_are_written_as_trec_eval_reads_them(file):
    frame = pl.DataFrame({"query": ["1", "1", "2"], "document": ["a%20b", '"é', "#c"]})
    write_run(frame.with_columns(score=pl.Series([0.1 + 0.2, 0.0, 7.0])), file, "my run")
    assert file.read_text().splitlines() == [
        "1 Q0 a%20b 1 0.30000000000000004 my_run",
        '1 Q0 "é 2 0.0 my_run',
        "2 Q0 #c 1 7.0 my_run",
    ]
    write_qrels(frame.with_columns(label=pl.Series([10.0, 0.0, 0.5])), file)
    assert file.read_text() == '1 0 a%20b 10\n1 0 "é 0\n2 0 #c 0.5\n'


IDS = st.text(max_size=4).filter(lambda text: parse_id(text) == text) | st.text(
    "%:# 20\n\ufeff\xa0", max_size=5
)


@given(st.dictionaries(st.tuples(IDS, IDS), st.floats(allow_nan=False), min_size=1))
def test_any_ids_and_scores_survive_a_round_trip(tmp_path_factory, scores):
    path = tmp_path_factory.getbasetemp() / "round-trip.txt.gz"
    rows = [(*pair, score) for pair, score in scores.items()]
    write_run(pl.DataFrame(rows, ["query", "document", "score"], orient="row"), path)
    assert read_run(path).rows() == rows


def test_each_line_of_a_run_may_have_its_own_tag(file):
    frame = pl.DataFrame({"query": ["1", "2"], "document": "a", "score": 1.0, "tag": ["x", "y"]})
    write_run(frame, file)
    assert file.read_text() == "1 Q0 a 1 1.0 x\n2 Q0 a 1 1.0 y\n"
    assert read_run(file, tags=True)["tag"].to_list() == ["x", "y"]


def test_between_tabs_an_id_may_hold_spaces(file):
    file.write_text("red wine\t0\tNew York \t2\nq 0\td 1\n")
    assert read_qrels(file).rows() == [("red wine", "New York", 2), ("q", "d", 1)]
