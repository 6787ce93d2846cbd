# Any other argument of Lightning's WandbLogger works too, such as logger.entity=.
_target_: neurank.study.loggers.Wandb
folder: ${out}/.wandb
project: neurank
offline: false
