"""Frames, PyTerrier's results and ir_datasets' data sets. All data is made up."""

from collections import namedtuple
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from neurank import Linear, NeurankError, cross_validate, feature_set, from_frame, read_text
from neurank.data.ranking_set import Role

WORDS = ["tea", "green", "coffee", "black", "milk", "bean", "leaf", "cup", "hot", "NA"]


def collection(seed=0):
    """A corpus, queries, qrels and a run, under PyTerrier's names."""
    random = np.random.default_rng(seed)

    def texts(count, length):
        return [" ".join(random.choice(WORDS, length)) for _ in range(count)]

    ids = np.arange(100, 130) if seed % 2 else [f"{n:03}" for n in range(30)]
    corpus = pl.DataFrame({"docno": ids, "title": texts(30, 2), "text": texts(30, 8)})
    corpus = corpus.with_columns(year=random.integers(1990, 2020, 30))
    queries = pl.DataFrame({"qid": np.arange(1, 11), "query": texts(10, 2)})
    pairs = queries.select("qid").join(corpus.select("docno"), how="cross")
    qrels = pairs.sample(150, seed=seed).with_columns(label=random.integers(0, 3, 150))
    run = pairs.sample(100, seed=seed + 1).with_columns(score=random.random(100))
    return {"corpus": corpus, "queries": queries, "qrels": qrels, "run": run}


def halves(frame):
    return {"train": frame.filter(pl.col("qid") <= 6), "test": frame.filter(pl.col("qid") > 6)}


def matrix(*path, **settings):
    return feature_set("text").fit_transform(read_text(*path, **settings))


def assert_same(ours, expected):
    assert ours.columns == expected.columns
    assert ours.ids().equals(expected.ids())
    assert ours.unranked.sort(pl.all()).equals(expected.unranked.sort(pl.all()))
    for part in ("matrix", "labels", "roles"):
        assert_array_equal(getattr(ours, part), getattr(expected, part))


KINDS = {
    "polars": lambda frame: frame,
    "lazy": pl.DataFrame.lazy,
    "pandas": pl.DataFrame.to_pandas,
    "indexed": lambda frame: frame.to_pandas().set_index(frame.columns[0]),
    "categories": lambda frame: frame.to_pandas().astype({frame.columns[0]: "category"}),
}


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("kind", KINDS)
def test_frames_give_what_their_files_give(kind, seed, tmp_path):
    frames = collection(seed)
    for role, frame in frames.items():
        frame.write_csv(tmp_path / f"{role}.csv")
    files = {role: tmp_path / f"{role}.csv" for role in frames}
    frames = {role: KINDS[kind](frame) for role, frame in frames.items()}
    expected = matrix(**files)
    assert {"first_stage", "year"} <= set(expected.columns)
    assert_same(matrix(**frames), expected)
    assert_same(matrix(tmp_path, run=frames["run"]), expected)
    assert_same(matrix(**frames | {"run": None}), matrix(tmp_path))


def test_a_mapping_of_qrels_is_a_split():
    frames = collection()
    rows = matrix(**frames | {"qrels": halves(frames["qrels"]), "run": halves(frames["run"])})
    roles = dict(zip(rows.queries.cast(int), rows.roles[:, 0], strict=True))
    assert roles == {n: Role.TRAIN if n <= 6 else Role.TEST for n in range(1, 11)}
    assert len(rows.labels) == 100


RESULTS = pd.DataFrame(
    {
        "qid": ["1", "1", "2", "2"],
        "docid": [0, 1, 1, 2],
        "docno": ["b", "a", "a", "c"],
        "rank": [0, 1, 0, 1],
        "score": [2.0, 1.0, 4.0, 3.0],
        "query": ["green tea", "green tea", "coffee", "coffee"],
        "text": ["black tea", "green tea", "green tea", "coffee"],
    }
)
JUDGED = pd.DataFrame({"qid": [*"1123"], "docno": [*"axcy"], "label": 1, "iteration": "0"})


def test_pyterriers_results_bring_their_own_texts():
    rewritten = RESULTS.assign(query_1=RESULTS["query"], query_0="x", query="applypipeline:off y^2")
    rows = matrix(run=rewritten, qrels=JUDGED)
    texts = rows.collection.texts
    assert texts.queries.rows() == [("1", "green tea"), ("2", "coffee"), ("3", None)]
    assert dict(texts.documents.drop_nulls().rows()) == dict(RESULTS[["docno", "text"]].values)
    assert not texts.whole_corpus
    assert not {"docid", "rank", "score"} & set(rows.columns)
    assert sorted(rows.unranked["document"]) == ["x", "y"]
    scores = rows.matrix[:, rows.columns.index("first_stage")]
    first_stage = rows.ids().with_columns(pl.Series(scores))
    assert set(first_stage.drop_nans().rows()) == set(
        RESULTS[["qid", "docno", "score"]].itertuples(index=False, name=None)
    )
    assert_same(matrix(run=RESULTS, qrels=JUDGED), rows)


