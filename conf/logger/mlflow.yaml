_target_: neurank.study.loggers.MLflow
folder: ${out}/.mlflow
uri: null
