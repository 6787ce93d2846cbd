#!/bin/sh
# Run the rankers once on a little simulated data, so that numba compiles and caches their loops.
# Otherwise each worker of the first sweep would. The argument is the path of `neurank`.
set -e
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
{
  "$1" features features=full data.people=30 "out=$scratch/rows.txt" &&
  "$1" run -m data=letor "data.path=$scratch/rows.txt" split.folds=3 threads=1 "out=$scratch/jobs" \
    ranker=rankboost,adarank,coordinate_ascent
} >"$scratch/log" 2>&1 || { cat "$scratch/log" >&2; exit 1; }
