# Lightning's `ModelCheckpoint`. A job saves its model without it.
model_checkpoint:
  _target_: pytorch_lightning.callbacks.ModelCheckpoint
  monitor: validation
  mode: max
  save_top_k: 1
