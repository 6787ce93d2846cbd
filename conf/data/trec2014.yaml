_target_: neurank.data.trec.profiles2014.read_trec2014
path: ???
holdout:
  _target_: neurank.data.holdout.Holdout
  kind: city
