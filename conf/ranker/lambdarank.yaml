# A multilayer perceptron trained with LambdaRank's loss.
defaults:
  - space/neural
  - _self_

_target_: neurank.rankers.neural.ranker.NeuralRanker
loss: lambdarank
