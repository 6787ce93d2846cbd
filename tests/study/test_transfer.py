import json

import numpy as np
import polars as pl
import pytest

from neurank import run
from neurank.cli.main import main
from neurank.errors import NeurankError
from neurank.report.comparison import compare


def table(seed, best="x"):
    """All use the same ids. The column `best` ranks perfectly, and the other in reverse."""
    labels = np.concatenate([np.random.default_rng([seed, q]).permutation(3) for q in range(20)])
    noise = np.random.default_rng(seed).uniform(0, 0.5, (2, 60))
    columns = {"x": labels + noise[0], "y": noise[1] - labels}
    if best == "y":
        columns = {"x": columns["y"], "y": columns["x"]}
    ids = {"query": np.arange(20).repeat(3), "document": np.tile(list("abc"), 20)}
    return pl.DataFrame(ids | columns | {"label": labels})


def transfer(folder, target, *overrides, name="target.csv"):
    table(0).write_csv(folder / "source.csv")
    target.write_csv(folder / name)
    return run(
        *("data=frame", f"data.path={folder / 'source.csv'}", "ranker=linear"),
        *("test_data=frame", f"test_data.path={folder / name}", f"out={folder / 'out'}"),
        *overrides,
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("transfer")
    for ranker in ("ranker=linear", "ranker=svr"):
        transfer(folder, table(1, best="y"), ranker)
    run("data=frame", f"data.path={folder / 'target.csv'}", "ranker=linear", f"out={folder}/out")
    return folder


def test_what_the_source_teaches_is_measured_on_every_query_of_the_target(folder):
    report = compare(folder / "out", metrics=["p@1", "mrr@1"])
    away, home = report.boards
    assert (away.name, len(away.queries)) == ("source.csv to target.csv", 20)
    for row in (*away.leading, *(row for row in away.rows if row.name != "random")):
        assert row.test["p@1"] == 0, row.name
    assert away.selected.validation["p@1"] == home.selected.test["p@1"] == 1
    (tested,) = json.loads(report.render("json"))["data_sets"][0]["transfer"]
    assert (tested["difference"], tested["losses"]) == (-1, 20)
    assert "against training on target.csv" in report.render()


def test_the_labels_of_the_target_change_no_score_and_no_choice(tmp_path):
    target = table(1)
    other = target.with_columns(label=pl.col("label").reverse() * 2)
    tuned = "tune.trials=2", "metric=map"
    first = transfer(tmp_path, target, *tuned)
    second = transfer(tmp_path, other, *tuned, "test_data.relevant_from=4", name="other.csv")
    assert first.scores().equals(second.scores())
    assert first.summary.validation == second.summary.validation
    assert first.summary.test["map"] == 1 > second.summary.test["map"]
    again = second.evaluate(["p@3"], "default").group_by("part").agg(pl.mean("p@3"))
    assert dict(again.rows()) == pytest.approx({"validation": 2 / 3, "test": 1 / 3})


def test_only_the_test_queries_of_a_target_with_its_own_split_count(tmp_path):
    split = pl.when(pl.col("query") < 12).then(pl.lit("train")).otherwise(pl.lit("test"))
    job = transfer(tmp_path, table(1).with_columns(split=split))
    assert set(job.run()["query"]) == set(map(str, range(12, 20)))


@pytest.mark.parametrize(
    ("target", "overrides", "message"),
    [
        (table(0), [], "20 queries of the test data also train"),
        (table(1).drop("y"), [], "lacks the columns y"),
        (table(1).head(9), [], "at least 5 queries to test on"),
        (table(1), ["test_data.label=grade"], "In the test data"),
        (table(1), ["features=learned"], "do not carry over"),
    ],
)
def test_a_transfer_that_would_mislead_is_refused(tmp_path, target, overrides, message):
    with pytest.raises(NeurankError, match=message):
        transfer(tmp_path, target, *overrides)


def test_rating_data_gets_features_from_its_own_ratings(tmp_path):
    """The two towns have the same ids for other places, so the source's ratings would mislead."""
    job = ["ranker=column", "ranker.column=ease", "features=collaborative", f"out={tmp_path}"]
    job += ["columns.keep=[ease]", "without_personal=false", "data.people=10"]
    away = run(*job, "test_data=demo", "test_data.people=10", "test_data.seed=1")
    home = run(*job, "data.seed=1")
    assert away.summary.test == pytest.approx(home.summary.test)
    assert away.summary.judgements == home.summary.judgements


def test_a_whole_catalogue_is_ranked_and_each_part_is_measured_on_its_own_items(tmp_path):
    for name, seed, items in (("a", 0, 30), ("b", 1, 40)):
        random, folder = np.random.default_rng(seed), tmp_path / name
        folder.mkdir()
        rated = np.concatenate([random.choice(items, 8, replace=False) for _ in range(25)])
        pairs = {"user": np.arange(25).repeat(8), "item": rated, "step": np.tile(range(8), 25)}
        pl.DataFrame(pairs).write_csv(folder / "ratings.csv")

    def reading(key, name):
        given = f"{key}.path={tmp_path / name}", f"{key}.holdout.kind=leave_one_out"
        return f"{key}=tables", *given, f"{key}.holdout.depth=10"

    job = ["ranker=column", "ranker.column=ease", "features=collaborative", "columns.keep=[ease]"]
    job += ["metrics=[novelty@3]", f"out={tmp_path / 'out'}"]
    away = run(*job, *reading("data", "a"), *reading("test_data", "b"))
    source, home = (run(*job, *reading("data", name)).summary for name in "ab")
    assert away.summary.test == pytest.approx(home.test)
    assert away.summary.baselines["popularity"] == pytest.approx(home.baselines["popularity"])
    again = away.evaluate(["novelty@3"], "default").filter(part="validation")
    assert again["novelty@3"].mean() == pytest.approx(source.validation["novelty@3"])


def test_texts_are_retrieved_in_their_own_corpus_and_a_repeated_query_is_noted(tmp_path, caplog):
    for name, words in (("a", "ant bee cow dog eel fox"), ("b", "fox gnu hen owl pig rat")):
        (folder := tmp_path / name).mkdir()
        ids = [f"{name}{number}" for number in range(6)]
        texts = [text for word in words.split() for text in (f"{word} {word}", f"{word} x y z")]
        documents = [f"{id_}-{number}" for id_ in ids for number in (0, 1)]
        pl.DataFrame({"_id": documents, "text": texts}).write_ndjson(folder / "corpus.jsonl")
        pl.DataFrame({"_id": ids, "text": words.split()}).write_ndjson(folder / "queries.jsonl")
        (folder / "qrels.txt").write_text("".join(f"{id_} 0 {id_}-1 1\n" for id_ in ids))
    job = run(
        *("data=text", f"data.path={tmp_path / 'a'}", "ranker=linear", "metrics=[p@1]"),
        *("test_data=text", f"test_data.path={tmp_path / 'b'}", f"out={tmp_path / 'out'}"),
    )
    assert (job.summary.test["p@1"], job.summary.baselines["bm25"]["p@1"]) == (1, 0)
    assert job.run()["document"].str.starts_with("b").all()
    assert "1 queries of the test data have the text" in caplog.text


def test_ids_that_meet_by_chance_in_irrelevant_rows_are_no_overlap(tmp_path):
    own = pl.when(pl.col("label") > 0).then(pl.col("document") + "2").otherwise("document")
    target = table(0).with_columns(pl.col("x", "y") + 0.25, document=own)
    assert transfer(tmp_path, target).summary.test["ndcg@5"] == 1


def test_versions_of_the_test_data_supersede_each_other_and_namesakes_never_compete(tmp_path):
    first = transfer(tmp_path, table(1))
    edited = transfer(tmp_path, table(1, best="y"))
    (tmp_path / "other").mkdir()
    transfer(tmp_path, table(1).with_columns(pl.col("x") + 0.1), name="other/target.csv")
    report = compare(tmp_path / "out", metrics=["p@1"])
    assert report.superseded == {first.path: edited.path}
    assert sorted(board.selected.test["p@1"] for board in report.boards) == [0, 1]


def test_a_rerun_from_its_folder_is_the_same_job(tmp_path, capsys):
    job = transfer(tmp_path, table(1), "split.train_share=0.5")
    assert job.summary.origin["command"].endswith(" split.train_share=0.5")
    assert main(["run", "--config-path", str(job.path)]) == 0
    assert f"Skipped, as it is finished: {job.path}" in capsys.readouterr().err
