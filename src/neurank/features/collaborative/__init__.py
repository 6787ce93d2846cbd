"""Scores from other people's ratings: neighbours, EASE, factorisations and recency."""
