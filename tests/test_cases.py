"""Small inputs that were once read wrongly, with their right results. They are simulated."""

import json
import re

import polars as pl
import pytest

from neurank.cli.main import main
from neurank.data.formats.trec_files import read_run
from neurank.data.frame import read_frame
from neurank.data.letor import read_letor
from neurank.data.ranking_set import Role
from neurank.data.tables import read_tables
from neurank.errors import FileError


@pytest.fixture
def ndcg(shared, tmp_path_factory, monkeypatch):
    """Runs a job in the folder of a case, and gives its nDCG@5."""

    def run(case, overrides):
        out = tmp_path_factory.mktemp("out")
        monkeypatch.chdir(shared / "cases" / case)
        places = [f"out={out}", f"cache={tmp_path_factory.mktemp('cache')}"]
        assert main(["run", "ranker=linear", *overrides.split(), *places]) == 0
        (metrics,) = out.glob("*/metrics.json")
        return json.loads(metrics.read_bytes())["test"]["ndcg@5"]

    return run


def test_reviews_of_people_written_as_floats_are_held_out(shared):
    ok, floats = (read_tables(shared / "cases/reviews-unmatched" / n) for n in ("ok", "float"))
    assert len(floats.collections[0].reviews) == 880 - len(floats.labels)
    assert floats.collections[0].reviews.equals(ok.collections[0].reviews)


@pytest.mark.parametrize(
    ("case", "overrides", "right"),
    [
        ("join-by-index", "data.path=train0.csv data.document=movieId data.join=ce0.csv", 0.97),
        ("label-copies", "data.path=label1.csv", 0.549),
        ("label-copies", "data.path=movieid.csv", 0.549),
        ("label-copies", "data.path=twice.csv", 0.549),
        ("user-column", "data.path=t.csv ranker=lambdamart ranker.preset=ranklib", 0.655),
        ("two-id-columns", "data.path=numbered.csv data.qrels=numbered_qrels.txt", 1),
    ],
)
def test_a_feature_table_gives_its_right_figure(ndcg, case, overrides, right):
    assert ndcg(case, f"data=frame {overrides}") == pytest.approx(right, abs=0.015)


def test_a_file_of_users_joins_by_person(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(shared / "cases/join-by-person")
    overrides = "data=frame data.path=train.csv data.person=user_id data.join=users.csv"
    assert main(["features", *overrides.split(), f"out={tmp_path / 'm.txt'}"]) == 0
    lines = [line for line in (tmp_path / "m.txt").read_text().splitlines() if "qid:40 " in line]
    assert [float(line.split()[4].removeprefix("3:")) for line in lines] == [120] * 10


def test_a_coordinate_named_y_is_not_taken_for_the_label(shared):
    with pytest.raises(FileError, match=r"data\.label=clicked"):
        read_frame(shared / "cases/label-named-y/t.csv")


def test_ratings_of_one_day_are_not_held_out_by_id(shared):
    folder = shared / "cases/same-day/s"
    rated = pl.read_csv(folder / "ratings.csv", infer_schema=False)
    places = rated.select(
        query="user_id", document="venue", place=pl.col("venue").rank().over("user_id") / 23
    )
    held = read_tables(folder).labels.join(places, on=["query", "document"])
    assert held["place"].mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    "files",
    [
        *(
            f"{name} run.txt"
            for name in ("beir.tsv", "qrels.json", "judgments.txt", "commented.txt")
        ),
        *(f"qrels.txt {name}" for name in ("run.txt", "marco.tsv", "run.json", "tagged.txt")),
    ],
)
def test_each_layout_of_qrels_and_runs_is_evaluated(shared, monkeypatch, capsys, files):
    monkeypatch.chdir(shared / "cases/eval-layouts")
    printed = []
    for pair in (files, "qrels.txt run.txt"):
        assert main(["eval", *pair.split()]) == 0
        printed.append(re.findall(r"\d\.\d{4}", capsys.readouterr().out))
    assert printed[0] == printed[1]
    assert printed[0][0] == "1.0000"


@pytest.mark.parametrize("layout", ["alone", "clicks", "colons", "atomic", "zero-time"])
def test_each_layout_of_ratings_is_read(shared, layout):
    data = read_tables(shared / "cases/ratings-layouts" / layout)
    assert len(data.common.reviews) == 176 - 8 * 10  # Ten of each person's are held out.
    if layout == "atomic":
        assert ["museum", "shop", "cafe"] in data.common.listings["categories"].to_list()
    if layout == "zero-time":
        assert data.common.reviews["date"].has_nulls()


def test_each_layout_of_letor_is_read(shared):
    folder = shared / "cases/letor-layouts"
    assert not any(name.isdecimal() for name in read_letor(folder / "named.txt").columns)
    with pytest.raises(FileError, match=r"data\.ids_per_file=true"):
        read_letor(folder / "restarting")
    assert len(read_letor(folder / "restarting", ids_per_file=True).labels) == 50


@pytest.mark.parametrize("name", ["new.txt", "new_zeros.txt"])
def test_a_ranklib_model_scores_a_file_without_its_last_feature(
    shared, tmp_path, monkeypatch, name
):
    monkeypatch.chdir(shared / "cases/letor-layouts")
    out = tmp_path / "run.txt"
    assert main(["score", "model=model.txt", "data=letor", f"data.path={name}", f"out={out}"]) == 0
    assert read_run(out)["score"].to_list() == pytest.approx([3, 0.975])


def test_a_folder_of_train_and_test_tables_is_one_fold(shared):
    data = read_frame(shared / "cases/split-tables")
    assert data.roles.shape[1] == 1
    assert data.sizes[data.roles[:, 0] == Role.TEST].sum() == 15


@pytest.mark.parametrize("name", ["dotted", "pct", "price", "sparse_note", "version", "yesno"])
def test_an_incidental_column_refuses_no_table(shared, name):
    path = shared / f"cases/incidental-columns/{name}.csv"
    data, cells = read_frame(path), pl.read_csv(path, infer_schema=False)
    assert len(data.labels) == len(cells)
    if name == "yesno":
        data = read_frame(path, features="yesno")  # It copies the label, so it must be asked for.
        values = data.in_input_order(data.select(["yesno"]).matrix[:, 0])
        assert values.tolist() == (cells["yesno"] == "yes").to_list()