def test_a_feature_table_takes_its_qrels_and_texts_as_frames(tmp_path):
    frames = collection()
    table = frames.pop("run").rename({"score": "bm25_before"})
    for role, frame in frames.items():
        frame.write_csv(tmp_path / f"{role}.csv")
    files = {role: tmp_path / f"{role}.csv" for role in frames}
    ours, expected = (
        feature_set("text").fit_transform(from_frame(table, **given)) for given in (frames, files)
    )
    assert_same(ours, expected)
    assert cross_validate(Linear(), ours).test


def data_set(**frames):
    """An object with the methods and the field names that ir_datasets has."""
    names = {"qid": "query_id", "docno": "doc_id", "label": "relevance", "query": "text"}
    methods = {"corpus": "docs", "run": "scoreddocs"}

    def records(frame):
        kind = namedtuple("Record", [names.get(name, name) for name in frame.columns])
        return lambda: (kind(*row) for row in frame.rows())

    return SimpleNamespace(**{f"{methods.get(k, k)}_iter": records(v) for k, v in frames.items()})


def test_a_data_set_gives_what_its_frames_give():
    frames = collection()
    assert_same(matrix(data_set(**frames)), matrix(**frames))
    assert_same(matrix(data_set(**frames), run=False), matrix(**frames | {"run": None}))
    parts = {role: halves(frames[role]) for role in ("queries", "qrels", "run")}
    splits = {
        split: data_set(corpus=frames["corpus"], **{role: parts[role][split] for role in parts})
        for split in ("train", "test")
    }
    assert_same(matrix(splits), matrix(**frames | {"qrels": parts["qrels"]}))


def test_candidates_that_all_score_zero_have_no_first_stage():
    frames = collection()
    rows = matrix(data_set(**frames | {"run": frames["run"].with_columns(score=0.0)}))
    assert len(rows.labels) == 100
    assert "first_stage" not in rows.columns


class Page(NamedTuple):
    doc_id: str
    body: bytes
    marked_up_doc: str
    tags: tuple[str, ...]
    sections: dict[str, str]

    def default_text(self):
        return self.body.decode()


class Topic(NamedTuple):
    query_id: str
    summary: str
    description: str

    def default_text(self):
        return self.description


def test_records_without_a_field_of_text_give_their_default_text():
    source = data_set(qrels=pl.DataFrame({"qid": ["1"], "docno": ["a"], "label": [1]}))
    source.docs_iter = lambda: [
        Page("a", b"green tea", "<p>green tea</p>", (), {}),
        Page("b", b"coffee", "<p>coffee</p>", ("hot", "drink"), {"h1": "beans"}),
    ]
    source.queries_iter = lambda: [Topic("1", "tea", "which tea")]
    texts = read_text(source).common.texts
    assert texts.documents.drop_nulls().to_dicts() == [
        {"document": "b", "tags": "hot, drink", "text": "coffee"}
    ]
    assert texts.queries.rows() == [("1", "which tea")]
    assert read_text(source, query_text="summary").common.texts.queries.rows() == [("1", "tea")]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"qrels": {"holdout": JUDGED}}, "no split 'holdout'"),
        ({"qrels": {"dev": JUDGED, "valid": JUDGED}}, "the same split"),
        ({"qrels": {"train": JUDGED, "test": JUDGED}}, "also in another split"),
        ({"qrels": {"1": {"a": 1}}}, "data.qrels must be .* a frame"),
        ({"qrels": JUDGED[:0]}, "<qrels>: .*empty"),
        ({"qrels": JUDGED.assign(label=[1, 1, "x", 1])}, "<qrels>: Row 3: label 'x'"),
        ({"qrels": data_set(run=collection()["run"])}, "data set has no qrels"),
        ({"run": RESULTS.drop(columns="text")}, "data.corpus"),
        ({"run": RESULTS.drop(columns=["docno", "docid"])}, "no column 'docno'"),
        ({"run": RESULTS.assign(text=[*"wxyz"])}, "'a' appears twice, with different texts"),
        ({"run": pd.concat([RESULTS, RESULTS])}, "appears twice in query"),
        ({"path": RESULTS}, "data.path must be"),
    ],
)
def test_a_fault_is_named(settings, message):
    with pytest.raises(NeurankError, match=message):
        read_text(**{"run": RESULTS, "qrels": JUDGED} | settings)
