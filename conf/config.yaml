defaults:
  - _self_
  - data: demo
  - features: full
  - encoder: lsa
  - ranker: ranknet
  - trainer: default
  - callbacks: none
  - logger: csv
  - experiment: null

# Ablation, by name, glob or LETOR number.
columns:
  keep: []
  drop: []
  # The column with the first stage's score, to show as a baseline. -NAME ranks low values first.
  first_stage: null

# Further jobs that each leave one group out: "features", or a list such as [26-40,@personal].
ablate: null
# Whether to run the best configuration again without its personal columns, as a baseline.
without_personal: true

# What validation selects by, the other metrics to store, and the convention for all of them.
metric: ndcg@5
metrics: [ndcg@5, ndcg@10, p@5, mrr, map, err@10]
convention: default
# Whether to leave out the queries that have nothing relevant, before the folds are drawn.
skip_empty: false

seed: 0
split:
  # "people", or "time" to train on the past and test on the future. Unset: the data's own folds,
  # or else by time if its queries have times, or else by person.
  kind: null
  # A number, or "people" to leave one person out. Unset: the data's own folds, or else five (one in time).
  folds: null
  seed: ${seed}

tune:
  # Optuna trials per fold; 0 uses the ranker's settings as they are.
  trials: 0
  # CPU seconds per fold, after which no trial starts. With trials=0 it is the only limit.
  seconds: null

# Whether to measure each column's permutation importance.
importance: false

# Threads per job. Unset: the job's share of the cores.
threads: null

out: results
cache: ${out}/.cache
