"""Each ranker fits and scores one fold, with a fixed number of steps."""

import time
from dataclasses import replace
from functools import cache, partial

import inputs
import numpy as np
from bench import Bench, Result, cpu_seconds, sized
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVR

from neurank import read_letor
from neurank.study.config.build import build_ranker
from neurank.study.config.composer import CONF, compose

TREES, EPOCHS = 50, 3
STEPS = {
    **dict.fromkeys(["num_iterations", "n_estimators", "iterations", "rounds"], TREES),
    **dict.fromkeys(["early_stopping_round", "early_stopping_rounds"], TREES),
    "epochs": EPOCHS,
    "restarts": 1,
    "column": "1",
}
XGBOOST = {"max_depth": 5, "learning_rate": 0.05, "subsample": 0.7, "colsample_bytree": 0.7}
SETTINGS = {
    "xgboost": XGBOOST,
    "coordinate_ascent": {"tolerance": 1},
    "sklearn": {"estimator": HistGradientBoostingRegressor(max_iter=TREES, early_stopping=False)},
}
LIGHTGBM = (
    *("objective", "boosting", "num_leaves", "learning_rate", "max_bin", "min_data_in_leaf"),
    *("bagging_fraction", "bagging_freq", "feature_fraction", "feature_fraction_bynode"),
    "extra_trees",
)


def _lightgbm(fitted, train, valid, test) -> None:
    import lightgbm

    ours = lightgbm.Booster(model_str=fitted.model_).params
    params = {name: ours[name] for name in LIGHTGBM if name in ours}
    params |= {"metric": "ndcg", "eval_at": 5}
    rows, checks = (lightgbm.Dataset(d.matrix, d.labels, group=d.sizes) for d in (train, valid))
    lightgbm.train(params | {"verbosity": -1}, rows, TREES, [checks]).predict(test.matrix)


def _xgboost(fitted, train, valid, test) -> None:
    import xgboost

    ranker = xgboost.XGBRanker(
        n_estimators=TREES, reg_lambda=10, eval_metric="ndcg@5", n_jobs=1, **XGBOOST
    )
    checks = {"eval_set": [(valid.matrix, valid.labels)], "eval_group": [valid.sizes]}
    ranker.fit(train.matrix, train.labels, group=train.sizes, verbose=False, **checks)
    ranker.predict(test.matrix)


def _catboost(fitted, train, valid, test) -> None:
    import catboost

    top = train.labels.max()
    rows, checks = (
        catboost.Pool(d.matrix, d.labels / top, group_id=d.query_index) for d in (train, valid)
    )
    quiet = {"thread_count": 1, "allow_writing_files": False, "verbose": False}
    ranker = catboost.CatBoostRanker(TREES, 0.05, eval_metric="NDCG:top=5", **quiet)
    ranker.fit(rows, eval_set=checks).predict(test.matrix, thread_count=1)


def _scikit_learn(estimator, fitted, train, valid, test) -> None:
    model = make_pipeline(StandardScaler(), estimator)
    model.fit(train.matrix.astype(float), train.labels).predict(test.matrix)


def _perceptron(inputs: int, recipe: dict):
    from torch import nn

    widths = [inputs, *[recipe["width"]] * recipe["layers"]]
    hidden = (nn.Sequential(nn.Linear(w, recipe["width"]), nn.ReLU()) for w in widths[:-1])
    return nn.Sequential(*hidden, nn.Linear(widths[-1], 1))


