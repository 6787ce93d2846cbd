"""The least that a script would do in place of each command: peers.py NAME PATH...

Each imports its own libraries, so that a process pays for no others.
"""

import json
import sys
from pathlib import Path

LAMBDAMART = {"objective": "lambdarank", "num_leaves": 6, "eval_at": 5, "verbosity": -1}


def cross_validate(letor, trees, other=None):
    """scikit-learn's reader, and five folds of LightGBM. They may test on an `other` file."""
    matrix, labels, queries = _read_lists(letor)
    tested, _, test_queries = _read_lists(other) if other else (matrix, labels, queries)
    for fold, booster in enumerate(_folds(matrix, labels, queries, queries, trees)):
        booster.predict(tested[test_queries % 5 == fold])


def refit(letor, trees):
    """scikit-learn's reader, and LightGBM on all the rows."""
    import lightgbm

    rows = _dataset(*_read_lists(letor))
    lightgbm.train(LAMBDAMART, rows, int(trees)).model_to_string()


def clicks(log, trees):
    """polars reads a click log, for five folds of LightGBM with its own model of positions."""
    import polars as pl

    log = pl.read_parquet(log)
    matrix = log.select("^f.*$").to_numpy()
    names = ("clicked", "session", "search", "position")
    labels, sessions, queries, positions = (log[name].to_numpy() for name in names)
    for fold, booster in enumerate(_folds(matrix, labels, sessions, queries, trees, positions)):
        booster.predict(matrix[queries % 5 == fold])


def recommend(ratings, top=100):
    """implicit's ALS, and each person's top among the items that they have not rated."""
    import numpy as np
    from implicit.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix

    people, items = _histories(ratings)
    matrix = csr_matrix((np.ones(len(people)), (people, items)))
    model = AlternatingLeastSquares(64, num_threads=1, use_gpu=False)
    model.fit(matrix, show_progress=False)
    if top:
        model.recommend(np.arange(matrix.shape[0]), matrix, top)


def next_items(ratings):
    """An epoch of PyTorch's causal transformer at our sizes, and a score for every item."""
    import torch
    from torch import nn

    people, items = (torch.tensor(ids).long() for ids in _histories(ratings))
    embedding = nn.Embedding(int(items.max()) + 1, 128)
    nn.init.normal_(embedding.weight, std=0.02)
    layer = nn.TransformerEncoderLayer(128, 4, 256, batch_first=True, norm_first=True)
    encoder = nn.TransformerEncoder(layer, 2)
    optimizer = torch.optim.AdamW([embedding.weight, *encoder.parameters()])
    mask = nn.Transformer.generate_square_subsequent_mask(64)
    rows = items.unfold(0, 65, 64)  # The histories lie end to end, so none is padded.
    for batch in rows.split(16):
        states = encoder(embedding(batch[:, :-1]), mask, is_causal=True).flatten(0, 1)
        negatives = torch.randint(len(embedding.weight), (256,))
        candidates = torch.cat([batch[:, 1:].flatten(), negatives])
        optimizer.zero_grad()
        scores = states @ embedding(candidates).T
        nn.functional.cross_entropy(scores, torch.arange(len(states))).backward()
        optimizer.step()
    with torch.no_grad():
        for batch in rows[torch.randint(len(rows), (int(people.max()) + 1,))].split(64):
            (encoder.eval()(embedding(batch[:, 1:]), mask)[:, -1] @ embedding.weight.T).topk(100)


def retrieve(corpus):
    """bm25s indexes the documents, and finds each query's top 100."""
    import bm25s
    from Stemmer import Stemmer

    stemmer, index, quiet = Stemmer("english"), bm25s.BM25(), {"show_progress": False}
    documents, queries = _texts(corpus, "corpus"), _texts(corpus, "queries")
    index.index(bm25s.tokenize(documents, stemmer=stemmer, **quiet), **quiet)
    index.retrieve(bm25s.tokenize(queries, stemmer=stemmer, **quiet), k=100, **quiet)


def retrieve_and_embed(corpus, dimensions):
    """The same, and scikit-learn's LSA of the documents."""
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer

    retrieve(corpus)
    weights = TfidfVectorizer().fit_transform(_texts(corpus, "corpus"))
    TruncatedSVD(int(dimensions)).fit_transform(weights)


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


def export_perceptron(width):
    """torch.onnx converts a perceptron without preprocessing."""
    import torch
    from torch import nn

    width = int(width)
    layers = nn.Linear(136, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU()
    network = nn.Sequential(*layers, nn.Linear(width, 1)).eval()
    shapes = ({0: torch.export.Dim.DYNAMIC},)
    program = torch.onnx.export(network, torch.zeros(9, 136), dynamic_shapes=shapes, verbose=False)
    program.model_proto.SerializeToString()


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


def read_summaries(folder):
    """Python reads each job's `metrics.json`."""
    for file in Path(folder).glob("*/metrics.json"):
        json.loads(file.read_text())


def _read_lists(letor):
    import numpy as np

    with Path(letor).open() as file:  # scikit-learn would collect the ids in quadratic time.
        queries = np.array([int(line.split(maxsplit=2)[1][4:]) for line in file])
    return *read_letor(letor), queries


def _dataset(matrix, labels, lists, positions=None):
    import lightgbm
    import numpy as np

    sizes = np.unique(lists, return_counts=True)[1]
    return lightgbm.Dataset(matrix, labels, group=sizes, position=positions)


def _folds(matrix, labels, lists, groups, trees, positions=None):
    """Each fold's booster. Fold f leaves out the groups whose number is f modulo 5."""
    import lightgbm

    columns = [matrix, labels, lists] + ([] if positions is None else [positions.astype("int32")])
    for fold in range(5):
        part = (groups - fold) % 5
        train, valid = (_dataset(*(x[rows] for x in columns)) for rows in (part > 1, part == 1))
        yield lightgbm.train(LAMBDAMART, train, int(trees), [valid])


def _histories(ratings):
    """The numbers of the people and of the items, by person and date."""
    import polars as pl

    rated = pl.read_csv(Path(ratings, "ratings.csv")).sort("person", "date")
    return rated.select(pl.col("person", "venue").rank("dense") - 1).to_numpy().T


def _texts(corpus, name):
    import polars as pl

    return pl.read_ndjson(Path(corpus, f"{name}.jsonl"))["text"].to_list()


def _boosters(models):
    import lightgbm

    return [lightgbm.Booster(model_file=file) for file in Path(models).glob("fold*.txt")]


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
