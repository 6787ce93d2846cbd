"""A folder's candidates, and how queries must fit their qrels. All data is made up."""

import json

import polars as pl
import pytest

from neurank import NeurankError, feature_set, read_text
from neurank.cli.main import main
from neurank.data.ranking_set import Role

FILES = {
    "collection.tsv": "10\tgreen tea\n11\tblack tea\n12\tmatcha\n13\tcoffee",
    "queries.tsv": "1\tgreen tea\n2\tcoffee",
    "qrels/test.tsv": "1 0 10 1\n2 0 13 1",
}
PAIRS = [("1", "10"), ("1", "12"), ("2", "11"), ("2", "13")]
LISTS = {"query-id": ["1", "2"], "corpus-ids": [["10", "12"], ["13", "11"]]}


@pytest.fixture
def folder(tmp_path):
    def write(files):
        for name, content in (FILES | files).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            if isinstance(content, str):
                (tmp_path / name).write_text(content)
            else:
                content.write_parquet(tmp_path / name)
        return tmp_path

    return write


def matrix(path, **settings):
    return feature_set("text").fit_transform(read_text(path, **settings))


def pairs(path, **settings):
    return sorted(matrix(path, **settings).ids().rows())


@pytest.mark.parametrize(
    "files",
    [
        {"top_ranked/test-00000-of-00001.parquet": pl.DataFrame(LISTS)},
        {f"top_ranked/{n}.parquet": pl.DataFrame(LISTS)[n] for n in (0, 1)},
        {"top_ranked.jsonl": pl.DataFrame(LISTS).write_ndjson()},
        {"top_ranked.jsonl": "\n".join(json.dumps({"qid": q, "pid": d}) for q, d in PAIRS)},
        {"top1000.dev": "".join(f'{q}\t{d}\tsome words\ta "passage\n' for q, d in PAIRS)},
        {"candidates.csv": "query_id,doc_id\n" + "".join(f"{q},{d}\n" for q, d in PAIRS)},
    ],
)
def test_a_folders_lists_are_the_candidates_and_their_order_is_no_feature(folder, files):
    data = matrix(folder(files))
    assert sorted(data.ids().rows()) == PAIRS
    assert "first_stage" not in {*data.columns, *data.baselines}


@pytest.mark.parametrize("name", ["msmarco-docdev-top100", "candidates.run"])
def test_a_folders_run_gives_its_scores(folder, name):
    data = matrix(folder({name: "".join(f"{q} Q0 {d} 1 {d} x\n" for q, d in PAIRS)}))
    assert sorted(data.ids().rows()) == PAIRS
    assert sorted(data.baselines["first_stage"]) == [10, 11, 12, 13]


def test_a_setting_replaces_a_folders_candidates(folder):
    path = folder({"top_ranked.parquet": pl.DataFrame(LISTS), "x.run": "1 12 1.5\n2 12 0.5"})
    assert pairs(path, run=False) == [("1", "10"), ("1", "11"), ("2", "13")]
    assert pairs(path, run=path / "x.run") == [("1", "12"), ("2", "12")]


def test_new_queries_do_not_get_a_folders_candidates(folder):
    path = folder({"top_ranked.parquet": pl.DataFrame(LISTS), "new.tsv": "1\tmatcha"})
    assert pairs(path, model_columns={}) == PAIRS
    assert pairs(path, model_columns={}, queries=path / "new.tsv") == [("1", "12")]


def test_an_empty_list_counts_0(folder):
    lists = pl.DataFrame(LISTS | {"corpus-ids": [["10"], []]})
    assert pairs(folder({"top_ranked.parquet": lists})) == [("1", "10"), ("2", "(none)")]


def test_a_split_that_the_run_was_not_made_for_is_left_out(folder):
    files = {
        "queries.tsv": "1\ttea\n2\tcoffee\n3\tmatcha\n4\tblack",
        "qrels/train.tsv": "3 0 12 1",
        "qrels/dev.tsv": "4 0 11 1",
        "candidates.run": "1 10 0.5\n4 11 0.5",
    }
    data = matrix(folder(files))
    roles = dict(zip(data.queries, data.roles[:, 0], strict=True))
    assert roles == {"1": Role.TEST, "2": Role.TEST, "4": Role.TRAIN}


