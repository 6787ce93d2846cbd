# `neurank score` takes these settings, and those of `neurank features` to name its data and output.
defaults:
  - matrix
  - _self_

# A result folder, for its blend; a job folder; or a RankLib model file.
model: ???
# One fold's ranker, from 1. Unset: the mean of all folds.
fold: null
# The name of the data set, for a result folder that has several.
trained_on: null
# One of a job's baselines, such as mean_rating, to rank by in place of its ranker.
baseline: null
