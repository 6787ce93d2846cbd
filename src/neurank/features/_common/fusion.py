"""Reciprocal rank fusion (Cormack, Clarke and Büttcher, 2009), for documents and for venues."""

FUSION = 60
"""A retriever gives a candidate the vote 1 / (FUSION + rank)."""
