_target_: neurank.rankers.xgboost.XGBoost
space:
  learning_rate: {low: 0.02, high: 0.2, log: true}
  max_depth: {low: 2, high: 10}
  min_child_weight: {low: 0.01, high: 30.0, log: true}
  subsample: {low: 0.4, high: 1.0}
  colsample_bytree: {low: 0.3, high: 1.0}
  reg_lambda: {low: 0.1, high: 300.0, log: true}
