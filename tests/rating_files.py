"""Simulated ratings, in which people of one taste choose and like the same venues."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl


def simulated_ratings(people=30, venues=40, each=16, seed=0):
    rng, rows = np.random.default_rng(seed), []
    for person in range(people):
        liked = np.arange(venues) % 2 == person % 2
        odds = np.where(liked, 6.0, 1.0)
        for venue in rng.choice(venues, each, replace=False, p=odds / odds.sum()):
            date = datetime(2020, 1, 1) + timedelta(hours=int(rng.integers(2400)))
            rating = float(rng.integers(1, 4) + 2 * liked[venue])
            rows.append((f"p{person}", f"v{venue}", rating, date))
    return pl.DataFrame(rows, ["person", "venue", "rating", "date"], orient="row")
