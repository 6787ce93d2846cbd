# MLflow, from the `tracking` extra.
_target_: neurank.study.loggers.MLflow
folder: ${out}/.mlflow
uri: null
