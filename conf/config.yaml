# The settings of `neurank run`. Override one as `split.folds=3`, and print them all with
# `neurank run --cfg job`. The options of each group have settings of their own.
defaults:
  - _self_
  # The data set, or the reader for your files. `demo` is simulated.
  - data: demo
  # Another data set to test on, with the options and settings of `data`: test_data=text
  # test_data.path=DIR. Training, tuning and selection then see only `data`.
  - data@test_data: null
  # The features to compute. A LETOR file or a table without text brings its own columns.
  - features: full
  # What turns text into vectors, for the embedding features.
  - encoder: lsa
  # The model to train.
  - ranker: ranknet
  # Arguments of Lightning's Trainer, for neural rankers.
  - trainer: default
  # Lightning's callbacks, for neural rankers. Give one or a list.
  - callbacks: none
  # Where learning curves go while a job trains.
  - logger: csv
  # A ready sweep. Your overrides replace its values.
  - experiment: null

# The data set's name in reports. Unset: the last part of its path. Files of one name in two
# folders are two data sets, unless you give them one name of your own.
# data.name: null
# A table or .npz file of further columns, or a list of such files. It works with any data.
# data.join: null
# The id columns of the joined file, as data.join_keys.query, .person and .document. If you give
# one, only those that you give are used. Unset: they are found by name.
# data.join_keys: null
# Joined columns that are features although they look like ids, labels or time stamps.
# data.join_features: null
# Joined columns to leave out.
# data.join_ignore: null
# What tuning searches. Unset: the space in the ranker's YAML file.
# ranker.space: null

columns:
  # The columns to train on: names, globs, LETOR numbers, ranges such as 26-40, or @NAME for all
  # columns of a feature or a tag. Empty means all. No feature is computed again.
  keep: []
  # The columns to leave out, named in the same ways.
  drop: []
  # The column with the first stage's score, which the report shows as a baseline even if it is
  # dropped. -NAME ranks low values first, as for a rank.
  first_stage: null

# Further jobs that each leave out one group of columns: `features`, or a list such as
# [26-40,@personal].
ablate: null
# Whether to train the best configuration again without its personal columns, as a baseline.
without_personal: true

# The metric that rankers stop by, and that tuning and selection choose by.
metric: ndcg@5
# The other metrics to store.
metrics: [ndcg@5, ndcg@10, p@5, mrr, map, err@10]
# The rules for gains and ties: default, trec_eval, trec_eval10, ranklib or lightgbm. Training
# always uses the default.
convention: default
# Whether to leave out the queries that have nothing relevant, before the folds are drawn.
skip_empty: false

# Seeds the ranker, and the folds unless split.seed is set.
seed: 0
split:
  # `people`, or `time` to train on the past and test on the future. Unset: the data's own folds,
  # or else by time if its queries have times, or else by group, which is usually a person.
  kind: null
  # A number from 3, or `people` to leave one person out. Unset: the data's own folds, or else
  # five. A split in time has one fold by default.
  folds: null
  # Seeds the folds alone.
  seed: ${seed}
  # The share of each fold's training groups to train on. Sweep it for a learning curve. Unset: all.
  train_share: null

tune:
  # Optuna trials per fold. With 0, the ranker's settings are used as they are.
  trials: 0
  # CPU seconds per fold, after which no trial starts. With trials=0 it is the only limit.
  seconds: null
  # Settings of the ranker that are each tried once, on the best trial, and stay if they validate
  # better, as in tune.then.ensemble=4.
  then: {}

# Whether to measure each column's permutation importance on the validation queries.
importance: false

# The most cores to use, or with a launcher the most per job. Unset: all. It changes no score,
# except through the rounding of sums in fine-tuning.
threads: null

# The result folder. Several sweeps may add to one, even at the same time.
out: results
# The folder for computed features, text vectors and large feature files, once parsed.
cache: ${out}/.cache
