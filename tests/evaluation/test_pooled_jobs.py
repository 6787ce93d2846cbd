"""A job whose qrels judge only some candidates, against ir_measures on the user's own files."""

import json

import ir_measures
import numpy as np
import polars as pl
import pytest

from neurank.cli.main import main

METRICS = {"Bpref": "bpref", "Judged@5": "judged@5", "Rprec": "rprec", "R@5": "recall@5"}


def test_a_job_its_files_and_its_report_tell_unjudged_from_not_relevant(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    ids = [(f"q{query}", f"d{document}") for query in range(20) for document in range(12)]
    table = pl.DataFrame(ids, ["query", "document"], orient="row")
    table = table.with_columns(a=random.normal(size=240), b=random.normal(size=240))
    table.filter(pl.col("document") < "d8").write_csv("rows.csv")
    qrels = [
        ir_measures.Qrel(query, document, int(random.choice([-2, 0, 0, 1, 2]) * (query != "q0")))
        for query, document in ids
        if random.random() < 0.6
    ]
    (tmp_path / "qrels").write_text("".join(f"{q} 0 {d} {label}\n" for q, d, label, _ in qrels))
    data = ["data=frame", "data.path=rows.csv", "data.qrels=qrels", "cache=cache"]
    assert main(["run", *data, "out=out", "ranker=linear", f"metrics=[{','.join(METRICS)}]"]) == 0
    (job,) = (path.parent for path in tmp_path.glob("out/*/metrics.json"))
    run = list(ir_measures.read_trec_run(str(job / "run.txt")))

    def expected(judgements):
        measures = {eval(theirs, vars(ir_measures)): ours for theirs, ours in METRICS.items()}
        means = ir_measures.calc_aggregate(list(measures), judgements, run)
        return pytest.approx({measures[measure]: mean for measure, mean in means.items()})

    def printed(*command):
        capsys.readouterr()
        assert main([*map(str, command), "--metrics", ",".join(METRICS)]) == 0
        return json.loads(capsys.readouterr().out)

    def own(figures):
        return {metric: figures[metric] for metric in METRICS.values()}

    assert own(json.loads((job / "metrics.json").read_text())["test"]) == expected(qrels)
    assert printed("eval", job / "qrels.txt", job / "run.txt", "--json")["run.txt"] == expected(
        qrels
    )

    assert main(["run", *data, "out=out", "ranker=column", "ranker.column=b"]) == 0
    answerable = {qrel.query_id for qrel in qrels if qrel.relevance > 0}
    kept = [qrel for qrel in qrels if qrel.query_id in answerable]
    options = ["--format=json", "--convention=trec_eval10", "--run", job / "run.txt"]
    for skip, judgements in (([], qrels), (["--skip-empty"], kept)):
        report = printed("report", "out", *options, *skip)
        rows = {row["name"]: own(row["test"]) for row in report["rows"]}
        assert rows["linear"] == expected(judgements)
        assert rows["run.txt"] == expected(judgements)
        assert report["blend"]["test"]["judged@5"] == pytest.approx(0.6, abs=0.15)
