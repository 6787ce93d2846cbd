_target_: neurank.data.tables.read_tables
path: ???
files:
  _target_: neurank.data.tables.folder.FileNames
columns:
  _target_: neurank.data.tables.folder.ColumnNames
scale:
  _target_: neurank.data.collection.RatingScale
holdout:
  _target_: neurank.data.holdout.Holdout
