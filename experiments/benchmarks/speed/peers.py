"""The least that a script would do in place of each command: peers.py NAME PATH...

Each imports its own libraries, so that a process pays for no others.
"""

import json
import sys
from pathlib import Path


def cross_validate(letor, trees):
    """scikit-learn's reader, and five folds of LightGBM."""
    import lightgbm
    import numpy as np

    matrix, labels = read_letor(letor)
    with Path(letor).open() as file:  # scikit-learn would collect the ids in quadratic time.
        queries = np.array([int(line.split(maxsplit=2)[1][4:]) for line in file])
    params = {"objective": "lambdarank", "num_leaves": 6, "eval_at": 5, "verbosity": -1}
    for fold in range(5):
        part = (queries - fold) % 5
        train, valid = (
            lightgbm.Dataset(
                matrix[rows], labels[rows], group=np.unique(queries[rows], return_counts=True)[1]
            )
            for rows in (part > 1, part == 1)
        )
        lightgbm.train(params, train, int(trees), [valid]).predict(matrix[part == 0])


def read_letor(letor):
    """scikit-learn's reader, without the query ids."""
    from sklearn.datasets import load_svmlight_file

    matrix, labels = load_svmlight_file(letor, dtype="float32")
    return matrix.toarray(), labels


def score(letor, models):
    """scikit-learn's reader, and LightGBM's predictions."""
    import numpy as np

    matrix = read_letor(letor)[0]
    np.savetxt(Path(models, "scores"), sum(one.predict(matrix) for one in _boosters(models)))


def dump(models):
    """LightGBM loads its trees and writes them as JSON."""
    Path(models, "trees").write_text(json.dumps([one.dump_model() for one in _boosters(models)]))


def tf_idf(tables):
    """polars reads the tables, and scikit-learn weighs the reviews' words."""
    import polars as pl
    from sklearn.feature_extraction.text import TfidfVectorizer

    read = {file.stem: pl.read_csv(file) for file in Path(tables).glob("*.csv")}
    TfidfVectorizer().fit_transform(read["ratings"]["text"])


def evaluate(qrels, run):
    """pytrec_eval, with its parsing."""
    import pytrec_eval

    with Path(qrels).open() as judged, Path(run).open() as ranked:
        qrels, run = pytrec_eval.parse_qrel(judged), pytrec_eval.parse_run(ranked)
    pytrec_eval.RelevanceEvaluator(qrels, {"ndcg_cut_5", "P_5", "recip_rank"}).evaluate(run)


def read_results(folder):
    """polars reads each job's figures per query, and SciPy tests them against the first job's."""
    import polars as pl
    from scipy.stats import ttest_rel

    first = None
    for job in Path(folder).iterdir():
        json.loads((job / "metrics.json").read_text())
        figures = pl.read_parquet(job / "queries.parquet")["ndcg@5"].to_numpy()
        first = figures if first is None else first
        ttest_rel(figures, first)


def _boosters(models):
    import lightgbm

    return [lightgbm.Booster(model_file=file) for file in Path(models).glob("fold*.txt")]


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
