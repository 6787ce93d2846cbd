"""A job and `eval` agree on judged queries that have no candidates. All data is simulated."""

import ir_measures
import numpy as np
import polars as pl
import pytest

from neurank import feature_set, read_text
from neurank.evaluation.metrics import Measure
from neurank.evaluation.run_files import evaluate_files
from neurank.io.trec_files import write_qrels, write_run

QUERIES, DOCUMENTS = 12, 6


def simulate(folder, seed, covered=5):
    """Writes qrels for all queries and a run for some, and gives the run's rows."""
    draw = np.random.default_rng(seed)
    rows = pl.DataFrame(
        {
            "query": np.repeat([f"q{n}" for n in draw.permutation(QUERIES)], DOCUMENTS),
            "document": [f"d{n}" for n in range(DOCUMENTS)] * QUERIES,
            "label": draw.integers(0, 3, QUERIES * DOCUMENTS),
            "score": draw.random(QUERIES * DOCUMENTS),
        }
    )
    run = rows.head(covered * DOCUMENTS).filter(pl.col("document") != "d0").drop("label")
    write_qrels(rows, folder / "qrels.txt")
    write_run(run, folder / "first.run")
    (folder / "queries.tsv").write_text("".join(f"q{n}\ttea\n" for n in range(QUERIES)))
    (folder / "docs.tsv").write_text("".join(f"d{n}\tgreen tea\n" for n in range(DOCUMENTS)))
    return run


def reference(folder, queries):
    """The sum of trec_eval's average precision over the run's queries, divided among so many."""
    qrels = ir_measures.read_trec_qrels(str(folder / "qrels.txt"))
    run = ir_measures.read_trec_run(str(folder / "first.run"))
    found = ir_measures.pytrec_eval.iter_calc([ir_measures.AP], qrels, run)
    return sum(one.value for one in found) / queries


def as_text(folder, run, skip):
    data = read_text(folder, run=folder / "first.run", skip_missing=skip)
    return feature_set("text").fit_transform(data).select(["first_stage"])


@pytest.mark.parametrize("read", [as_text])
@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize("covered", [3, 5, 7, QUERIES])
def test_they_count_0_whatever_their_share_unless_they_are_skipped(tmp_path, read, skip, covered):
    data = read(tmp_path, simulate(tmp_path, covered, covered), skip)
    found = Measure.of(data, "map")(np.nan_to_num(data.matrix[:, 0]).astype(float))
    files = tmp_path / "qrels.txt", [tmp_path / "first.run"]
    (means,) = evaluate_files(*files, metrics=["map"], skip_missing=skip).means
    expected = reference(tmp_path, covered if skip else QUERIES)
    assert (found.mean(), means["map"]) == pytest.approx((expected, expected))


def test_eval_skips_only_what_all_runs_lack(tmp_path):
    files = {"qrels": "1 0 a 1\n2 0 a 1\n3 0 a 1", "one": "1 a 0.5", "two": "1 a 0.5\n2 a 0.5"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    runs = [tmp_path / "one", tmp_path / "two"]
    result = evaluate_files(tmp_path / "qrels", runs, metrics=["mrr"], skip_missing=True)
    assert result.means == [{"mrr": 0.5}, {"mrr": 1}]
    assert "2 judged queries (1 without candidates skipped)" in result.basis
