# The strongest network: an ensemble that also sees each value's rank in its list.
defaults:
  - space/deep
  - _self_

_target_: neurank.rankers.neural.ranker.NeuralRanker
loss: gain_pairs
ranks: true
interaction: 16
ensemble: 4
sparsity: 1.0
