"""Positions on the Earth, taken as a sphere."""

import numpy as np
from numpy.typing import NDArray

EARTH_RADIUS_KM = 6371


def on_sphere(degrees: NDArray[np.float64]) -> NDArray[np.float64]:
    """Rows of latitude and longitude as points on the unit sphere."""
    latitude, longitude = np.radians(degrees).T
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])
