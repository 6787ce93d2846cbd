"""Test collections for search: a corpus, queries, qrels and perhaps a first-stage run."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import polars as pl

from neurank.data.columns import ModelColumns
from neurank.data.formats.trec_files import read_qrels
from neurank.data.labelling import MAX_LABEL
from neurank.data.matching import check_match
from neurank.data.missing_queries import NO_CANDIDATE, counted
from neurank.data.ranking_set import LabelScale, Role
from neurank.data.text.candidates import read_candidates
from neurank.data.text.collection import Language, TextCollection, Texts, including
from neurank.data.text.corpus import check_known, read_corpus, read_queries
from neurank.data.text.folder import by_split, files_for, needed
from neurank.data.text.in_memory import DataSets, InMemory, is_in_memory, texts_in
from neurank.data.text.text_data import Qrels, TextData, top_of
from neurank.errors import FileError, listing
from neurank.io.faults import refuse, shorten
from neurank.io.shards import Input, Part, name_of, paths_of, tables_in
from neurank.settings import (
    Count,
    InputFile,
    InputFiles,
    LabelMap,
    Name,
    Names,
    Positive,
    checked,
)

log = logging.getLogger(__name__)


@checked("data")
def read_text(
    path: InputFile | DataSets | None = None,
    *,
    corpus: InputFiles | InMemory | None = None,
    queries: InputFiles | InMemory | None = None,
    qrels: InputFiles | InMemory | None = None,
    run: InputFiles | InMemory | Literal[False] | None = None,
    depth: Count | None = None,
    skip_missing: bool = False,
    ignore_identical_ids: bool | None = None,
    query_text: Name | None = None,
    document_text: Names = None,
    language: Language = "english",
    label_map: LabelMap | None = None,
    relevant_from: Positive = 1,
    max_label: Positive | None = None,
    encoding: str = "utf-8",
    model_columns: ModelColumns | None = None,
) -> TextData:
    """Read a corpus, queries and qrels.

    In Python, a pandas or polars frame may stand for any file, and a mapping from splits to frames
    for the folder of qrels. A run's frame may carry the texts, as PyTerrier's results do, and then
    serves as `queries` and `corpus` unless those or a `path` are given.

    Args:
        path: A folder in BEIR's layout: `corpus.jsonl`, `queries.jsonl` and `qrels/SPLIT.tsv`.
            In Python also a data set of ir_datasets, or a mapping from splits to data sets.
        corpus: The file of documents or its parts, in place of the folder's.
        queries: The file of queries, in place of the folder's.
        qrels: A file of judgements or a folder with one per split, in place of the folder's.
        run: One or more files of candidates, such as first-stage runs, in place of the folder's.
            If there are none, or with `False`, the candidates are retrieved.
        depth: The candidates per query: by default the whole run, or 100 from each retriever.
            A saved model takes as many as it did in training.
        skip_missing: Leave out the judged queries that the run lacks, or that have no text. By
            default the former count 0, and the latter are refused.
        ignore_identical_ids: Whether a document with a query's own id is no candidate for it, as
            in BEIR's evaluation. By default it is none if most such documents also have their
            query's text, as in ArguAna, and stays if the ids only coincide, as in FiQA.
        query_text: The queries' column of text, if it has no usual name.
        document_text: The corpus's fields of text. By default all that hold words.
        language: Whose stemmer and stop words to use, or "none".
        label_map: The grade of each label, where the qrels have words.
        relevant_from: The lowest relevant label.
        max_label: The top of the label scale. By default the highest label.
        encoding: The encoding of the corpus and the queries.
        model_columns: The columns of a fitted model. It scores all queries, and needs no qrels.

    Returns:
        The data, for a `FeatureSet` to turn into a `RankingSet`.

    Example:
        >>> data = read_text("nfcorpus", run="bm25.run", depth=50)  # doctest: +SKIP
    """
    runs = _runs(run, path, are_new_queries=model_columns is not None and queries is not None)
    carriers = tables_in(runs) if path is None else []
    ranked_texts = texts_in(carriers, "corpus", document_text) if corpus is None else []
    ranked_queries = texts_in(carriers, "queries", query_text) if queries is None else []
    parts = ranked_texts or _corpus(corpus, path)
    query_files = ranked_queries or needed("queries", queries, path)
    sources = by_split(needed("qrels", qrels, path)) if model_columns is None else {}
    files = {role: name_of(source) for role, source in sources.items()}
    splits = {role: _qrels(source, label_map, max_label) for role, source in sources.items()}
    known = pl.concat(one["query"] for one in splits.values()) if splits else None
    asked = read_queries(query_files, query_text, encoding, known=known)
    documents, attributes = read_corpus(parts, document_text, encoding, model_columns)
    if not ranked_texts:
        fate, ids = "They still count in the ideal ranking.", documents["document"]
        for role, judgements in splits.items():
            check_known(files[role], "documents", judgements["document"], ids, fate)
    unjudged = asked
    for judgements in splits.values():
        unjudged = unjudged.join(judgements, on="query", how="anti", maintain_order="left")

    candidates, judged = None, None
    if runs:
        candidates = read_candidates(runs, asked["query"], documents["document"])
        splits = _within_run(splits, files, candidates["query"], name_of(runs[0]), skip_missing)
        if depth and "score" not in candidates:
            message = "It has no scores to cut its lists by. Leave out data.depth."
            raise FileError(name_of(runs[0]), message)
    for role, judgements in splits.items():
        if ranked_queries:  # A query that the run lacks counts 0, and needs no text for that.
            asked = including(asked, judgements["query"])
        else:
            splits[role] = _with_text(files[role], judgements, asked, unjudged, skip_missing)
    if splits:
        judged = _joined(splits, files, relevant_from, max_label)

    apart = _without_own(ignore_identical_ids, asked, documents)
    wanted = judged.judgements if judged else asked if candidates is None else candidates
    asked = asked.join(wanted, on="query", how="semi")
    ids = pl.Series("document", [NO_CANDIDATE])
    if candidates is not None:
        candidates = candidates.join(asked, on="query", how="semi", maintain_order="left")
        if apart:
            candidates = candidates.filter(pl.col("query") != pl.col("document"))
        candidates = _without_constant_score(top_of(candidates, depth), model_columns)
        ids = ids.append(candidates["document"])
    texts = Texts(
        documents=including(documents, ids),
        queries=asked,
        language=language,
        whole_corpus=not ranked_texts,
    )
    data = TextData(
        common=TextCollection(texts),
        qrels=judged,
        attributes=attributes,
        depth=depth,
        without_own=apart,
    )
    if candidates is None:
        return data
    return data.with_candidates(candidates, "first_stage" if "score" in candidates else None)


def _runs(run: Any, path: Any, are_new_queries: bool) -> Sequence[Part]:
    """The files or frames of candidates: those given, or else the folder's own."""
    if is_in_memory(run):
        return needed("candidates", run, None)
    if run is not None or are_new_queries:
        return paths_of(run) if run else []
    if runs := files_for("candidates", None, path):
        names = listing(map(str, paths_of(runs)), 3)
        log.info("The candidates are those of %s. To retrieve others, give data.run=false.", names)
    return runs


