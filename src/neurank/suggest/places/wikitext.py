"""The listings and bold names of a Wikivoyage article, in English, French or German."""

import hashlib
import re
from collections.abc import Iterator

import mwparserfromhell
from mwparserfromhell.nodes import Template
from mwparserfromhell.wikicode import Wikicode

from neurank.suggest.places.place import Place, point_of
from neurank.suggest.text import name_key, sentences

LANGUAGES = ("en", "fr", "de")
KINDS = {
    "attraction": ("see", "voir", "sehenswürdigkeiten"),
    "activity": ("do", "faire", "aktivitäten"),
    "shopping": ("buy", "acheter", "einkaufen"),
    "restaurant": ("eat", "manger", "küche"),
    "bar": ("drink", "sortir", "boire", "nachtleben"),
}
"""A category, and the words that name it as a template, a type or a section's first word.
Sections on travel and lodging are not read."""
GENERAL_TEMPLATES = ("listing", "vcard", "marker")
FIELDS = {
    "name": ("name", "nom"),
    "url": ("url",),
    "description": ("content", "description"),
    "wikidata": ("wikidata",),
    "latitude": ("lat", "latitude"),
    "longitude": ("long", "longitude"),
    "type": ("type",),
}
_CATEGORY = {word: category for category, words in KINDS.items() for word in words}
_PICTURE = re.compile(r"(file|image|fichier|datei|bild):", re.IGNORECASE)


def read_article(title: str, wikitext: str) -> tuple[list[Place], list[Place]]:
    """An article's listings, and its bold names, which may or may not be places."""
    listings: list[Place] = []
    bold: list[Place] = []
    for section in mwparserfromhell.parse(wikitext).get_sections(levels=[2], include_lead=True):
        headings = section.filter_headings()
        words = name_key(_visible_text(headings[0].title)).split() if headings else []
        kinds = [kind for word, kind in _CATEGORY.items() if name_key(word) in words[:3]]
        category = kinds[0] if kinds else None
        listings += _listings(title, section, category)
        if category:
            bold += _bold_names(title, section, category)
    return listings, bold


def _listings(title: str, section: Wikicode, section_category: str | None) -> Iterator[Place]:
    for template in section.filter_templates():
        name = _visible_text(template.name).lower()
        if name not in _CATEGORY and name not in GENERAL_TEMPLATES:
            continue
        fields = {field: _field(template, names) for field, names in FIELDS.items()}
        kind = fields["type"].lower()
        category = _CATEGORY.get(name) or _CATEGORY.get(kind) or section_category
        if category and fields["name"] and kind not in ("sleep", "go", "city", "vicinity"):
            point = point_of(fields["latitude"], fields["longitude"])
            yield Place(
                source="wikivoyage",
                id=_id(title, fields["name"], point),
                name=fields["name"],
                point=point,
                url=fields["url"],
                description=fields["description"],
                categories=[category, kind * (kind not in _CATEGORY)],
                wikidata=fields["wikidata"],
            )


def _bold_names(title: str, section: Wikicode, category: str) -> Iterator[Place]:
    prose = [text for line in _visible_text(section).splitlines() for text in sentences(line)]
    for tag in section.filter_tags(matches=lambda tag: tag.tag == "b"):
        name = _visible_text(tag.contents).strip(".,:;")
        if 2 < len(name) <= 80 and not name[0].islower():
            links = tag.contents.filter_external_links()
            about = (text for text in prose if text.removeprefix("The ").startswith(name))
            yield Place(
                source="wikivoyage",
                id=_id(title, name, None),
                name=name,
                url=str(links[0].url) if links else "",
                description=next(about, ""),
                categories=[category],
            )


def _field(template: Template, names: tuple[str, ...]) -> str:
    return next(
        (_visible_text(template.get(name).value) for name in names if template.has(name)), ""
    )


def _visible_text(code: Wikicode) -> str:
    """The text that a reader sees, less pictures and what templates would fill in."""
    copy = mwparserfromhell.parse(str(code))
    for link in copy.filter_wikilinks(recursive=False):
        if _PICTURE.match(str(link.title).strip()):
            copy.remove(link)
    return copy.strip_code().strip()


def _id(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:10]
