"""Strangers' text, made fit to show: one line, whole sentences, a bounded length."""

import re
import unicodedata

DESCRIPTION_LENGTH = 512

_UNSEEN = re.compile(r"[\x00-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff]")
_SENTENCE_END = re.compile(r"""[.!?…]+["”’')]*\s+(?=["“(]?[^\W_a-z])|[。！？]""")  # noqa: RUF001
_ABBREVIATION = re.compile(r"\b(?:[A-Z]|St|Mt|Ft|Dr|Mrs?|Ms|Jr|Ave|Rd|Blvd|No|Co|Inc|vs|[ap]\.m)$")


def one_line(text: str) -> str:
    """`text` without line breaks, runs of spaces, or characters that steer a terminal."""
    return " ".join(_UNSEEN.sub(" ", text).split())


def sentences(text: str) -> list[str]:
    """The sentences of `text`, each on one line."""
    text, found, start = one_line(text), [], 0
    for end in _SENTENCE_END.finditer(text):
        before = text[max(end.start() - 6, 0) : end.start()]
        if not (end[0][0] == "." and _ABBREVIATION.search(before)):
            found.append(text[start : end.end()].strip())
            start = end.end()
    return [*found, rest] if (rest := text[start:].strip()) else found


def cut(text: str, limit: int) -> str:
    """At most `limit` characters: whole sentences if they fill a third, or else whole words."""
    text = one_line(text)
    if len(text) <= limit:
        return text
    end = 0
    for sentence in sentences(text[: 2 * limit + 4]):
        if (reach := text.index(sentence, end) + len(sentence)) > limit:
            break
        end = reach
    if end > limit // 3:
        return text[:end]
    return text[:limit].rsplit(" ", 1)[0][: limit - 1].rstrip(",;:-– ") + "…"


def web_address(text: str) -> str:
    """The first URL in `text`, with a scheme; empty if it is no http or https address."""
    text = one_line(text)
    if re.fullmatch(r"\S+\.\w+/[\w /-]+\.(html?|php|aspx?|pdf)", text):  # A page name with spaces.
        text = text.replace(" ", "%20")
    url = re.split(r";? |;(?=http|www)", text)[0]
    if re.match(r"https?://[^/]", url, re.IGNORECASE):
        return url
    return f"http://{url}" if re.match(r"\w[\w-]*(\.[\w-]+)+(:\d+)?([/?#]|$)", url) else ""


def name_key(name: str) -> str:
    """A name without its case, accents, punctuation or article, for telling if two are one."""
    letters = re.sub(r"[\u0300-\u036f'’.]", "", unicodedata.normalize("NFKD", name.casefold()))
    spaced = re.sub(r"[^\w ]|_", _space_for_sign, letters)
    words = [word for word in spaced.split() if word not in ("the", "and")]
    return " ".join(words) or name.strip().casefold()


def _space_for_sign(match: re.Match[str]) -> str:
    """The marks of scripts such as Devanagari are no word characters to `re`, but must stay."""
    return " " if unicodedata.category(match[0])[0] in "PSZC" else match[0]
