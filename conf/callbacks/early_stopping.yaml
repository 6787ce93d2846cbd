# Lightning's `EarlyStopping`, which acts in addition to `ranker.patience`.
early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: validation
  mode: max
  patience: 3
  min_delta: 0.0
