_target_: neurank.data.movielens.read_movielens
path: ???
scale:
  _target_: neurank.data.movielens.ScaleEnds
holdout:
  _target_: neurank.data.holdout.Holdout
