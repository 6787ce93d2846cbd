"""Find the records, from one source or several, that are one place.

The surer and nearer pairs are joined first, within the distances below. Names are compared without
case, accents, punctuation, "the" and "and". A record without coordinates joins the one other place
of its name, if there is only one.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from scipy.spatial import KDTree

from neurank.data.geography import EARTH_RADIUS_KM, on_sphere
from neurank.suggest.places.area import kilometres
from neurank.suggest.places.place import Place
from neurank.suggest.text import name_key

SAME_ENTITY, SAME_NAME, PART_OF_NAME, SAME_SOURCE = 2.0, 0.3, 0.075, 0.04
"""Kilometres within which two records are one place: with one Wikidata id; with one name; with
one name inside the other; and with one name in one source, where two are mostly two branches."""


def merge(places: Iterable[Place]) -> list[list[Place]]:
    """The records in groups, one per place. Their order in the input changes nothing."""
    distinct = {(place.source, place.id): place for place in places}
    records = [distinct[key] for key in sorted(distinct)]
    names = [name_key(place.name) for place in records]
    groups = {index: [index] for index in range(len(records))}
    owner = list(groups)

    def join(one: int, other: int) -> None:
        for index in (moved := groups.pop(other)):
            owner[index] = one
        groups[one] += moved

    for doubt, distance, one, other in sorted(_matches(records, names)):
        ours, theirs = (groups[owner[index]] for index in (one, other))
        shared = {records[i].source for i in ours} & {records[i].source for i in theirs}
        if ours is not theirs and (not shared or (doubt < 2 and distance <= SAME_SOURCE)):
            join(owner[one], owner[other])
    namesakes = defaultdict(list)
    for index, name in enumerate(names):
        namesakes[name].append(index)
    for same in namesakes.values():
        # A record without a point joins its namesake only if that leaves no doubt.
        located = {owner[index] for index in same if records[index].point}
        if len(located) <= 1:
            home = next(iter(located), owner[same[0]])
            for stray in sorted({owner[index] for index in same} - {home}):
                join(home, stray)
    return [[records[index] for index in sorted(group)] for group in groups.values()]


def _matches(records: list[Place], names: list[str]) -> Iterator[tuple[int, float, int, int]]:
    """Likely pairs: the doubt (0 to 2), their distance, and their two indices."""
    points = {index: place.point for index, place in enumerate(records) if place.point}
    if not points:
        return
    indices, space = list(points), on_sphere(np.array(list(points.values())))
    words = [frozenset(name.split()) for name in names]
    for a, b in KDTree(space * EARTH_RADIUS_KM).query_pairs(SAME_NAME):
        one, other = indices[a], indices[b]
        if words[one] <= words[other] or words[other] <= words[one]:
            distance = kilometres(points[one], points[other])
            if words[one] == words[other]:
                yield 1, distance, one, other
            elif distance <= PART_OF_NAME and records[one].source != records[other].source:
                yield 2, distance, one, other
    entities: dict[str, int] = {}
    for index, point in points.items():
        first = entities.setdefault(records[index].wikidata, index)
        if records[index].wikidata and kilometres(points[first], point) <= SAME_ENTITY:
            yield 0, 0.0, first, index
