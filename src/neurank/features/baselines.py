"""Rankings that need no ranker, which reports show beside the models."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from neurank.data.collection import VenueData
from neurank.data.retrieved import RetrievedData
from neurank.features._common.arrays import Floats
from neurank.features.ratings import rating_count, rating_mean


def baselines(
    data: VenueData, rows: pl.DataFrame, of_models: Mapping[str, np.ndarray]
) -> dict[str, Floats]:
    """A score for each candidate, by each ranking that the data has. Unknown venues come last.

    `rows` has the `person`, `document` and `label` of the collections' candidates, in turn.
    Retrieved candidates have only the first stage's order, as any other would owe much to it.
    """
    if isinstance(data, RetrievedData):
        return {"hybrid": data.fused}
    scores = {
        name: np.concatenate([figure(part, part.candidates["venue"]) for part in data.collections])
        for name, figure in {"mean_rating": rating_mean, "popularity": rating_count}.items()
    }
    if data.labels is not None and np.isnan(scores["mean_rating"]).all():
        # Where everyone judges the same few venues, a ranker can learn their labels by heart.
        labels = _others_mean_label(rows)
        if np.isnan(labels).mean() < 0.5:
            scores["mean_label"] = labels
    scores |= {name: values.astype(np.float64) for name, values in of_models.items()}
    return {
        name: np.where(np.isnan(values), np.nanmin(values) - 1, values)
        for name, values in scores.items()
        if not np.isnan(values).all()
    }


def _others_mean_label(rows: pl.DataFrame) -> Floats:
    def of_others(total: pl.Expr) -> pl.Expr:
        return total.over("document") - total.over("document", "person")

    return rows.select(of_others(pl.sum("label")) / of_others(pl.len())).to_series().to_numpy()
