# A multilayer perceptron trained on a smooth approximation of nDCG.
defaults:
  - space/neural
  - _self_

_target_: neurank.rankers.neural.ranker.NeuralRanker
loss: approx_ndcg
