_target_: neurank.rankers.catboost.CatBoost
space:
  learning_rate: {low: 0.02, high: 0.2, log: true}
  depth: {low: 3, high: 8}
  l2_leaf_reg: {low: 0.01, high: 30.0, log: true}
  rsm: {low: 0.3, high: 1.0}