def _torch(fitted, train, valid, test) -> None:
    """As many perceptrons of the same size, on the raw columns alone and with squared error."""
    import torch
    from torch import nn

    recipe = fitted.recipe_
    rows, labels = torch.tensor(train.matrix), torch.tensor(train.labels).float()[:, None]
    for _ in range(fitted.ensemble):
        network = _perceptron(rows.shape[1], recipe)
        optimizer = torch.optim.AdamW(network.parameters())
        for data in (*[valid] * (EPOCHS - 1), test):
            for batch in torch.randperm(len(rows)).chunk(-(-len(train) // recipe["batch_size"])):
                optimizer.zero_grad()
                nn.functional.mse_loss(network(rows[batch]), labels[batch]).backward()
                optimizer.step()
            with torch.no_grad():
                network(torch.from_numpy(data.matrix))


def _attention(fitted, train, valid, test) -> None:
    """The same layers with PyTorch's attention, on the same batches and with squared error."""
    import torch
    from torch import nn

    from neurank.rankers.neural.batches import ListBatches, ShuffledListBatches

    width, most = fitted.recipe_["width"], fitted.recipe_["batch_size"]
    layers = nn.Linear(len(train.columns), width), nn.SiLU(), nn.Linear(width, width), nn.SiLU()
    encoder, head = nn.Sequential(*layers), nn.Linear(width, 1)
    attention = nn.MultiheadAttention(width, fitted.recipe_["heads"], batch_first=True)
    optimizer = torch.optim.AdamW(nn.ModuleList([encoder, attention, head]).parameters())

    def scores(data, batch):
        own = encoder(torch.from_numpy(data.matrix[batch.rows]))
        others = attention(own, own, own, torch.from_numpy(~batch.mask), need_weights=False)[0]
        return head(own + others).squeeze(-1)

    labels = torch.tensor(train.labels).float()
    batches = ShuffledListBatches(train.offsets, np.arange(len(train)), most, members=1, seed=0)
    for data in (*[valid] * (EPOCHS - 1), test):
        for batch in batches:
            optimizer.zero_grad()
            nn.functional.mse_loss(scores(train, batch), labels[batch.rows]).backward()
            optimizer.step()
        with torch.no_grad():
            for batch in ListBatches(data.offsets):
                scores(data, batch)


def _sorting(fitted, train, valid, test) -> None:
    for rows in np.split(train.matrix, train.offsets[1:-1]):
        rows.argsort(axis=0)


PEERS = {
    **dict.fromkeys(["mart", "lambdamart", "random_forest"], (_lightgbm, "LightGBM")),
    "xgboost": (_xgboost, "XGBoost", 1.2),
    "catboost": (_catboost, "CatBoost", 1.2),
    "linear": (partial(_scikit_learn, Ridge()), "Ridge"),
    "svr": (partial(_scikit_learn, LinearSVR(max_iter=TREES)), "LinearSVR, 50 passes"),
    "sklearn": (partial(_scikit_learn, SETTINGS["sklearn"]["estimator"]), "scikit-learn"),
    "attention": (_attention, "plain torch with attention"),
    "neural": (_torch, "plain torch, pointwise"),
}


@cache
def _fold(bench: Bench, n: int) -> list:
    data = read_letor(inputs.letor(bench, n))
    fifth = np.arange(len(data)) % 5
    return [data.take(chosen) for chosen in (fifth < 3, fifth == 3, fifth == 4)]


def _fitting(name: str, bench: Bench, n: int) -> Result:
    ranker, (train, valid, test) = build_ranker(compose([f"ranker={name}"])), _fold(bench, n)
    steps = {key: STEPS[key] for key in STEPS.keys() & ranker.get_params().keys()}
    ranker.set_params(**steps | SETTINGS.get(name, {}), threads=1)
    if name == "interpolation":  # It weighs the paper's scores.
        names = ("s_cat", "s_rev", *train.columns[2:])
        train, valid, test = (replace(d, columns=names) for d in (train, valid, test))
    peer, *about = PEERS.get(name) or PEERS.get(ranker.family) or (_sorting, "sorting each column")
    ours = cpu_seconds(lambda: ranker.fit(train, valid).predict(test))
    return Result(ours, cpu_seconds(lambda: peer(ranker, train, valid, test)), *about)


def _bare_epoch(fitted, train, valid) -> None:
    """The members' layers with as many inputs, which need no preparing, and a trivial loss."""
    import torch

    steps = -(-len(train) // fitted.recipe_["batch_size"])
    for member in fitted.network().ensemble:
        network = _perceptron(member.inputs, fitted.recipe_)
        optimizer = torch.optim.AdamW(network.parameters())
        batch = torch.ones(len(train.labels) // steps, member.inputs)
        for _ in range(steps):
            optimizer.zero_grad()
            network(batch).square().mean().backward()
            optimizer.step()
        with torch.no_grad():
            for _ in range(round(len(valid.labels) / len(batch))):
                network(batch)


def _epoch(name: str, preset: str, bench: Bench, n: int) -> Result:
    train, valid, _ = _fold(bench, 10 * n)
    ours, fitted = inputs.epoch(name, train, valid, time.process_time, preset=preset, threads=1)
    widest = max(member.inputs for member in fitted.network().ensemble)
    theirs = cpu_seconds(partial(_bare_epoch, fitted, train, valid))
    return Result(ours, theirs, f"its layers alone, on {widest:,} inputs")


EPOCHS_OF = {
    "ranknet_epoch": ("ranknet", "auto"),
    "ranknet_plain_epoch": ("ranknet", "plain"),
    "listnet_epoch": ("listnet", "auto"),
    "deep_epoch": ("deep", "auto"),
}
CASES = {
    file.stem: sized(partial(_fitting, file.stem))
    for file in sorted(CONF.glob("ranker/*.yaml"))
    if not file.stem.endswith("_encoder")  # They need text, and are timed under `fine_tuning`.
} | {case: sized(partial(_epoch, *of), warm=False) for case, of in EPOCHS_OF.items()}
