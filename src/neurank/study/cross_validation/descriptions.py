"""What a job stores about its test queries and its documents, for slices and readable rankings."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurank.data.collection import PAIR, Collection, VenueData
from neurank.data.groups import same_text
from neurank.data.missing_queries import NO_CANDIDATE
from neurank.data.ranking_set import RankingSet, Role
from neurank.data.text.titles import titles
from neurank.errors import UnsupportedError
from neurank.evaluation.list_metrics import NEEDS, NO_CATALOGUE, check_documents
from neurank.evaluation.metrics import Metric
from neurank.evaluation.own_metrics import own_metric
from neurank.io.mapped import BLOCK_CELLS, row_blocks

LATEST_RATINGS = 5


def check_metrics(names: Sequence[str], data: RankingSet, ratings: VenueData | None) -> None:
    """Before anything is trained, refuse a metric that could not be measured afterwards."""
    for metric in map(Metric.parse, names):
        if metric.is_own:
            own_metric(metric.name)
        elif metric.name in NEEDS:
            check_documents(metric, _items(ratings) if ratings else None)
        elif not metric.per_query and not catalogue_size(data, ratings):
            raise UnsupportedError(NO_CATALOGUE)


def catalogue_size(data: RankingSet, ratings: VenueData | None) -> int | None:
    """How many documents there are to rank. None if they are named only by their positions."""
    if ratings:
        return len(_venues(ratings))
    if not _has_document_ids(data):
        return None
    if data.collection and data.collection.texts.whole_corpus:
        return _real(data.collection.texts.documents["document"]).len()
    return _real(pl.concat([data.documents, data.unranked["document"]])).n_unique()


def document_table(
    data: RankingSet, ratings: VenueData | None, tested: pl.DataFrame
) -> pl.DataFrame:
    """`documents.parquet`: every item of rating data, or else the texts of the `tested` rows."""
    if ratings:
        return _items(ratings)
    if not (collection := data.collection):
        return pl.DataFrame(schema={"document": pl.String})
    if collection.candidates["document"].equals(data.documents):
        wanted = collection.texts.documents["document"].is_in(tested["document"].implode())
        return titles(collection.texts.documents.filter(wanted))
    # An id then means another text in each query.
    return data.ids().with_columns(
        titles(collection.texts.documents[collection.document_rows])["title"]
    )


def query_table(
    data: RankingSet, ratings: VenueData | None, roles: NDArray[np.int8], documents: pl.DataFrame
) -> pl.DataFrame:
    """`slices.parquet`: a row for each test query. docs/results.md describes the columns."""
    relevant = data.judgements().filter(pl.col("label") >= data.scale.relevant_from)
    table = data.queries.to_frame("query").with_columns(query_seen=_query_seen(data, roles))
    parts = [_column_values(data)]
    if ratings:
        parts.append(_histories(ratings, documents))
        raters = relevant.join(documents, "document", "left").group_by("query")
        parts.append(raters.agg(popularity=pl.col("raters").fill_null(0).mean()))
    if _has_document_ids(data):
        rated = documents.filter(pl.col("raters") > 0) if ratings else documents.clear()
        parts.append(_documents_seen(data, roles, relevant, rated["document"]))
    for part in parts:
        table = table.join(part, "query", "left", maintain_order="left")
    return table.filter((roles == Role.TEST).any(axis=1))


def _has_document_ids(data: RankingSet) -> bool:
    return data.id_columns.get("document", "") is not None


def _real(documents: pl.Series) -> pl.Series:
    return documents.filter(documents != NO_CANDIDATE)


def _venues(ratings: VenueData) -> pl.DataFrame:
    venues = pl.concat(part.venues.select("venue", "name") for part in ratings.collections)
    return venues.unique("venue", keep="first", maintain_order=True)


def _items(ratings: VenueData) -> pl.DataFrame:
    """The raters are counted in the ratings that features are fitted on, so none is held out."""
    known = ratings.common
    rated = _rated(known)
    listed = known.listings.select("venue", "categories").explode("categories").drop_nulls()
    categories = listed.unique().sort("categories").group_by("venue").agg("categories")
    items = _venues(ratings).join(rated.group_by("venue").len("raters"), "venue", "left")
    items = items.with_columns(pl.col("raters").fill_null(0))
    if people := rated["person"].n_unique():
        items = items.with_columns(novelty=(people / pl.col("raters").clip(1)).log(2))
    if len(categories):
        items = items.join(categories, "venue", "left")
    return items.rename({"venue": "document", "name": "title"}).sort("document")


def _rated(known: Collection) -> pl.DataFrame:
    """Who rated what, in public reviews or in a request's history."""
    asked = known.requests.select("query", person=pl.coalesce("person", "query"))
    histories = known.history.join(asked, "query").select(PAIR)
    return pl.concat([known.reviews.select(PAIR), histories]).drop_nulls().unique()


