_target_: neurank.rankers.regressor.Regressor
estimator:
  _target_: sklearn.ensemble.HistGradientBoostingRegressor
space: {}
