"""Xu and Callan's three groups of categories, of which readers expect different descriptions."""

from collections.abc import Iterable
from functools import lru_cache

from neurank.suggest.text import name_key

_WORDS = {
    "spending": "amusement arcade bakery bar bistro bowling brewery cafe casino cinema club coffee "
    "cream diner food grill hotel mall market movie nightclub nightlife pizza pub restaurant shop "
    "shopping spa stadium store theme winery",
    "culture": "abbey archaeological architecture art artgallery basilica capitol castle cathedral "
    "cemetery chapel church college concert cultural fort gallery heritage historic historical "
    "historicsite history landmark library memorial monument mosque museum opera palace "
    "planetarium ruin sculpture shrine synagogue temple theater theatre townhall "
    "university worship",
    "nature": "aquarium arboretum beach botanical campground canyon cave conservatory falls forest "
    "garden hiking island lake mountain natural nature outdoor park peak preserve reserve river "
    "sanctuary scenic trail viewpoint waterfall wetland wildlife zoo",
}
GROUPS = tuple(_WORDS)
_GROUP_OF = {word: group for group, words in _WORDS.items() for word in words.split()}


def group_of(categories: Iterable[str], name: str = "") -> str:
    """The group that most categories point to; failing that the name; failing that `spending`.

    A tie goes to the earlier of `GROUPS`, so a theme park is for spending and not for nature.
    """
    votes = [_vote(category) for category in categories]
    return max(GROUPS, key=(votes if any(votes) else [_vote(name)]).count)


@lru_cache(maxsize=4096)
def _vote(phrase: str) -> str | None:
    words = name_key(phrase).split()
    stems = [*words, *(word.replace("ies", "y").removesuffix("s") for word in words)]
    found = {_GROUP_OF.get(stem) for stem in stems}
    return next((group for group in GROUPS if group in found), None)
