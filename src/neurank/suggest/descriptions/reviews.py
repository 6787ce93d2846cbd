"""Passages of a venue's reviews that could serve as its description.

Five passages come from the 40 latest positive reviews. They are whole sentences without a first
person, a story or a complaint.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from neurank.data.collection import Collection
from neurank.suggest.descriptions.text_features import opinion, words_of
from neurank.suggest.text import name_key, sentences
from neurank.suggest.venue import Venue

REVIEWS, PASSAGES = 40, 5
"""For each venue: how many of the latest liked reviews are read, and how many passages kept."""
SHORTEST, LONGEST = 90, 320

_ABOUT_THE_VISIT = re.compile(
    r"\b(i|im|ive|me|my|mine|we|us|ours?|he|she|him|his|her|was|were|had|got|came|went|ordered|"
    r"tried|today|tonight|yesterday|again|yelp\w*|review\w*|stars?|update|thanks?|congrats|closed|"
    r"wait|wish|sour note|unfortunately|downside|"
    r"but|though|however|only|not|lol|omg|will|would)\b|n['’]t\b",
    re.IGNORECASE,
)
_UNTIDY = re.compile(r"[?*\ufffd]|[.!]{2}|[:;]-?[()DP]|\s[,.!]|[.!] ?[a-z]|\b[A-Z]{4,}\b|\w\(")
_REFERS_BACK = re.compile(
    r"(and|also|so|or|plus|then|it|its|that|these|those|both|all|either|other|another|oh|anyw\w+|"
    r"overall|as|which|since|even|just|especially|second|third|lastly|finally|well|yes|now)\b"
    r"|.*\b(also|as well|the other)\b",
    re.IGNORECASE,
)
_IMPLIED_FIRST_PERSON = re.compile(
    r"(also |absolutely |always |really |just )?(have|been|fan|loved?|liked?|enjoyed|stopped|"
    r"going|glad|hope|found|highly|definitely)\b",
    re.IGNORECASE,
)
_COMMON = frozenset(
    words_of(
        "about also always amazing awesome best come definitely delicious ever every excellent "
        "food friendly from good great have here just like love nice place pretty really service "
        "some staff that their them there they this very well what when will with your"
    )
)


def liked_reviews(collection: Collection, venues: Iterable[str]) -> dict[str, list[str]]:
    """The texts of each venue's latest reviews that are above the middle or have no rating."""
    liked = (pl.col("rating") > collection.review_scale.middle).fill_null(True)
    reviews = (
        collection.reviews.filter(liked, pl.col("venue").is_in(list(venues)))
        .drop_nulls("text")
        .sort("venue", "date", "text", descending=True, nulls_last=True)
        .group_by("venue")
        .agg(pl.col("text").head(REVIEWS))
    )
    return dict(reviews.rows())


def review_passages(venue: Venue, reviews: Sequence[str]) -> list[str]:
    """Runs of sentences about the place rather than a visit, the most typical of it first.

    A passage is typical if it names the venue or its kind, and what its other reviewers name.
    """
    mentions = Counter(word for review in reviews for word in _topics(review))
    own = set(name_key(" ".join([venue.name, *venue.categories])).split())

    def typicality(passage: str) -> tuple[float, str]:
        topics = _topics(passage)
        shared = sum(math.log(mentions[word]) for word in sorted(topics) if word in mentions)
        fit = (shared + 4 * min(len(topics & own), 2)) / math.sqrt(len(passage))
        return fit, passage

    passages = {passage for review in reviews for passage in _passages(review)}
    full = [passage for passage in passages if len(passage) >= SHORTEST]
    ranked = sorted(full or passages, key=typicality, reverse=True)
    return ranked[:PASSAGES] or [review for review in reviews[:1] if review.strip()]


def _passages(review: str) -> Iterator[str]:
    run = ""
    for sentence in [*sentences(review[:5000]), ""]:
        usable = _is_self_contained(sentence)
        if usable and run and len(run) + len(sentence) < LONGEST:
            run += f" {sentence}"
            continue
        if len(run) >= SHORTEST // 3:
            yield run
        run = sentence if usable and not _REFERS_BACK.match(sentence) else ""


def _is_self_contained(sentence: str) -> bool:
    whole = sentence[:1].isupper() and sentence[-1] in ".!" and 8 <= len(sentence) < LONGEST
    if not whole or sentence.count("(") != sentence.count(")") or _UNTIDY.search(sentence):
        return False
    personal = _IMPLIED_FIRST_PERSON.match(sentence) or _ABOUT_THE_VISIT.search(sentence)
    return not personal and not opinion([words_of(sentence)])[1]


def _topics(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]{4,}", text.lower())) - _COMMON
