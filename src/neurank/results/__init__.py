"""Stored results: summaries, per-query metrics, and the selection and blend that reports show."""
