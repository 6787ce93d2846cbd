# Weights & Biases, from the `wandb` extra.
_target_: neurank.study.loggers.Wandb
folder: ${out}/.wandb
project: neurank
offline: false
