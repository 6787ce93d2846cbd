# @package _global_
# Three rankers of each family, with the same tuning budget. Each gets ranks and an ensemble in the
# folds whose validation queries favour them. It needs the `trees` extra.
defaults:
  - override /data: trec2015

tune:
  trials: 10
  then: {ranks: true, ensemble: 4}

hydra:
  sweeper:
    params:
      ranker: deep,ranknet,listnet,catboost,xgboost,lambdamart
      seed: 200,201,202
