defaults:
  - space/boosting
  - _self_

_target_: neurank.rankers.trees.LambdaMart
