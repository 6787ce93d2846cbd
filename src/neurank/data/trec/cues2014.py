"""The cities and categories of TREC 2014's examples, inferred from cues in their text.

The city is Chicago or Santa Fe, if the title, description or address mentions just one of them or
its state; or else that of the nearest id, as the examples are listed by city. The coordinates are
the city's centre. The 22 categories in 6 groups come from a model-written list of cue words.
"""

import logging
from pathlib import Path

import numpy as np
import polars as pl

from neurank.errors import FileError

CITIES = {
    "Chicago": ("IL", 41.85, -87.65, "chicago|illinois"),
    "Santa Fe": ("NM", 35.69, -105.94, "santa ?fe|new mexic"),
}
"""The cities of the track's examples: state, the centre's coordinates, and what gives one away."""

CATEGORIES = {
    "Food": {
        "Restaurant": "restaurant|cuisine|dining|diner|bistro|grill|menu|chef|eats|fare|food|grub",
        "Cafe": "caf[eé]|coffee|tea|teahouse|breakfast|brunch",
        "Bakery": "bakery|baking|pie|pastry|dessert|ice cream",
        "Fast Food": "burger|hot dog|sandwich|sandwiches|pizza|burrito|taco",
    },
    "Nightlife": {
        "Bar": "bar|pub|tavern|saloon|lounge|cocktail|brew|brewery|beer|ale",
        "Club": "club|nightclub|karaoke|dance floor|dj",
    },
    "Arts & Entertainment": {
        "Museum": "museum|planetarium|exhibit",
        "Art": "art|gallery|galleries|sculpture|painting",
        "Theatre": "theatre|theater|opera|comedy|drama|auditorium",
        "Music": "music|concert|jazz|blues|choir|symphony|orchestra",
        "Dance": "dance|dancing|ballet|ballroom",
        "Festival": "festival|fair|parade",
        "Spectator Sport": "baseball|football|basketball|hockey|stadium|rodeo",
        "Zoo": "zoo|aquarium",
    },
    "Outdoors & Recreation": {
        "Park": "^[^\\n]*\\bpark|garden|conservatory|beach",
        "Outdoor Sport": "ski|skiing|rafting|fishing|hiking|climbing|kayak|golf",
        "Spa": "spa|hot spring|resort",
    },
    "Sights": {
        "Landmark": "skyscraper|tower|pier|palace|monument|cemetery|landmark|historic",
        "Place of Worship": "church|cathedral|chapel|basilica|temple|mosque|synagogue",
        "Tour": "tour|guide|railway|railroad|cruise",
    },
    "Shopping": {
        "Shop": "shop|shopping|store|boutique|outlet|retail|antique|wear",
        "Market": "market|mall|mart",
    },
}
"""Two levels of categories, each with the words that imply it. A park must be so in its title,
as districts are named after parks."""

log = logging.getLogger(__name__)


def inferred_listings(examples: pl.DataFrame) -> pl.DataFrame:
    """A listing for each example, with the categories that its name and description imply."""
    implied = [
        pl.when(_mentions(["name", "description"], rf"\b({words})s?\b")).then(pl.lit(name))
        for group, kinds in CATEGORIES.items()
        for kind, words in kinds.items()
        for name in (group, kind)
    ]
    categories = pl.concat_list(implied).list.drop_nulls().list.unique().list.sort()
    return examples.select("venue", source=pl.lit("inferred"), categories=categories)


def with_cities(path: str | Path, examples: pl.DataFrame) -> pl.DataFrame:
    """Fill in cities, and for a known city its state and the coordinates of its centre."""
    if lacking := examples["city"].null_count():
        log.warning("The cities of %d examples are inferred from their text and ids.", lacking)
        examples = _inferred_cities(path, examples)
    return examples.with_columns(
        pl.col(name).fill_null(
            pl.col("city").replace_strict({c: CITIES[c][i] for c in CITIES}, default=None)
        )
        for i, name in enumerate(("state", "latitude", "longitude"))
    )


def _inferred_cities(path: str | Path, examples: pl.DataFrame) -> pl.DataFrame:
    """The one city that an example mentions, or else that of the nearest id that has one."""
    named = pl.concat_list(
        pl.when(_mentions(["name", "description", "url"], cue)).then(pl.lit(city))
        for city, (*_, cue) in CITIES.items()
    ).list.drop_nulls()
    examples = examples.sort(pl.col("venue").str.len_chars(), "venue").with_columns(
        pl.col("city").fill_null(pl.when(named.list.len() == 1).then(named.list.first()))
    )
    known = np.flatnonzero(examples["city"].is_not_null())
    if not len(known):
        raise FileError(
            path, f"No example mentions {' or '.join(CITIES)}. Add a venues.csv with id and city."
        )
    nearest = known[np.searchsorted((known[1:] + known[:-1]) / 2, np.arange(len(examples)))]
    return examples.with_columns(pl.col("city").gather(nearest))


def _mentions(columns: list[str], pattern: str) -> pl.Expr:
    text = pl.concat_str(pl.col(columns).fill_null(""), separator="\n")
    return text.str.to_lowercase().str.contains(pattern)
