"""Find a TREC folder's files, and join its requests with their venues and qrels."""

import logging
from pathlib import Path
from typing import Any

import polars as pl

from neurank.data.collection import Collection, VenueData
from neurank.data.formats.trec_files import read_qrels
from neurank.data.ranking_set import LabelScale
from neurank.data.trec.requests import SCALE, RowsByTable, as_tables
from neurank.errors import FileError, NeurankError
from neurank.io.faults import refuse, shorten
from neurank.io.ids import near_misses, refuse_near_misses

log = logging.getLogger(__name__)


def find(folder: Path, *names: str) -> Path | None:
    """The first of `names` that is in the folder, in any letter case, gzipped or not."""
    present = {file.name.lower(): file for file in sorted(folder.iterdir())}
    spellings = (name + ending for name in names for ending in ("", ".gz"))
    return next((present[name] for name in spellings if name in present), None)


def required(folder: Path, stem: str) -> Path:
    """The folder's JSON file of this name."""
    if not folder.is_dir():
        raise FileError(folder, "This is not a folder. Name the one that holds requests.jsonl.")
    if found := find(folder, f"{stem}.jsonl", f"{stem}.json"):
        return found
    raise FileError(folder, f"There is no {stem}.jsonl here. Add it, or check data.path.")


def assemble(
    folder: Path,
    rows: RowsByTable,
    relevant_from: float | None,
    judged: bool,
    date_format: str | None = None,
) -> VenueData:
    """Join the rows that were read with the folder's qrels."""
    tables: dict[str, Any] = as_tables(rows, date_format)
    _check_venues(folder, tables)
    asked = tables["candidates"].join(tables["requests"], on="query")
    tables["reviews"] = _without_own_reviews(folder, tables["reviews"], asked)
    qrels = find(folder, "qrels.txt") if judged else None
    if qrels is None:
        return VenueData([Collection(**tables, scale=SCALE)])

    labels, offered = _labels(qrels, tables["candidates"].rename({"venue": "document"}))
    if unjudged := len(tables["requests"]) - labels["query"].n_unique():
        log.warning("%d unjudged requests are left out; data.judged=false keeps them.", unjudged)
        for name in ("requests", "history", "candidates"):
            tables[name] = tables[name].join(labels, on="query", how="semi")
    if negative := (labels["label"] < 0).sum():
        log.info("%d negative labels count as not relevant.", negative)
    scale = _scale(qrels, float(labels["label"].to_numpy().max()), offered, relevant_from)
    return VenueData([Collection(**tables, scale=SCALE)], labels.sort("query", "document"), scale)


def _check_venues(folder: Path, tables: dict[str, pl.DataFrame]) -> None:
    known = tables["venues"]["venue"]
    named = pl.concat([tables["history"]["venue"], tables["candidates"]["venue"]]).unique().sort()
    refuse_near_misses(required(folder, "requests"), "venue", named, known)
    unknown = (~named.is_in(known.implode())).sum()
    if unknown == len(named):
        raise FileError(
            folder,
            f"The requests name venues like '{shorten(named[0])}', but the venues have ids like "
            f"'{shorten(known[0])}', and none match. Use the same ids in both.",
        )
    if unknown:
        message = "%d of the %d venues that requests name have no attributes."
        log.warning(message, unknown, len(named))


def _without_own_reviews(folder: Path, reviews: pl.DataFrame, asked: pl.DataFrame) -> pl.DataFrame:
    """A person's review of their own candidate gives its label away."""
    written = reviews.select("venue", writer="person").drop_nulls()
    if pairs := near_misses(written["writer"], asked["person"]):
        doubtful = pl.DataFrame(pairs, ["writer", "person"], orient="row")
        refuse(
            folder,
            written.join(doubtful, on="writer").join(asked, on=["person", "venue"], how="semi"),
            "'{writer}' reviewed venue '{venue}', a candidate for '{person}'. If they are one "
            "person, the review gives the label away. Spell each person's id in one way.",
        )
    kept = reviews.join(asked, on=["person", "venue"], how="anti")
    if len(written):
        message = "%d reviews are by a person who has the venue as a candidate, and are left out."
        log.info(message, len(reviews) - len(kept))
    return kept


def _labels(qrels: Path, candidates: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """The judgements of the requests, and the label of each of their candidates."""
    judgements = read_qrels(qrels)
    for kind in ("query", "document"):
        refuse_near_misses(qrels, kind, judgements[kind], candidates[kind])
    labels = judgements.join(candidates, on="query", how="semi")
    judged = candidates.join(labels, on="query", how="semi")
    offered = judged.join(labels, on=["query", "document"], how="left")["label"]
    if not offered.count():
        raise FileError(qrels, "It judges no candidate of these requests. Check that ids match.")
    if strays := judgements["query"].n_unique() - labels["query"].n_unique():
        log.warning("%s: %d judged queries have no request, and are left out.", qrels, strays)
    if offered.has_nulls():
        message = "%s judges %d of the %d candidates. The others count as not relevant."
        log.info(message, qrels, offered.count(), len(offered))
    return labels, offered.fill_null(0)


def _scale(qrels: Path, top: float, offered: pl.Series, relevant_from: float | None) -> LabelScale:
    if relevant_from is None:
        relevant_from = 1 if top <= 2 else 3
        if 0 < top < relevant_from or (offered >= relevant_from).all():
            share = "no" if top < relevant_from else "every"
            raise FileError(
                qrels,
                f"If labels are relevant from {relevant_from}, {share} candidate is relevant. "
                "Give the lowest relevant label as data.relevant_from=N.",
            )
        if top > 1:
            message = "Labels reach %g and are relevant from %g; data.relevant_from changes that."
            log.info(message, top, relevant_from)
    elif relevant_from > max(top, 1):
        raise NeurankError(f"Set data.relevant_from above 0 and at most the top label, {top:g}.")
    return LabelScale(relevant_from, max(top, 1))
