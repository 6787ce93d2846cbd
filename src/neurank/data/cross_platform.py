"""Aliannejadi and Crestani's collection: TREC requests with Yelp and Foursquare attributes."""

from pathlib import Path

from neurank.data.collection import VenueData
from neurank.data.trec.assembly import assemble, required
from neurank.data.trec.requests import RowsByTable, read_requests
from neurank.errors import FileError
from neurank.io.ids import parse_id
from neurank.io.records import Record, read_records
from neurank.progress import track
from neurank.settings import InputFile, Positive, checked

YELP_DATE = "%m/%d/%Y"
"""How Yelp's pages spell a date. ISO dates are read as well."""


@checked("data")
def read_cross_platform(
    path: InputFile, relevant_from: Positive | None = None, judged: bool = True
) -> VenueData:
    """Read TREC requests with a JSON file per venue.

    Args:
        path: A folder of `requests.jsonl`, `qrels.txt` and, at any depth, the venues' files, each
            named by its TREC id.
        relevant_from: As for `read_trec`.
        judged: As for `read_trec`.

    Returns:
        The collection, and its labels if there are qrels.
    """
    folder = Path(path).expanduser()
    rows = read_requests(required(folder, "requests"))
    named = {row["venue"] for name in ("history", "candidates") for row in rows[name]}
    for venue, file in track(_venue_files(folder, named).items(), "Reading venues"):
        record, *others = read_records(file)
        if others:
            raise others[0].error("A second object begins here. Keep one venue in each file.")
        if record.fields and not {"yelp", "foursquare"} & record.fields.keys():
            raise record.error("It has neither 'Yelp' nor 'Foursquare'. Write {} for no data.")
        rows["venues"].append({"venue": venue})
        if (yelp := record.child("Yelp")).fields:
            _add_yelp(rows, venue, yelp)
        if (foursquare := record.child("Foursquare")).fields:
            _add_foursquare(rows, venue, foursquare)
    return assemble(folder, rows, relevant_from, judged, YELP_DATE)


def _venue_files(folder: Path, venues: set[str]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for file in sorted(folder.rglob("*")):
        venue = parse_id(file.name.removesuffix(".gz").removesuffix(".json")) or ""
        if venue in venues and file.is_file() and found.setdefault(venue, file) != file:
            raise FileError(file, f"{found[venue]} is the same venue's. Keep one of the two.")
    if not found:
        message = f"No file is named after a venue of the requests, such as {min(venues)}.json."
        raise FileError(folder, f"{message} Put the venues' files in this folder or below it.")
    return found


def _add_yelp(rows: RowsByTable, venue: str, yelp: Record) -> None:
    ids = {"venue": venue, "source": "yelp"}
    rows["listings"].append(
        {
            **ids,
            "categories": list(
                dict.fromkeys(yelp.texts("categories") + yelp.texts("subcategories"))
            ),
            "rating": yelp.number("overall_rating", 0, 5) or None,
            "rating_count": yelp.number("total_review_number", 0),
        }
    )
    for review in yelp.children("reviews_detail", "comment"):
        person = review.optional_id("user_id")
        rows["reviews"].append(
            {
                **ids,
                "person": person,
                **review.date("date"),
                "rating": review.number("rating", 1, 5),
                "text": review.text("comment"),
            }
        )
        if person:
            count = review.number("user_review_cnt", 0)
            rows["people"].append({"person": person, "review_count": count})


def _add_foursquare(rows: RowsByTable, venue: str, foursquare: Record) -> None:
    """Foursquare rates a venue out of 10, which is halved here. Its tips have no rating."""
    ids = {"venue": venue, "source": "foursquare"}
    rating = foursquare.number("overall_rating", 0, 10)
    rows["listings"].append(
        {
            **ids,
            "categories": foursquare.texts("categories"),
            "keywords": foursquare.texts("keywords"),
            "rating": rating / 2 if rating else None,
        }
    )
    tips = foursquare.children("reviews_detail", "comment")
    rows["reviews"] += [{**ids, "text": tip.text("comment")} for tip in tips]
