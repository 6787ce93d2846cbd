"""Ordinary files that were once refused, with their right results. They are simulated."""

import json
import re

import pytest

from neurank.cli.main import main
from neurank.data.frame import read_frame
from neurank.data.letor import read_letor
from neurank.data.ranking_set import Role
from neurank.data.tables import read_tables
from neurank.data.tables.folder import ColumnNames, FileNames
from neurank.errors import FileError

TEXT = "data=text metric=ndcg@10 convention=trec_eval"
TOPICS = f"{TEXT} data.corpus=docs.tsv data.qrels=qrels.txt data.queries=old.txt"


@pytest.fixture
def cases(shared):
    return shared / "cases/0.2"


@pytest.mark.parametrize(
    ("case", "overrides", "metric", "right"),
    [
        ("shards", "data=frame data.path=log", "ndcg@5", 0.740),
        ("hub-layout", f"{TEXT} data.path=shards", "ndcg@10", 1),
        ("hub-layout", f"{TEXT} data.path=nano", "ndcg@10", 1),
        ("trec-topics", TOPICS, "ndcg@10", 0.657),
        ("trec-topics", f"{TOPICS} data.query_text=desc", "ndcg@10", 1),
    ],
)
def test_a_job_gives_its_right_figure(cases, tmp_path, monkeypatch, case, overrides, metric, right):
    monkeypatch.chdir(cases / case)
    assert main(["run", "ranker=linear", *overrides.split(), f"out={tmp_path}"]) == 0
    (metrics,) = tmp_path.glob("*/metrics.json")
    assert json.loads(metrics.read_bytes())["test"][metric] == pytest.approx(right, abs=0.0005)


def test_a_subfolder_per_split_is_one_fold(cases):
    roles = read_letor(cases / "split-subfolders").roles[:, 0].tolist()
    assert [roles.count(role) for role in (Role.TRAIN, Role.VALIDATION, Role.TEST)] == [20, 5, 5]


def test_a_row_of_column_names_is_no_header(cases):
    path = cases / "header-words/t.csv"
    data = read_frame(path, query="search_id", label="clicked")
    assert len(data.labels) == len(path.read_text().splitlines()) - 1


def test_each_positive_and_negative_is_a_row(cases):
    path = cases / "nested-lists/rerank.jsonl"
    records = [json.loads(line) for line in path.read_text().splitlines()]
    rows = read_frame(path).rows
    assert len(rows) == 30
    assert rows.labels.sum() == sum(len(record["positive"]) for record in records)
    assert (rows.labels == 0).sum() == sum(len(record["negative"]) for record in records)


def test_the_refusal_of_an_event_log_names_the_setting(cases):
    path = cases / "event-log/events.jsonl"
    with pytest.raises(FileError, match=r"give data\.events=action_name\.$"):
        read_frame(path, label="clicked")
    data = read_frame(path, label="clicked", events="action_name")
    assert data.sizes.tolist() == [6] * 30
    assert data.labels.sum() == path.read_text().count('"clicked": 1')


def test_the_refusal_of_words_as_labels_names_the_setting(cases):
    path = cases / "word-labels/examples.parquet"
    columns = {"label": "esci_label", "document": "product_id"}
    texts = {"query_text": "query", "document_text": "product_title"}
    with pytest.raises(FileError, match=r"data\.label_map="):
        read_frame(path, **columns, **texts)
    data = read_frame(path, **columns, **texts, label_map={"E": 3, "S": 2, "C": 1, "I": 0})
    assert (data.rows.roles == Role.TEST).sum() == 10


def test_ratings_may_have_spaces_between_them(cases):
    header = {"ratings": ["person", "venue", "rating"]}
    data = read_tables(cases / "spaces", FileNames(ratings="ratings.txt"), header=header)
    assert len(data.common.reviews) + len(data.labels) == 880


def test_amazons_files_are_read(cases):
    data = read_tables(cases / "amazon", columns=ColumnNames(venue="parent_asin"))
    assert data.labels["query"].n_unique() == 25
    assert "a toy" in data.common.venues["description"].to_list()


@pytest.mark.parametrize("qrels", ["basic.csv", "unrated.csv", "export.json"])
def test_quepids_judgements_are_evaluated(cases, monkeypatch, capsys, qrels):
    monkeypatch.chdir(cases / "quepid")
    assert (
        main(["eval", qrels, "run.csv", "--convention", "trec_eval", "--metrics", "ndcg@10"]) == 0
    )
    assert re.findall(r"\d\.\d{4}", capsys.readouterr().out) == ["0.8295"]
