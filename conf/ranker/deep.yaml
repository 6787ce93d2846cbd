# The strongest network: four that differ, weighted on the validation queries.
defaults:
  - space/deep
  - _self_

_target_: neurank.rankers.neural.ranker.NeuralRanker
ranks: true
interaction: 16
sparsity: 1.0
ensemble: 4
# A value for each member, where null is the preset's. One value in place of a list goes to all.
bins: [auto, 0, auto, auto]
noise: [null, null, 0.1, 0.03]
input_dropout: [null, null, 0.3, null]
# Given as text, because Hydra cannot put a loss with a `_target_` in the place of a plain list.
loss: ${oc.decode:'[gain_pairs_mse, gain_pairs_mse, gain_pairs_mse, ranknet]'}
