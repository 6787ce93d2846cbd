"""Apply a model trained on Yelp to TREC 2015, and to a city collected from a saved article."""

import argparse
import json
import tempfile
import threading
from collections import Counter
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from neurank.cli import collect, suggest
from neurank.data.trec import read_trec
from neurank.evaluation.metrics import Measure
from neurank.study.model import Model
from neurank.suggest.taste import taste_score

METRICS = ("ndcg@5", "p@5", "mrr")
PROFILES = {
    "sightseer": "Louvre,attraction,5\nAlhambra,attraction,5\nSome Pub,bar,1\nA Mall,shopping,2\n",
    "night_owl": "Louvre,attraction,2\nSome Pub,bar,5\nA Wine Bar,bar,4\nA Mall,shopping,2\n",
}


def to_trec2015(jobs: list[Path], folder: Path) -> None:
    data = read_trec(folder)
    for job in jobs:
        model = Model.load(job)
        matrix = model.matrix(data)
        rated = np.isin(matrix.columns, ["rating_unit", "popularity_quantile"])
        unrated = replace(matrix, matrix=np.where(rated, np.nan, matrix.matrix))
        rows = {job.name: model.predict(matrix), "  without ratings": model.predict(unrated)}
        if job == jobs[-1]:
            rows["taste columns"] = taste_score(matrix)
            rows |= {**matrix.baselines, "random": np.zeros(len(matrix.labels))}
        for name, scores in rows.items():
            means = (
                f"{metric} {Measure.of(matrix, metric).mean(scores):.4f}" for metric in METRICS
            )
            print(f"{name:<48}" + "  ".join(means))


def to_city(jobs: list[Path], article: Path, latitude: float, longitude: float) -> None:
    page = {"pageid": 1, "title": article.stem, "revisions": [{"*": article.read_text("utf-8")}]}

    class Wikivoyage(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
            self.wfile.write(json.dumps({"query": {"pages": {"1": page}}}).encode())

    with HTTPServer(("127.0.0.1", 0), Wikivoyage) as server, tempfile.TemporaryDirectory() as out:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        source = "sources=wikivoyage", f"wikivoyage.endpoint=http://127.0.0.1:{server.server_port}"
        collect.main([f"latitude={latitude}", f"longitude={longitude}", *source, f"out={out}"])
        server.shutdown()
        kinds = dict(pl.read_csv(Path(out, "venues.csv"))["venue", "categories"].rows())
        for job, (name, ratings) in product(jobs, PROFILES.items()):
            (profile := Path(out, f"{name}.csv")).write_text(f"name,categories,rating\n{ratings}")
            places = "data=tables", f"data.path={out}", f"profile={profile}"
            listed = Path(out, f"{job.name}-{name}.csv")
            suggest.main([f"model={job}", *places, "fetch=false", "top=10", f"out={listed}"])
            top = Counter(kinds[venue] for venue in pl.read_csv(listed)["venue"])
            print(f"{job.name:<48}{name:<11}top 10: {dict(top)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", type=Path, nargs="+", help="jobs run with features=portable")
    parser.add_argument("--trec2015", type=Path, help="the collection's folder")
    parser.add_argument("--article", type=Path, help="a Wikivoyage article's wikitext")
    parser.add_argument("--centre", type=float, nargs=2, default=(35.66, 139.73))
    arguments = parser.parse_args()
    if arguments.trec2015:
        to_trec2015(arguments.jobs, arguments.trec2015)
    if arguments.article:
        to_city(arguments.jobs, arguments.article, *arguments.centre)
