"""Add a split to Expedia's searches: the ordinary ones train, and those in random order test."""

import sys

import polars as pl

source, target = sys.argv[1:]
split = pl.when(pl.col("random_bool") == 1).then(pl.lit("test")).otherwise(pl.lit("train"))
pl.read_parquet(source).with_columns(split=split).write_parquet(target)
