"""Moved to `neurank.features.ratings`."""

from neurank.features.ratings import rating_count, rating_mean

__all__ = ["rating_count", "rating_mean"]