@pytest.mark.parametrize(
    ("files", "settings", "message"),
    [
        ({"top_ranked.parquet": pl.DataFrame(LISTS)}, {"depth": 1}, "no scores to cut"),
        ({"candidates.csv": "qid,pid,bm25\n1,10,2.5"}, {}, "no column 'score'"),
        ({"top1000.dev": "1\t10\ttea\ttea\nand more"}, {}, "line 2: The line does not start"),
        ({"queries.tsv": "1\ttea\n3\tcoffee"}, {}, r"\(2\).*\(3\).*numbered differently"),
        ({"queries.tsv": "0\ttea\n1\tcoffee"}, {}, "numbered differently"),
        ({"queries.tsv": "1\ttea"}, {}, r"\(2\) have no text.*data.skip_missing=true"),
        ({"queries.tsv": "1\ttea\n2\t \n3\tmilk"}, {}, r"\(2\) have no text"),
        ({"queries.tsv": "<top><num>1<desc>tea</top>"}, {}, "empty. Give data.query_text=.*desc"),
    ],
)
def test_files_that_do_not_fit_are_refused_with_the_cause(folder, files, settings, message):
    with pytest.raises(NeurankError, match=message):
        read_text(folder(files), **settings)


def test_queries_without_text_are_left_out_on_request(folder):
    path = folder({"queries.tsv": "1\tmatcha\n3\tcoffee"})
    assert pairs(path, skip_missing=True) == [("1", "12")]


TREC = "data.corpus=docs.tsv data.qrels=qrels.txt metric=ndcg@10 convention=trec_eval"


@pytest.fixture
def case(shared, tmp_path, monkeypatch):
    """Runs a job in the folder of a case, and gives its exit status."""

    def run(name, overrides):
        monkeypatch.chdir(shared / "cases/0.2" / name)
        places = [f"out={tmp_path / 'out'}", f"cache={tmp_path / 'cache'}"]
        return main(["run", "data=text", "ranker=linear", *overrides.split(), *places])

    return run


@pytest.mark.parametrize(
    ("name", "overrides", "baseline", "right"),
    [
        ("hub-layout", "data.path=v2 metric=ndcg@10 convention=trec_eval", "bm25", 0.469),
        ("text-run", "data.path=beir data.run=first29.run", "first_stage", 0.406),
        ("trec-topics", f"{TREC} data.queries=bare.xml", "bm25", 1),
    ],
)
def test_a_case_gives_its_right_figure(case, tmp_path, name, overrides, baseline, right):
    assert case(name, overrides) == 0
    (metrics,) = tmp_path.glob("out/*/metrics.json")
    metric = "ndcg@10" if "ndcg@10" in overrides else "ndcg@5"
    found = json.loads(metrics.read_bytes())["baselines"][baseline][metric]
    assert found == pytest.approx(right, abs=0.001)


def test_the_case_of_shifted_queries_is_refused(case, tmp_path, capsys):
    assert case("shifted-queries", f"{TREC} data.queries=gaps.tsv") != 0
    assert "numbered differently" in capsys.readouterr().err
    assert not list(tmp_path.glob("out/*/metrics.json"))


def run_of(scores):
    return "".join(f"{q} Q0 {d} 1 {s} pool\n" for (q, d), s in zip(PAIRS, scores, strict=True))


def test_a_run_with_one_score_for_all_is_no_first_stage(folder):
    path = folder({"candidates.run": run_of([0, 0, 0, 0])})
    data = matrix(path)
    assert sorted(data.ids().rows()) == PAIRS
    assert "first_stage" not in {*data.columns, *data.baselines}
    assert "first_stage" in matrix(path, model_columns=["first_stage"]).columns


def test_a_model_that_reads_a_first_stage_asks_for_its_run(folder):
    with pytest.raises(NeurankError, match=r"first_stage.*data\.run=FILE"):
        matrix(folder({})).select(["first_stage", "lex_bm25"])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"queries.tsv": "green tea\t1\nblack coffee\t2"}, "a text and then an id"),
        ({"collection.tsv": "id\ttext\n"}, "a header and no rows"),
    ],
)
def test_a_file_of_texts_in_another_shape_is_refused(folder, files, message):
    with pytest.raises(NeurankError, match=message):
        read_text(folder(files), model_columns=["lex_bm25"])
