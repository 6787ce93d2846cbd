"""Write a simulated collection in the layout of each reader of venue data."""

import json
from pathlib import Path

import polars as pl

from neurank.data.collection import Collection, VenueData
from neurank.data.formats.trec_files import write_qrels


def write_tables(collection: Collection, folder: Path) -> None:
    folder.mkdir()
    categories = collection.listings.unique("venue", keep="first").select(
        "venue", pl.col("categories").list.join("|")
    )
    collection.venues.join(categories, on="venue").write_csv(folder / "venues.csv")
    collection.reviews.drop("source", "order").drop_nulls().write_csv(folder / "ratings.csv")
    collection.people.write_csv(folder / "people.csv")
    collection.friends.write_csv(folder / "friends.csv")


def write_trec2014(collection: Collection, folder: Path) -> None:
    folder.mkdir()
    venues = collection.venues.rename({"venue": "id"})
    examples = venues.select("id", title="name", description="description", url="url")
    examples.write_csv(folder / "examples2014.csv")
    venues.select("id", "city").write_csv(folder / "venues.csv")
    rating = pl.col("rating") - 1
    collection.history.select(
        id="query", attraction_id="venue", description=rating, website=rating
    ).write_csv(folder / "profiles2014.csv")


def write_trec(data: VenueData, folder: Path) -> None:
    """One folder that is both a `trec` and a `cross_platform` collection."""
    [collection] = data.collections
    (folder / "crawl").mkdir(parents=True)
    write_qrels(data.labels, folder / "qrels.txt")
    preference = pl.struct("tags", documentId="venue", rating=pl.col("rating") - 1)
    rated = collection.history.group_by("query").agg(preferences=preference)
    offered = collection.candidates.group_by("query").agg(candidates="venue")
    person = pl.struct("preferences", id="person")
    collection.requests.join(rated, on="query").join(offered, on="query").select(
        "candidates", id="query", body=pl.struct("season", "group", person=person)
    ).write_ndjson(folder / "requests.jsonl")

    review = pl.struct("person", "rating", "text", user_id="person", comment="text")
    said = collection.reviews.group_by("venue").agg(reviews=review)
    listed = collection.listings.unique("venue", keep="first").join(said, on="venue")
    source = pl.struct("categories", "keywords", "reviews")
    listed.select(id="venue", sources=pl.struct(yelp=source)).write_ndjson(folder / "venues.jsonl")
    for venue, categories, reviews in listed.select("venue", "categories", "reviews").rows():
        yelp = {"categories": categories, "reviews_detail": reviews}
        (folder / "crawl" / f"{venue}.json").write_text(json.dumps({"Yelp": yelp}))
