# A network with self-attention over a query's candidates, trained with ListNet's loss.
defaults:
  - space/neural
  - _self_

_target_: neurank.rankers.neural.ranker.NeuralRanker
scorer: attention
loss: listnet
