"""Choose each venue's description from all the texts about it.

Each text is cut to 512 characters. A website's text that scores below -0.5 is dropped, and a place
with no text gets a sentence that lists its categories.
"""

from collections.abc import Mapping, Sequence

from neurank.data.collection import Collection
from neurank.progress import track
from neurank.suggest.descriptions.groups import group_of
from neurank.suggest.descriptions.reviews import liked_reviews, review_passages
from neurank.suggest.descriptions.trees import DescriptionTrees
from neurank.suggest.text import DESCRIPTION_LENGTH, cut
from neurank.suggest.venue import Description, Venue

UNSATISFYING = -0.5
"""A site's text that scores below this, such as a cookie notice, is worse than none."""


def describe(
    venues: Sequence[Venue],
    collections: Sequence[Collection],
    trees: DescriptionTrees,
    fetched: Mapping[str, Sequence[Description]] | None = None,
) -> dict[str, Description]:
    """By venue id, the text that the trees score highest.

    Of equals the first wins: the data's own, then the `fetched` ones, then the reviews'.
    """
    reviews: dict[str, list[str]] = {}
    pool = []
    for collection in collections:
        reviews |= liked_reviews(collection, (venue.id for venue in venues))
    for venue in track(venues, "Choosing descriptions"):
        passages = review_passages(venue, reviews.get(venue.id, []))
        for text, source in (
            (venue.description, "data"),
            *(fetched or {}).get(venue.id, []),
            *((passage, "review") for passage in passages),
        ):
            # Two characters are left for the quotation marks around a reviewer's words.
            if shown := cut(text, DESCRIPTION_LENGTH - 2 * (source == "review")):
                pool.append((venue, Description(shown, source)))
    groups = {venue.id: group_of(venue.categories, venue.name) for venue in venues}
    scores = trees.score(
        [description.text for _, description in pool],
        [venue.name for venue, _ in pool],
        [groups[venue.id] for venue, _ in pool],
    )
    best: dict[str, Description] = {}
    for index in (-scores).argsort(kind="stable"):
        venue, (text, source) = pool[index]
        if source != "website" or scores[index] >= UNSATISFYING:
            shown = f"“{text}”" if source == "review" else text
            best.setdefault(venue.id, Description(shown, source))
    return {venue.id: best.get(venue.id) or _from_categories(venue) for venue in venues}


def _from_categories(venue: Venue) -> Description:
    subject = f"{venue.name or 'This place'}{f', in {venue.city},' if venue.city else ''}"
    kinds = ", ".join(venue.categories[:4])
    text = f"{subject} is listed under {kinds}." if kinds else f"{subject} has no description."
    return Description(cut(text, DESCRIPTION_LENGTH), "categories")
