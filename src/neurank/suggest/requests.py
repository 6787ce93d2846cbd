"""The requests that `neurank suggest` answers: the data's own, or that of a profile."""

import logging
from pathlib import Path

import polars as pl

from neurank.data.collection import SCHEMAS, Collection, RatingScale, VenueData
from neurank.data.matching import check_match
from neurank.data.tables.folder import Folder
from neurank.data.tables.venues import venues_of
from neurank.errors import NeurankError
from neurank.study.nodes import build, with_defaults
from neurank.study.parts import read_data
from neurank.suggest.config import SuggestConfig
from neurank.suggest.profile import request_for

log = logging.getLogger(__name__)


def load_requests(config: SuggestConfig) -> VenueData:
    """The data's own requests, judged or not, or else that of the profile."""
    node, folder = with_defaults(config.data, "data"), None
    if config.options["data"] == "tables":
        keys = ("files", "columns", "encoding", "decimal", "date_format")
        how = {key: build(node[key], f"data.{key}") for key in keys}
        folder = Folder(Path(node["path"]), header=node["header"] or {}, **how)
        if config.profile is None and not folder.paths("ratings"):
            raise NeurankError(f"{folder.path} has no ratings. Give someone's with profile=FILE.")
    if folder and config.profile is not None:
        places = read_places(folder, build(node["scale"], "data.scale"), node["strict"])
    else:
        data = read_data({**node, "judged": False} if "judged" in node else node)
        if not isinstance(data, VenueData):
            raise NeurankError("This data holds features but no places. Use `neurank score`.")
        if config.profile is None:
            return data
        places = data.collections[0]
    return request_for(config.profile, places, config.city, config.context, config.profile_encoding)


def read_places(folder: Folder, scale: RatingScale, strict: bool = True) -> Collection:
    """A `tables` folder with nothing held out: its venues, and any ratings and reviews.

    Unless `strict`, a rating off the scale is reported and left out, in place of an error.
    """
    venues, listings = venues_of(folder, published=True)
    parts = [pl.DataFrame(schema=SCHEMAS["reviews"])]
    for table in (*folder.tables("ratings"), *folder.tables("reviews")):
        texts = dict.fromkeys(("person", "text", "source"), "texts")
        columns = folder.optional(table, **texts, rating="numbers", date="dates")
        rows = pl.DataFrame({"venue": table.ids(folder.need(table, "venue")), **columns})
        check_match(table.path, rows.select("venue"), venues.select("venue"), "the venues table")
        if others := len(rows.join(venues, on="venue", how="anti")):
            log.warning("%s: %d of %d rows are of unknown venues.", table.path, others, len(rows))
        if column := folder.find(table, "rating"):
            beyond = ~rows["rating"].is_between(scale.low, scale.high).fill_null(True)
            problem = f"is outside the scale of {scale.low:g} to {scale.high:g}"
            remedy = "Set data.scale.low and data.scale.high, or give data.strict=false."
            table.refuse(beyond & strict, column, problem, remedy)
            if beyond.any():
                log.warning("%s", table.fault(beyond, column, problem, "Such rows are left out."))
            rows = rows.filter(~beyond)
        parts.append(rows)
    folder.check_columns()
    reviews = pl.concat(parts, how="diagonal")
    # A rating and its review may be in two tables.
    signed = reviews.drop_nulls("person").sort("date", "rating", "text").group_by("venue", "person")
    reviews = pl.concat(
        [signed.agg(pl.all().drop_nulls().last()), reviews.filter(pl.col("person").is_null())],
        how="diagonal",
    )
    return Collection(
        venues=venues, listings=listings, reviews=reviews, scale=scale, review_scale=scale
    )
