# Lightning's `LearningRateMonitor`, which sends the learning rate to the logger.
lr_monitor:
  _target_: pytorch_lightning.callbacks.LearningRateMonitor
  logging_interval: epoch
