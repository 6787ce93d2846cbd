"""Change one part of ranker=deep at a time, and print the validation figure of each variant."""

import argparse

import numpy as np

from neurank import cross_validate
from neurank.study.config.build import build_ranker, load_data
from neurank.study.config.composer import compose
from neurank.study.job.inputs import Inputs

VARIANTS = ("ranks=false", "loss=ranknet", "ensemble=1", "input_dropout=0")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("overrides", nargs="+", help="the data and the metric")
parser.add_argument("--seeds", type=int, default=1, help="how many seeds to average, from 0")
parser.add_argument("--bins", type=int, default=0, help="the number of bins to try")
arguments = parser.parse_args()

config = compose(["ranker=deep", *arguments.overrides])
inputs = Inputs(load_data(config))
data = inputs.matrix(config, inputs.features(config))
for variant in ("preset=auto", f"bins={arguments.bins}", *VARIANTS):
    ranker = build_ranker(compose(["ranker=deep", *arguments.overrides, f"ranker.{variant}"]))
    results = [cross_validate(ranker.set_params(seed=s), data) for s in range(arguments.seeds)]
    figure = np.mean([result.validation[ranker.metric] for result in results])
    seconds = np.mean([sum(fold.cpu_seconds for fold in result.folds) for result in results])
    print(f"{variant:<18}{ranker.metric} {figure:.4f}  {seconds:.0f} CPU s per job", flush=True)
