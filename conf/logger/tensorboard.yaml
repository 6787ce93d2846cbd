# TensorBoard, from the `tracking` extra.
_target_: neurank.study.loggers.TensorBoard
folder: ${out}/.tensorboard
