"""Tables with coordinates, and a haversine oracle."""

import numpy as np
import pandas as pd


def make_field(row_count=600, range_degrees=1.0, seed=0, origin=(45, 5), noise=0.2):
    """A Gaussian random field `y` on a square of 10 degrees, and an unrelated feature `x`."""
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, 10, (row_count, 2))
    frequencies = rng.normal(0, 1 / range_degrees, (2, 100))
    field = np.cos(points @ frequencies + rng.uniform(0, 2 * np.pi, 100)).sum(axis=1) / 7
    return pd.DataFrame(
        {
            "lat": points[:, 0] + origin[0],
            "lon": points[:, 1] + origin[1],
            "x": rng.normal(size=row_count),
            "y": field + rng.normal(0, noise, row_count),
        }
    )


def compute_distances_km(first, second):
    """Return the matrix of great-circle distances between the rows of two tables."""
    lat1, lon1 = (np.radians(first[name].to_numpy(float))[:, None] for name in ("lat", "lon"))
    lat2, lon2 = (np.radians(second[name].to_numpy(float)) for name in ("lat", "lon"))
    across = np.cos(lat1) * np.cos(lat2) * np.sin((lon1 - lon2) / 2) ** 2
    return 2 * 6371.0088 * np.arcsin(np.sqrt(np.sin((lat1 - lat2) / 2) ** 2 + across))
