"""Great-circle distances between locations.

Points are unit vectors. Their chord length orders pairs as the great-circle distance does, with
no special case at the date line or the poles.
"""

import numpy as np

from heldout.keys.coordinates import decode_locations
from heldout.keys.factorize import MISSING, Array

EARTH_RADIUS_METRES = 6_371_008.8
# The largest error that rounding to location codes adds to a distance.
ROUNDING_METRES = 0.02


def to_unit_vectors(locations: Array) -> Array:
    """Return an array of shape (3, len(locations))."""
    latitude, longitude = map(np.radians, decode_locations(locations))
    radius = np.cos(latitude)
    return np.array([radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)])


def chord_to_metres(chord: Array) -> Array:
    return 2 * EARTH_RADIUS_METRES * np.arcsin(np.minimum(chord / 2, 1))


def metres_to_chord(metres: float) -> float:
    return 2 * float(np.sin(min(metres / EARTH_RADIUS_METRES, np.pi) / 2))


def find_neighbours(
    points: Array, queries: Array, rank: int = 1, max_chord: float = np.inf
) -> tuple[Array, Array]:
    """Return the chord to each query's `rank`-th nearest of `points`, and that point's index.

    Beyond `max_chord`, the chord is infinite. Repeated `points` make the search quadratic.
    """
    from scipy.spatial import KDTree

    tree = KDTree(points.T, balanced_tree=False)
    chords, indices = tree.query(queries.T, [rank], distance_upper_bound=max_chord)
    return chords[:, 0], indices[:, 0]


class LocationIndex:
    """The distinct locations of some rows, for neighbour searches between subsets of the rows."""

    def __init__(self, locations: Array) -> None:
        self.locations, self.codes = np.unique(locations, return_inverse=True)
        self.points = to_unit_vectors(self.locations)

    def find_occupied(self, rows: Array) -> Array:
        """Return a mask of the locations of `rows`, which is a mask or an array of indices."""
        is_occupied = np.zeros(len(self.locations), dtype=bool)
        is_occupied[self.codes[rows]] = True
        return is_occupied & (self.locations != MISSING)

    def find_rows_within(self, rows: Array, other_rows: Array, metres: float) -> Array:
        """Return a mask of all rows: those of `rows` within `metres` of one of `other_rows`."""
        is_near, is_other = self.find_occupied(rows), self.find_occupied(other_rows)
        max_chord = metres_to_chord(metres) + 1e-12
        chords, _ = find_neighbours(self.points[:, is_other], self.points[:, is_near], 1, max_chord)
        is_near[is_near] = np.isfinite(chords)
        mask = np.zeros(len(self.codes), dtype=bool)
        mask[rows] = is_near[self.codes[rows]]
        return mask

    def find_buffered_rows(self, train: Array, test: Array, metres: float) -> Array:
        """Return a mask of the `train` rows that a buffer around the `test` rows removes."""
        return self.find_rows_within(train, test, metres + ROUNDING_METRES)
