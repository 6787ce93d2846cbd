"""Test collections for search: a corpus, queries, qrels and perhaps a first-stage run."""

import logging
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from neurank.data.columns import ModelColumns
from neurank.data.labelling import MAX_LABEL
from neurank.data.ranking_set import LabelScale, Role
from neurank.data.text.collection import NO_CANDIDATE, Language, TextCollection, Texts
from neurank.data.text.corpus import check_known, including, read_corpus, read_queries
from neurank.data.text.folder import by_split, needed
from neurank.data.text.text_data import Qrels, TextData, top_of
from neurank.errors import FileError
from neurank.io.faults import refuse
from neurank.io.trec_files import read_qrels, read_run, refuse_repeats
from neurank.settings import Count, InputFile, Name, Names, Positive, checked, listed

_INFINITE = "The score of document '{document}' is not a finite 32-bit number."

log = logging.getLogger(__name__)


@checked("data")
def read_text(
    path: InputFile | None = None,
    *,
    corpus: InputFile | None = None,
    queries: InputFile | None = None,
    qrels: InputFile | None = None,
    run: InputFile | Sequence[InputFile] | None = None,
    depth: Count | None = None,
    ignore_identical_ids: bool | None = None,
    query_text: Name | None = None,
    document_text: Names = None,
    language: Language = "english",
    relevant_from: Positive = 1,
    max_label: Positive | None = None,
    encoding: str = "utf-8",
    model_columns: ModelColumns | None = None,
) -> TextData:
    """Read a corpus, queries and qrels.

    Args:
        path: A folder in BEIR's layout: `corpus.jsonl`, `queries.jsonl` and `qrels/SPLIT.tsv`.
        corpus: The file of documents, in place of the folder's.
        queries: The file of queries, in place of the folder's.
        qrels: A file of judgements or a folder with one per split, in place of the folder's.
        run: One or more first-stage runs with the candidates. Without one, they are retrieved.
        depth: The candidates per query: by default the whole run, or 100 from each retriever.
            A saved model takes as many as it did in training.
        ignore_identical_ids: Whether a document with a query's own id is no candidate for it, as
            in BEIR's evaluation. By default it is none if most such documents also have their
            query's text, as in ArguAna, and stays if the ids only coincide, as in FiQA.
        query_text: The queries' column of text, if it has no usual name.
        document_text: The corpus's fields of text. By default all that hold words.
        language: Whose stemmer and stop words to use, or "none".
        relevant_from: The lowest relevant label.
        max_label: The top of the label scale. By default the highest label.
        encoding: The encoding of the corpus and the queries.
        model_columns: The columns of a fitted model. It scores all queries, and needs no qrels.

    Returns:
        The data, for a `FeatureSet` to turn into a `RankingSet`.

    Example:
        >>> data = read_text("nfcorpus", run="bm25.run", depth=50)  # doctest: +SKIP
    """
    first, *others = needed("corpus", corpus, path)
    if others:
        raise FileError(first, f"{others[0].name} may be the corpus too. Give data.corpus=FILE.")
    asked = read_queries(needed("queries", queries, path), query_text, encoding)
    files = by_split(needed("qrels", qrels, path)) if model_columns is None else {}
    documents, attributes = read_corpus(first, document_text, encoding, model_columns)
    known = asked["query"], documents["document"]
    splits = {role: _qrels(file, max_label, *known) for role, file in files.items()}

    apart = _without_own(ignore_identical_ids, asked, documents)
    candidates, judged = None, None
    if runs := listed(run):
        candidates = _candidates(runs, *known)
        splits = _within_run(splits, files, candidates["query"], runs[0])
    if splits:
        judged = _joined(splits, files, relevant_from, max_label)
    wanted = judged.judgements if judged else asked if candidates is None else candidates
    asked = asked.join(wanted, on="query", how="semi")
    ids = pl.Series("document", [NO_CANDIDATE])
    if candidates is not None:
        candidates = candidates.join(asked, on="query", how="semi", maintain_order="left")
        if apart:
            candidates = candidates.filter(pl.col("query") != pl.col("document"))
        candidates = top_of(candidates, depth)
        ids = ids.append(candidates["document"])
    texts = Texts(documents=including(documents, ids), queries=asked, language=language)
    data = TextData(
        common=TextCollection(texts),
        qrels=judged,
        attributes=attributes,
        depth=depth,
        without_own=apart,
    )
    return data if candidates is None else data.with_candidates(candidates, "first_stage")


