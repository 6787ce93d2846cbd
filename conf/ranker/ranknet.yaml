# A multilayer perceptron trained with RankNet's pairwise loss.
defaults:
  - space/neural
  - _self_

_target_: neurank.rankers.neural.ranker.NeuralRanker
scorer: mlp  # See rankers/neural/scorers.py.
loss: ranknet  # See rankers/neural/losses.py.
