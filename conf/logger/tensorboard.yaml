_target_: neurank.study.loggers.TensorBoard
folder: ${out}/.tensorboard
