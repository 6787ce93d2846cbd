import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from neurank import LambdaMart, Linear, NeurankError, from_frame
from neurank.cli.main import main
from neurank.data.join import join

RANDOM = np.random.default_rng(0)
BRANDS = RANDOM.choice(["ikea", "muji", "vitra", "hay"], 400)
FRAME = pl.DataFrame(
    {
        "qid": np.arange(400) // 10,
        "doc": np.arange(400) % 50,
        "brand": BRANDS,
        "x": RANDOM.random(400),
        "label": (BRANDS == "muji") * 2,
    }
)


def test_repeated_text_is_a_category_and_comes_after_the_numbers():
    data = from_frame(FRAME.with_columns(brand=pl.when(pl.col("doc") > 0).then("brand")))
    assert data.columns == ("x", "brand")
    assert data.about("brand").vocabulary == ("hay", "ikea", "muji", "vitra")
    codes = data.in_input_order(data.matrix[:, 1])
    assert np.isnan(codes[0])
    assert ((codes == 2) == (BRANDS == "muji"))[1:50].all()


@pytest.mark.parametrize(
    "column",
    [
        pl.format("note {}", pl.int_range(400)),
        pl.format("title of {}", "doc"),
        pl.when(pl.col("label") > 0).then(pl.lit("good")).otherwise(pl.lit("bad")),
    ],
)
def test_free_text_a_title_and_the_label_in_words_are_left_out_by_name(column, caplog):
    caplog.set_level("INFO")
    assert from_frame(FRAME.with_columns(words=column)).categories == ["brand"]
    assert "left out: words" in caplog.text


def test_declared_categories_may_be_numbers_or_ids():
    frame = FRAME.to_pandas().assign(size=pd.Categorical(np.arange(400) % 3))
    data = from_frame(frame, categorical=["doc"])
    assert data.categories == ["doc", "brand", "size"]
    assert data.documents.n_unique() == 50


def test_a_joined_file_brings_categories(tmp_path):
    (tmp_path / "more.csv").write_text(
        "doc,shelf\n" + "".join(f"{i},s{i % 3}\n" for i in range(50))
    )
    assert join(from_frame(FRAME), tmp_path / "more.csv").categories == ["brand", "shelf"]


@pytest.mark.parametrize("kind", [Linear, LambdaMart])
def test_ids_keep_their_spelling_when_a_model_scores_new_rows(kind):
    spelled = {"muji": "007", "ikea": "7", "hay": "123456789", "vitra": "123456788"}
    frame = FRAME.with_columns(pl.col("brand").replace(spelled))
    ranker = kind().fit(frame, categorical=["brand"])
    scores = ranker.predict(pl.DataFrame({"brand": ["7", "007", "new"], "x": 0.5}))
    assert scores.argmax() == 1


def test_a_weight_is_no_feature_and_belongs_to_the_whole_query():
    data = from_frame(FRAME.with_columns(w=pl.col("qid") * 2), weight="w")
    assert "w" not in data.columns
    assert data.weights.tolist() == [2 * int(query) for query in data.queries]
    for faulty, message in ((pl.col("doc"), "has two weights"), (-1, "is not a weight")):
        with pytest.raises(NeurankError, match=message):
            from_frame(FRAME.with_columns(w=faulty), weight="w")


def test_a_job_with_categories_scores_new_data_and_exports_its_vocabulary(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.write_csv("train.csv")
    (tmp_path / "new.csv").write_text("qid,doc,brand,x\n1,a,alessi,0.5\n1,b,muji,0.5\n")
    assert main(["run", "data=frame", "data.path=train.csv", "ranker=lambdamart"]) == 0
    (job,) = map(str, tmp_path.glob("results/[!.]*"))
    assert main(["score", f"model={job}", "data=frame", "data.path=new.csv", "out=run.txt"]) == 0
    assert (tmp_path / "run.txt").read_text().startswith("1 Q0 b 1 ")
    assert main(["export", job, "--native", "native", "--fold", "2"]) == 0
    legend = json.loads((tmp_path / "native/columns.json").read_text())
    assert legend["categories"] == {"fold2.txt": {"brand": ["hay", "ikea", "muji", "vitra"]}}
    assert main(["export", job, "--ranklib", "model.txt"]) == 1
