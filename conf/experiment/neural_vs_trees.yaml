# @package _global_
# Three rankers of each family, with the same tuning budget. It needs the `trees` extra.
defaults:
  - override /data: trec2015

tune:
  trials: 10

hydra:
  sweeper:
    params:
      ranker: deep,ranknet,listnet,catboost,xgboost,lambdamart
      seed: 200,201,202
