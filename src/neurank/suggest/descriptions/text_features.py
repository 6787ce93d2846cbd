"""What the description trees see of a text.

    exclamations, questions, dollars, length   counts of `!`, `?`, `$` and characters
    timespan                  years between the earliest and latest year named, from 1500 to 2049
    grammatical               the share of sentences that Link Grammar parses whole, where Xu and
                              Callan used the Stanford parser; the built-in trees do not use it
    PARTS_OF_SPEECH           shares of the words, by TextBlob's tagger
    commendatory, derogatory  shares of VADER's adjectives and adverbs with a valence of 1.5 or
                              more either way, and of a short list for places

These are not in the paper:

    WORD_LISTS                shares of the words
    names_venue               the share of the venue's name that occurs
    finished                  whether the text ends as a sentence
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from textblob.en import parser
from vaderSentiment.vaderSentiment import NEGATE, SentimentIntensityAnalyzer

from neurank.suggest.descriptions.grammar import grammatical_shares
from neurank.suggest.text import name_key, sentences

PARTS_OF_SPEECH = {
    "nouns": ("NN", "NNS"),
    "proper_nouns": ("NNP", "NNPS"),
    "numbers": ("CD",),
    "adjectives": ("JJ",),
    "comparatives": ("JJR",),
    "superlatives": ("JJS",),
}
WORD_LISTS = {
    "first_person": "i i'm i've i'd i'll me my myself",
    "second_person": "you you're you'll you've your",
    "housekeeping": "account apply browser call cancel cancellation click closed contact cookie "
    "cookies copyright download email enable error fax javascript log login newsletter notice "
    "password phone please policy privacy refund refunds register required reserved rights sign "
    "submit subscribe terms updated website",
}
PAPER = (
    *("exclamations", "questions", "timespan", "dollars", "length", "grammatical"),
    *(*PARTS_OF_SPEECH, "commendatory", "derogatory"),
)
FEATURES = (*PAPER, *WORD_LISTS, "names_venue", "finished")
"""Xu and Callan's features, and five that tell a description from a diary or a site's notices."""

# VADER's lexicon was made for social media, and lacks much of what is said of places.
PRAISE = (
    "acclaimed authentic award-winning breathtaking cozy crisp crispy famous flavorful friendly "
    "historic homemade iconic juicy picturesque renowned scenic spacious spectacular stunning tasty"
)
BLAME = "bland cramped crowded greasy mediocre overcooked overpriced rundown slow soggy stale"
STRONG = 1.5
"""The valence, out of 4, from which a word of VADER's commends or derogates."""
_WORD = re.compile(r"\w+(?:['.,-]\w+)*")
_YEAR = re.compile(r"(?<![\d$.,-])(?:1[5-9]\d\d|20[0-4]\d)(?!\d)")
_LISTS = {name: frozenset(words.split()) for name, words in WORD_LISTS.items()}
_NEGATIONS = frozenset([*NEGATE, "no"])


def feature_matrix(
    texts: Sequence[str], names: Sequence[str], features: Sequence[str]
) -> NDArray[np.float32]:
    """A row for each text and the name of its venue, and a column for each of `features`."""
    rows = [text_features(text, name) for text, name in zip(texts, names, strict=True)]
    if "grammatical" in features:
        for row, share in zip(rows, grammatical_shares(texts), strict=True):
            row["grammatical"] = share
    values = [[row[feature] for feature in features] for row in rows]
    return np.array(values, np.float32).reshape(len(rows), len(features))


def text_features(text: str, name: str = "") -> dict[str, float]:
    """Every feature but `grammatical`. Those that count kinds of word are shares of all words."""
    tokenised = [words_of(sentence) for sentence in sentences(text)]
    words = [word.lower() for sentence in tokenised for word in sentence]
    tags = Counter(tag for sentence in tokenised for _, tag in parser.find_tags(sentence))
    years = [int(year) for year in _YEAR.findall(text)]
    commendatory, derogatory = opinion(tokenised)
    counts = {
        **{part: sum(tags[tag] for tag in wanted) for part, wanted in PARTS_OF_SPEECH.items()},
        **{kind: sum(word in listed for word in words) for kind, listed in _LISTS.items()},
        "commendatory": commendatory,
        "derogatory": derogatory,
    }
    own = set(name_key(name).split())
    return {
        "exclamations": text.count("!"),
        "questions": text.count("?"),
        "timespan": max(years, default=0) - min(years, default=0),
        "dollars": text.count("$"),
        "length": len(text),
        **{kind: count / max(len(words), 1) for kind, count in counts.items()},
        "names_venue": len(own.intersection(name_key(text).split())) / max(len(own), 1),
        "finished": bool(re.search(r"(?<![. ])[.!?][\"”)]?$", text)),
    }


def words_of(sentence: str) -> list[str]:
    """The words and numbers, a contraction being one."""
    return _WORD.findall(sentence.replace("’", "'"))


def opinion(tokenised: Sequence[Sequence[str]]) -> tuple[float, float]:
    """The commendatory and the derogatory terms in sentences of words.

    Praise within three words of a negation is half a derogatory term, and negated blame is neither.
    """
    commendatory = derogatory = 0.0
    for sentence in tokenised:
        words = [word.lower() for word in sentence]
        for index, word in enumerate(words):
            if sign := _signs().get(word):
                negated = not _NEGATIONS.isdisjoint(words[max(index - 3, 0) : index])
                commendatory += sign > 0 and not negated
                derogatory += (sign > 0) / 2 if negated else sign < 0
    return commendatory, derogatory


@cache
def _signs() -> dict[str, int]:
    """1 or -1 for each adjective and adverb that takes a side."""
    signs = {
        word: 1 if valence > 0 else -1
        for word, valence in SentimentIntensityAnalyzer().lexicon.items()
        if abs(valence) >= STRONG and parser.find_tags([word])[0][1].startswith(("JJ", "RB"))
    }
    return signs | dict.fromkeys(PRAISE.split(), 1) | dict.fromkeys(BLAME.split(), -1)
