"""TREC's documents and topics: SGML or XML, in which tags may stay open and `<` may be text."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path

import polars as pl

from neurank.errors import FileError
from neurank.io.table import Table

RECORDS = ("doc", "top", "topic")
TITLES = ("title", "headline", "head", "hl", "ti")
NOT_TEXT = ("docid", "dochdr", "script", "style")
TOPIC_IDS = ("num", "number", "id")
TOPIC_TEXTS = ("title", "query")
AS_WRITTEN = "number as written"
"""NIST's topics `051` and `MB001` are `51` and `1` in its qrels. This column keeps the former."""

_PADDING = re.compile(r"^(MB)?0*(?=\d+$)")
_LABEL = re.compile(r"(?i)^(number|topic|description|narrative|summary|domain):\s*")
_ENTITIES = {"&hyph;": "-", "&blank;": " "}
"""Those of TREC's own that are common, and that HTML lacks."""

# An HTML parser would take `<b and c>` in `a<b and c>d` for a tag, and `&not` for an entity.
_BARE_AMPERSAND = re.compile(r"&(?!#?\w+;)")
_BARE_BRACKET = re.compile(
    r"""<(?!
        /?[a-z][\w.:-]* \s* /?>                                 # <TEXT> or </TEXT>
      | [a-z][\w.:-]* \s+ [\w.:-]+ \s*= (?:[^<>"']|"[^<"]*"|'[^<']*')*+ >   # <F P=105>
      | !-- (?:(?!</doc>).)*? -->                               # A comment within one document
      | !\[CDATA\[ | !DOCTYPE | \?xml
    )""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


def read_sgml(path: str | Path, content: str) -> Table:
    """Each `<DOC>` as `id`, `title` and `text`, or each topic as `id`, `text` and its fields."""
    for entity, character in _ENTITIES.items():
        content = content.replace(entity, character)
    content = _BARE_BRACKET.sub("&lt;", _BARE_AMPERSAND.sub("&amp;", content))
    parser = _Parser(path)
    parser.feed(content)
    parser.close()
    parser.refuse_open_record()
    if not parser.rows:
        raise FileError(path, "It has no <DOC>, <top> or <topic> element. Check the file.")
    rows = pl.DataFrame(parser.rows, infer_schema_length=None)
    return Table(path, rows, pl.Series("line", parser.lines))


@dataclass
class _Record:
    """A document or a topic, as its tags in order and the text that follows each of them."""

    line: int
    attributes: dict[str, str | None]
    tags: list[str]
    """Their names, such as `title` and `/title`. The first is the record's own."""
    texts: list[str] = field(default_factory=lambda: [""])

    def text(self, names: Collection[str], remove: bool = False) -> str:
        """The text of these elements. One that is never closed ends at the next tag."""
        found: list[str] = []
        end = 0
        for start, tag in enumerate(self.tags):
            if start > end and tag in names:
                closed = f"/{tag}" in self.tags[start:]
                end = self.tags.index(f"/{tag}", start) - 1 if closed else start
                found += self.texts[start : end + 1]
                if remove:
                    self.texts[start : end + 1] = [""] * (end + 1 - start)
        return _joined(found)

    def as_document(self) -> dict[str, str]:
        number = self.text(["docno"], remove=True)
        self.text(NOT_TEXT, remove=True)
        title = self.text(TITLES, remove=True)
        return {"id": number.partition(" ")[0], "title": title, "text": _joined(self.texts)}

    def as_topic(self) -> dict[str, str]:
        names = dict.fromkeys(tag for tag in self.tags[1:] if not tag.startswith("/"))
        fields = {name: _LABEL.sub("", self.text([name])) for name in names}
        ids = [fields.pop(name, None) or self.attributes.get(name) for name in TOPIC_IDS]
        number = next(filter(None, ids), "")
        titles = [fields[name] for name in fields if name in TOPIC_TEXTS]
        text = _joined(titles) or fields.get("text") or _joined(self.texts[:1])
        written = number.partition(" ")[0]
        return fields | {"id": _PADDING.sub("", written), AS_WRITTEN: written, "text": text}


class _Parser(HTMLParser):
    """Collects a row for each record."""

    # In HTML these elements hold no tags, so an open <title> would swallow the rest of the file.
    CDATA_CONTENT_ELEMENTS = RCDATA_CONTENT_ELEMENTS = ()  # type: ignore[misc]

    def __init__(self, path: str | Path) -> None:
        super().__init__()
        self.path = path
        self.rows: list[dict[str, str]] = []
        self.lines: list[int] = []
        self.record: _Record | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self.record is None:
            if tag in RECORDS:
                self.record = _Record(self.getpos()[0], dict(attrs), [tag])
        elif tag == self.record.tags[0]:
            self.refuse_open_record()
        else:
            self.record.tags.append(tag)
            self.record.texts.append("")

    def handle_endtag(self, tag: str) -> None:
        if self.record is None:
            return
        if tag != self.record.tags[0]:
            self.record.tags.append(f"/{tag}")
            self.record.texts.append("")
            return
        row = self.record.as_document() if tag == "doc" else self.record.as_topic()
        if not row["id"]:
            message = f"This <{tag}> has no <DOCNO> or <num>. Give it one."
            raise FileError(self.path, message, self.record.line)
        self.rows.append(row)
        self.lines.append(self.record.line)
        self.record = None

    def handle_data(self, data: str) -> None:
        if self.record is not None:
            self.record.texts[-1] += data

    def unknown_decl(self, data: str) -> None:
        """A CDATA section is text as it was written, before its bare marks were escaped."""
        self.handle_data(data.removeprefix("CDATA[").replace("&lt;", "<").replace("&amp;", "&"))

    def refuse_open_record(self) -> None:
        if self.record is not None:
            tag = self.record.tags[0]
            message = f"This <{tag}> has no </{tag}>. Add it, or check that the file is whole."
            raise FileError(self.path, message, self.record.line)


def _joined(texts: list[str]) -> str:
    return " ".join(" ".join(texts).split())