def _qrels(path: Path, top: float | None, queries: pl.Series, corpus: pl.Series) -> pl.DataFrame:
    judgements = read_qrels(path)
    limit = min(top or MAX_LABEL, MAX_LABEL)
    message = f"The label {{label}} is above {limit}. Check the labels and data.max_label."
    refuse(path, judgements.filter(pl.col("label") > limit), message)
    check_known(path, "queries", judgements["query"], queries, "They are left out.")
    fate = "They still count in the ideal ranking."
    check_known(path, "documents", judgements["document"], corpus, fate)
    return judgements.filter(pl.col("query").is_in(queries.implode()))


def _without_own(setting: bool | None, queries: pl.DataFrame, documents: pl.DataFrame) -> bool:
    """Whether a document with a query's id is to be no candidate for that query."""
    own = queries.select(document="query", query_=pl.col("text")).join(documents, on="document")
    if own.is_empty():
        return False
    if setting is None:
        fields = [pl.col(name) for name in documents.columns if name != "document"]
        texts = [*fields, pl.concat_str(fields, ignore_nulls=True)]
        same = pl.any_horizontal(_letters(text) == _letters(pl.col("query_")) for text in texts)
        setting = bool(2 * own.select(same.sum()).item() > len(own))
    log.info(
        "%s queries have the id of a document, which %s. To change that, give "
        "data.ignore_identical_ids=%s.",
        f"{len(own):,}",
        "is no candidate for them" if setting else "stays a candidate for them",
        str(not setting).lower(),
    )
    return setting


def _letters(text: pl.Expr) -> pl.Expr:
    return text.str.to_lowercase().str.replace_all(r"\W+", "")


def _candidates(paths: Sequence[str], queries: pl.Series, corpus: pl.Series) -> pl.DataFrame:
    runs = [read_run(path) for path in paths]
    for path, run in zip(paths, runs, strict=True):
        refuse(path, run.filter(pl.col("score").cast(pl.Float32).is_infinite()), _INFINITE)
        check_known(path, "queries", run["query"], queries, "They are left out.")
        check_known(path, "documents", run["document"], corpus, "Their text features are NaN.")
    run = pl.concat(runs)
    refuse_repeats(paths[-1], run)
    return run


def _within_run(
    splits: dict[Role, pl.DataFrame], files: dict[Role, Path], ranked: pl.Series, run: str
) -> dict[Role, pl.DataFrame]:
    """The splits that the run was made for. A judged query that it misses counts 0."""
    kept = {}
    for role, judgements in splits.items():
        covered = judgements.filter(pl.col("query").is_in(ranked.implode()))
        total, count = judgements["query"].n_unique(), covered["query"].n_unique()
        is_sample = 2 * count < total
        if count < total:
            fate = "They are left out" if is_sample else "They count 0"
            lacking = f"{total - count:,} of the {total:,}"
            log.warning("The run lacks %s queries of %s. %s.", lacking, files[role], fate)
        if count:
            kept[role] = covered if is_sample else judgements
    if splits and not kept:
        raise FileError(run, "It ranks no judged query. Give the run that was made for the qrels.")
    return kept


def _joined(
    splits: dict[Role, pl.DataFrame], files: dict[Role, Path], least: float, top: float | None
) -> Qrels:
    """All judgements. Of two splits the first trains and the second tests; one is no split."""
    judgements = pl.concat(splits[role] for role in sorted(splits))
    scale = LabelScale(least, top or float(judgements["label"].to_numpy().max(initial=1)))
    if len(splits) == 1:
        log.info("Only %s has queries, so they are cross-validated.", files[next(iter(splits))])
        return Qrels(judgements, scale)
    given = sorted(splits)
    roles = dict(zip(given, [Role.TRAIN, Role.TEST] if len(given) == 2 else given, strict=True))
    log.info("%s.", "; ".join(f"{roles[r].name.lower()}: {files[r].name}" for r in given))
    parts = pl.concat(
        splits[own].select(
            pl.col("query").unique().sort(), role=role.value, file=pl.lit(str(files[own]))
        )
        for own, role in roles.items()
    )
    message = "Query '{query}' is also in another split. Keep each query in one."
    refuse("", parts.filter(~pl.col("query").is_first_distinct()), message)
    return Qrels(judgements, scale, parts.drop("file"))
