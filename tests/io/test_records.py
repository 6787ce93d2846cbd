import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurank.errors import FileError
from neurank.io import files, records
from neurank.io.records import Record, read_records

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


@given(st.lists(st.dictionaries(st.sampled_from("ab"), st.text()), min_size=1), st.integers(0, 3))
def test_lines_arrays_and_indented_json_read_alike(tmp_path_factory, objects, layout):
    path = tmp_path_factory.getbasetemp() / "objects.json"
    text = [
        "\r\n\r\n".join(json.dumps(one, ensure_ascii=False) for one in objects),
        "\n".join(json.dumps(one, indent=2) for one in objects),
        json.dumps(objects),
        "\ufeff" + json.dumps(objects, indent=1),
    ][layout]
    path.write_bytes(text.encode())
    assert [record.fields for record in read_records(path)] == objects


@given(VALUES)
def test_any_value_is_read_or_refused_with_its_line(value):
    record = Record({"key": value}, "file", 3)
    refusals = []
    for read in (record.id, record.texts, record.number, record.flag, record.date, record.child):
        try:
            read("key")
        except FileError as error:
            refusals.append(str(error))
    assert all(message.startswith("file, line 3: 'key' ") for message in refusals)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"a": 1}\n\n{"a": }\n', "line 3: This is not valid JSON"),
        (b'{"a": 1}\n{"a": 2\n', "line 2: This is not valid JSON"),
        (b'{"a": 1}\n"text"\n', "line 2: Expected a JSON object"),
        (b'{"a": 1}\n{"a": "caf\xe9"}\n', "line 2: This is not UTF-8"),
        (b'{"a":' * 100_000, "nests too deeply"),
        (b"[]", "holds no JSON object"),
    ],
    ids=range(6),
)
def test_a_malformed_file_is_refused_at_its_line(tmp_path, content, message):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(FileError, match=message):
        list(read_records(tmp_path / "bad.json"))


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MAX_BYTES", 1 << 20)
    (tmp_path / "big.json").write_text("{}\n" * (1 << 19))
    with pytest.raises(FileError, match="over 1 MiB, the limit"):
        list(read_records(tmp_path / "big.json"))


@pytest.mark.parametrize("block", [1, 9, 1000])
def test_an_object_may_span_blocks_and_keeps_its_line(tmp_path, monkeypatch, block):
    monkeypatch.setattr(files, "BLOCK", block)
    text = '[\n{"a":\n\n[1.10,\nNaN]},\n\n{"a": "[x"}, {\n"a": "y"}\n]'
    (tmp_path / "t").write_text(text)
    found = [(record.line, record.get("a")) for record in read_records(tmp_path / "t")]
    assert found == [(2, ["1.10", None]), (7, "[x"), (7, "y")]
    (tmp_path / "t").write_text(text.replace('"y"', "y"))
    with pytest.raises(FileError, match="line 8: This is not valid JSON"):
        list(read_records(tmp_path / "t"))
