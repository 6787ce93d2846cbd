_target_: neurank.data.movielens.read_movielens
path: ???
holdout:
  _target_: neurank.data.holdout.Holdout
