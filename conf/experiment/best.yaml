# @package _global_
# The strongest ranker of each kind, on both feature sets. Read the `blend` row.
# It needs the `trees` extra.
defaults:
  - override /data: trec2015

hydra:
  sweeper:
    params:
      features: full,embeddings
      seed: 300,301,302,303,304

grids:
  - {ranker: "deep,ranknet,listnet,lambdamart,mart,xgboost,catboost"}
  - {ranker: linear, ranker.l2: "0.01,1"}
  - {features: embeddings, ranker: column, ranker.column: emb_crowd}
