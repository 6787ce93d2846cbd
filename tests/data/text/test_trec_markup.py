"""TREC's documents and topics, in the forms that its collections have. The texts are made up."""

import random

import pytest

from neurank.data.text import read_text
from neurank.data.text.files import read_texts
from neurank.errors import FileError


@pytest.fixture
def rows(tmp_path):
    def read(content):
        (tmp_path / "file").write_text(content)
        return read_texts(tmp_path / "file", []).rows

    return read


def document(body, number="d1"):
    return f"<DOC>\n<DOCNO> {number} </DOCNO>\n<TEXT>\n{body}\n</TEXT>\n</DOC>\n"


@pytest.mark.parametrize(
    "text",
    [
        "p < 0.05 and q > 3",
        "p<0.05, q>3",
        "a<b and c>d",
        "if n<k then stop",
        'x<y a="open quote',
        "write to <ann@example.org> today",
        "AT&T, R&D, cut&copy and a&notice",
        "an open <!-- comment",
        "<![if odd]> and <? marks",
    ],
)
def test_bare_marks_are_text(rows, text):
    found = rows(document(text) + document('next" <!-- remark --> one', "d2"))
    assert found["id", "text"].rows() == [("d1", text), ("d2", 'next" one')]


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("<P>green</P><P>tea</P>", "green tea"),
        ("<F P=105> green </F> <a href='x?a=1&b=2' title=\"1 > 0\">tea</a><br/>", "green tea"),
        ("<!-- PJG FTAG 4700 -->green <!-- a > b -->tea", "green tea"),
        ("caf&eacute; &amp; th&#233; &lt;P&gt;", "café & thé <P>"),
        ("well&hyph;known&blank;tea", "well-known tea"),
        ("<![CDATA[a < b & c]]>", "a < b & c"),
        ("<script>var x</script><style>p {}</style>tea", "tea"),
    ],
)
def test_markup_is_no_text(rows, body, text):
    assert rows(document(body))["text"].to_list() == [text]


def test_a_documents_title_is_a_field_and_its_header_is_dropped(rows):
    content = (
        "<doc><docno>LA-1</docno><DOCID> 7 </DOCID><DOCHDR>http://example.org</DOCHDR>"
        "<HEADLINE><P>Green</P><P>tea</P></HEADLINE><TEXT>It is hot.</TEXT></doc>"
    )
    assert rows(content).to_dicts() == [{"id": "LA-1", "title": "Green tea", "text": "It is hot."}]


def test_text_without_tags_comes_back_as_it_was(rows):
    draw = random.Random(0)
    pieces = ["<", ">", "&", "p", "0.05", "=", '"', "'", "!", "x<y", "R&D", "--", "/", "]]", "?"]
    texts = [" ".join(draw.choices(pieces, k=12)) for _ in range(300)]
    texts = [text for text in texts if "x<y >" not in text and "x<y / >" not in text]
    texts = [text for text in texts if "x<y p =" not in text]
    found = rows("".join(document(text, number) for number, text in enumerate(texts)))
    assert found["text"].to_list() == texts


@pytest.mark.parametrize(
    "content",
    [
        "<top>\n<head> Sheet\n<num> Number: 51\n<title> Topic: green tea\n<desc> On tea.\n</top>",
        "<top><num>51</num><title>green <i>tea</i></title></top>",
        '<?xml version="1.0"?>\n<topics><topic number="51">\n green tea\n</topic></topics>',
        "<topics><!-- <topic number='9'>old</topic> --><topic id='51'>green tea</topic></topics>",
        "<topic><number>51</number><title>green tea</title><description>Tea.</description></topic>",
        '<topic number="51" type="faceted"><query>green tea</query><question>Is it?</question>'
        '<subtopic number="1">Its price</subtopic></topic>',
    ],
)
def test_a_topics_text_is_its_title_or_query_or_its_own_words(rows, content):
    assert rows(content)["id", "text"].rows() == [("51", "green tea")]


def test_a_topics_other_fields_are_columns(rows):
    content = "<top><num>1<title>tea<desc> Description:\nOn tea.<narr> Narrative:\nAny.</top>"
    assert rows(content)["desc", "narr"].rows() == [("On tea.", "Any.")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (document("tea") + "<DOC><DOCNO>d2</DOCNO>cut off", "line 7: This <doc> has no </doc>"),
        ("<DOC><DOCNO>d0</DOCNO>\n" + document("tea"), "line 1: This <doc> has no </doc>"),
        ("<DOC>tea</DOC>", "has no <DOCNO>"),
        ("<html>tea</html>", "no <DOC>, <top> or <topic>"),
    ],
)
def test_a_broken_record_is_refused_at_its_line(rows, content, message):
    with pytest.raises(FileError, match=message):
        rows(content)


@pytest.mark.parametrize(
    ("topic", "judged"), [("051", "51"), ("MB001", "1"), ("051", "051"), ("MB001", "MB001")]
)
def test_a_topic_is_numbered_as_in_its_qrels(tmp_path, topic, judged):
    topics = (f"<top>\n<num> Number: {number}\n<title> wine\n</top>\n" for number in (topic, 100))
    (tmp_path / "topics").write_text("".join(topics))
    (tmp_path / "docs").write_text(document("red wine"))
    (tmp_path / "qrels").write_text(f"{judged} 0 d1 1\n100 0 d1 1\n")
    assert set(read_text(tmp_path).common.texts.queries["query"]) == {judged, "100"}