def _without_constant_score(run: pl.DataFrame, model_columns: ModelColumns | None) -> pl.DataFrame:
    """A run whose scores are all equal only lists candidates, unless a model reads those scores."""
    if "score" not in run or "first_stage" in (model_columns or ()):
        return run
    return run.drop("score") if run["score"].n_unique() == 1 else run


def _corpus(corpus: Any, path: Any) -> Sequence[Part]:
    parts = needed("corpus", corpus, path)
    first, *others = paths_of(parts)
    if others and not isinstance(corpus, list | tuple):
        remedy = "Give data.corpus=FILE, or a pattern such as 'FOLDER/*' for all its parts."
        raise FileError(first, f"{others[0].name} may be the corpus too. {remedy}")
    return parts


def _qrels(source: Input, label_map: LabelMap | None, top: float | None) -> pl.DataFrame:
    judgements = read_qrels(source, label_map)
    limit = min(top or MAX_LABEL, MAX_LABEL)
    message = f"The label {{label}} is above {limit}. Check the labels and data.max_label."
    refuse(name_of(source), judgements.filter(pl.col("label") > limit), message)
    return judgements


def _with_text(
    path: Path, judgements: pl.DataFrame, queries: pl.DataFrame, unjudged: pl.DataFrame, skip: bool
) -> pl.DataFrame:
    """The judgements of the queries that have a text. All must, unless the user will `skip` them.

    `unjudged` are the queries that no split judges.
    """
    judged = judgements.select("query").unique(maintain_order=True)
    written = queries.filter(pl.col("text") != "").select("query")
    check_match(path, judged, written, "the file of queries")
    lacking = judged.join(written, on="query", how="anti", maintain_order="left")["query"]
    if lacking.is_empty():
        return judgements
    problem = f"{len(lacking):,} of its {len(judged):,} queries ({_some(lacking)})"
    remedy = "data.skip_missing=true leaves them out."
    if skip:
        log.info("%s: %s have no text, and are left out.", path, problem)
        return judgements.join(written, on="query", how="semi", maintain_order="left")
    if len(unjudged) and not lacking.is_in(queries["query"].implode()).all():
        raise FileError(
            path,
            f"{problem} are not in the file of queries, which has {len(unjudged):,} that are not "
            f"judged ({_some(unjudged['query'])}). The files seem to be numbered differently, so "
            "that queries would get the judgements of others. Give them the same ids. If the ids "
            f"are right, {remedy}",
        )
    raise FileError(path, f"{problem} have no text in the file of queries. Add it, or {remedy}")


def _some(ids: pl.Series) -> str:
    return listing(map(shorten, ids), 5)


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


def _within_run(
    splits: dict[Role, pl.DataFrame],
    files: dict[Role, Path],
    ranked: pl.Series,
    run: str | Path,
    skip_missing: bool,
) -> dict[Role, pl.DataFrame]:
    """The splits that the run was made for, with the queries of each that count."""
    kept = {}
    for role, judgements in splits.items():
        if judgements["query"].is_in(ranked.implode()).any():
            kept[role] = counted(files[role], judgements, ranked, skip_missing)
        else:
            log.warning("The run has no query of %s, so that split is left out.", files[role])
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