def _histories(ratings: VenueData, documents: pl.DataFrame) -> pl.DataFrame:
    """Each request's `history_length`, and the titles of its latest ratings as its `history`."""
    history = pl.concat(part.history for part in ratings.collections)
    requests = pl.concat(part.requests.select("query") for part in ratings.collections)
    by_age = "date", "order", "rating", "venue"
    latest_first = pl.col("venue").sort_by(*by_age, descending=True, nulls_last=True)
    names = pl.element().replace(*documents.select("document", "title").drop_nulls())
    found = history.group_by("query").agg(
        history_length=pl.len(), history=latest_first.head(LATEST_RATINGS)
    )
    found = found.with_columns(pl.col("history").list.eval(names).list.join("; "))
    every = requests.join(found, "query", "left")
    return every.with_columns(pl.col("history_length").fill_null(0))


def _query_seen(data: RankingSet, roles: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Whether a training query of its fold has the same text or, without texts, the same group."""
    keys = data.groups
    if data.collection:
        keys = same_text(data.collection.query_texts().gather(data.offsets[:-1]))
    seen = np.zeros(len(data), bool)
    for fold in roles.T:
        trained = keys.is_in(keys.filter(fold == Role.TRAIN).implode()).fill_null(False)
        seen |= trained.to_numpy() & (fold == Role.TEST)
    return seen


def _documents_seen(
    data: RankingSet, roles: NDArray[np.int8], relevant: pl.DataFrame, rated: pl.Series
) -> pl.DataFrame:
    """The share of a query's relevant documents that are `rated`, or relevant in its training."""
    shares = []
    for fold in roles.T:
        trained, tested = (
            relevant.filter(pl.col("query").is_in(data.queries.filter(fold == role).implode()))
            for role in (Role.TRAIN, Role.TEST)
        )
        seen = pl.col("document").is_in(pl.concat([trained["document"], rated]).implode())
        shares.append(tested.group_by("query").agg(document_seen=seen.mean()))
    return pl.concat(shares).group_by("query").mean()


def _column_values(data: RankingSet) -> pl.DataFrame:
    """Each column's mean, or commonest category, among a query's relevant candidates.

    A query without any has a value only in the columns that describe whole queries. The dimensions
    of a vector are left out.
    """
    places = [at for at, name in enumerate(data.columns) if not data.about(name).block]
    names = [f"column/{data.columns[at]}" for at in places]
    if not names:
        return data.queries.to_frame("query")
    first, last = (_frame(data, rows, places) for rows in (data.offsets[:-1], data.offsets[1:] - 1))
    of_queries = [name for name in names if first[name].equals(last[name])]
    rows = np.flatnonzero(data.labels >= data.scale.relevant_from)
    # Whole queries at a time, as the matrix may be larger than memory.
    step = max(1, BLOCK_CELLS * len(data) // data.matrix.size)
    cuts = np.searchsorted(rows, data.offsets[step:-1:step])
    typical = pl.selectors.float().mean(), pl.selectors.string().drop_nulls().mode().min()
    found = pl.concat(
        _frame(data, some, places).group_by("number").agg(*typical) for some in np.split(rows, cuts)
    )
    others = first.select("number", *of_queries).join(found, "number", "anti")
    every = pl.concat([found, others], how="diagonal")
    return every.select(data.queries.gather(every["number"]).alias("query"), *names)


def _frame(data: RankingSet, rows: NDArray[np.int64], places: list[int]) -> pl.DataFrame:
    """Some rows as they were given, with the `number` of their query."""
    matrix = np.concatenate([block[:, places] for block in row_blocks(data.matrix, rows)])
    columns = [pl.Series("number", np.searchsorted(data.offsets, rows, "right") - 1)]
    for at, stored in zip(places, matrix.T, strict=True):
        about = data.about(data.columns[at])
        values = about.rescaling.invert(stored.astype(np.float64)) if about.rescaling else stored
        column = pl.Series(values, dtype=pl.Float64).fill_nan(None)
        if about.vocabulary is not None:
            column = pl.Series(about.vocabulary, dtype=pl.String).gather(column.cast(pl.UInt32))
        columns.append(column.alias(f"column/{data.columns[at]}"))
    return pl.DataFrame(columns)
