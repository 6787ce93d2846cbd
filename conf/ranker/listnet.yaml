# A multilayer perceptron trained with ListNet's loss.
defaults:
  - space/neural
  - _self_

_target_: neurank.rankers.neural.ranker.NeuralRanker
loss: listnet
ranks: true
