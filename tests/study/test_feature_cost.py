"""A row's cost includes its features, wherever they came from. The clock is a stand-in."""

import sys
import time
from types import SimpleNamespace

import pytest
import yaml
from stand_in_model import stand_in_model

from neurank import read_text
from neurank.cost import charge, metered, remembered
from neurank.data.demo.search import write_search
from neurank.features.embeddings.encoders import pretrained
from neurank.report.comparison import compare
from neurank.study.job.running import run


@pytest.fixture
def clock(monkeypatch):
    """CPU time passes only when a test adds to `now`."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(time, "process_time", lambda: clock.now)
    return clock


def test_shared_work_counts_once_for_each_who_uses_it(clock):
    known = {}

    def index():
        clock.now += 5

    def feature(name, seconds):
        with metered(name) as costs:
            clock.now += seconds
            remembered(known, "index", "index", index)
        return costs

    with metered("job") as job:
        first, second, _unused = feature("first", 1), feature("second", 2), feature("third", 40)
        charge(first)
        charge(second)
    assert [sum(costs.values()) for costs in (first, second, job)] == pytest.approx([6, 7, 8])


@pytest.fixture
def job(clock, monkeypatch, tmp_path):
    """Runs a job whose model takes a second for each text."""

    def encode(texts, **settings):
        clock.now += len(texts)
        return [[len(text), text.count("a"), 4] for text in texts]

    def load(name, **settings):
        methods = {"encode_document": encode, "encode_query": encode}
        return stand_in_model(**methods, prompts={}, default_prompt_name=None)

    monkeypatch.setitem(
        sys.modules, "sentence_transformers", SimpleNamespace(SentenceTransformer=load)
    )
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model").mkdir()
    write_search(tmp_path / "search", queries=15, documents=120)
    common = "data=text data.path=search ranker=linear encoder.model=model encoder.device=cpu"
    common += " features=embeddings encoder=sentence_transformer cache=cache out=results"
    yield lambda *overrides: run(*common.split(), *overrides)
    pretrained.outputs.cache_clear()
    pretrained._load.cache_clear()


def test_each_row_pays_for_the_texts_that_it_needs_once(job, clock, tmp_path):
    first = job()
    encoded = clock.now
    pretrained.outputs.cache_clear()
    job("seed=1")  # From the cache of features.
    job("features.emb_feedback.top=3")
    job("features.emb_feedback.top=3", "seed=1")
    assert clock.now == encoded > 120
    (board,) = compare(tmp_path / "results").boards
    assert [row.cpu_seconds for row in board.configurations] == pytest.approx([encoded] * 2)
    assert board.selected.cpu_seconds == pytest.approx(encoded)
    chosen = yaml.safe_load((first.path / "config.yaml").read_text())["chosen"]
    assert chosen["encoder.precision"] in ("float32", "bfloat16")


def test_a_feature_whose_columns_are_dropped_costs_nothing(job, tmp_path):
    texts = read_text(tmp_path / "search").common.texts
    lines = [
        f"{q} Q0 {d} 1 0 run" for q in texts.queries["query"] for d in texts.documents["document"]
    ]
    (tmp_path / "first.run").write_text("\n".join(lines))
    kept, dropped = (job("data.run=first.run", f"columns.drop=[{drop}]") for drop in ("", "emb_*"))
    assert sum(kept.summary.feature_seconds.values()) > 120
    assert sum(dropped.summary.feature_seconds.values()) == 0


def test_vectors_that_a_fold_asks_for_cost_the_same_from_the_cache(job, clock):
    """A fold encodes the titles of the documents that its learned features propose."""
    learned = "features=learned", "data.depth=2"
    cold = job(*learned).summary
    encoded = clock.now
    pretrained.outputs.cache_clear()
    warm = job(*learned, "out=again").summary
    assert clock.now == encoded
    for summary in (cold, warm):
        spent = summary.cpu_seconds + sum(summary.feature_seconds.values())
        assert spent == pytest.approx(encoded)
