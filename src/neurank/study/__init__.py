"""Experiments: cross-validation, tuning, configuration, models, jobs and sweeps."""
