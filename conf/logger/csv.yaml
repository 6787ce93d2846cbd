# Curves while a job trains. A finished job also has curves.csv in its folder.
_target_: neurank.study.loggers.Csv
folder: ${out}/.csv
