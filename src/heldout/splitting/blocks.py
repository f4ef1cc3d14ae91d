"""Spatial blocks: the leaves of a k-d tree that is grown on a sample of the locations."""

import heapq
from dataclasses import dataclass

import numpy as np

from heldout.keys.distances import chord_to_metres, metres_to_chord, to_unit_vectors
from heldout.keys.factorize import MISSING, Array
from heldout.profiling.autocorrelation import LocationSample

# In smaller blocks, most locations would lie on a border, next to another block.
_MIN_LOCATIONS_TO_CUT = 48
_MIN_LOCATIONS_TO_BALANCE = 16
_MIN_SAMPLED_TO_CUT = 24
# Blocks narrower than this many buffers would lose most of their rows to the buffer.
_MIN_WIDTH_IN_BUFFERS = 4
_CHUNK_ROWS = 1 << 16


@dataclass(frozen=True)
class SpatialBlocks:
    """`codes` has each row's block or MISSING. `width` is the median width; both are in metres."""

    codes: Array
    count: int
    width: float
    autocorrelation_range: float


def assign_blocks(
    locations: Array,
    row_counts: Array | None,
    sample: LocationSample,
    autocorrelation_range: float,
    buffer: float | None,
    part_count: float,
) -> SpatialBlocks:
    """Cut blocks about as wide as `autocorrelation_range`, or as `part_count` parts allow."""
    points = to_unit_vectors(sample.locations)
    rotation = _compute_local_axes(points)
    weights = np.bincount(sample.codes, None if row_counts is None else row_counts[sample.rows])
    width = metres_to_chord(max(autocorrelation_range, _MIN_WIDTH_IN_BUFFERS * (buffer or 0)))
    tree = _BlockTree(rotation @ points, weights / weights.sum(), sample.fraction)
    tree.grow(width, part_count)
    codes = np.empty(len(locations), dtype=np.intp)
    for start in range(0, len(locations), _CHUNK_ROWS):
        chunk = slice(start, start + _CHUNK_ROWS)
        codes[chunk] = tree.find_leaves(rotation @ to_unit_vectors(locations[chunk]))
    codes[locations == MISSING] = MISSING
    median_width = float(np.median(chord_to_metres(np.array(tree.leaf_widths))))
    return SpatialBlocks(codes, len(tree.leaf_widths), median_width, autocorrelation_range)


def _compute_local_axes(points: Array) -> Array:
    """Return east, north and up at the centre of `points`, so that cuts follow the surface."""
    x, y, z = points.mean(axis=1).round(3)
    longitude, latitude = np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))
    east = np.array([-np.sin(longitude), np.cos(longitude), 0])
    up = np.array([east[1] * np.cos(latitude), -east[0] * np.cos(latitude), np.sin(latitude)])
    return np.array([east, np.cross(up, east), up])


class _BlockTree:
    """Node i has the children `first_child[i]` and the next. A leaf is its own first child."""

    def __init__(self, points: Array, shares: Array, fraction: float) -> None:
        self._points, self._shares, self._fraction = points, shares, fraction
        capacity = 2 * len(shares)
        self._first_child = np.arange(capacity)
        self._axis = np.zeros(capacity, dtype=np.intp)
        self._threshold = np.full(capacity, np.inf)
        self._leaf_code = np.zeros(capacity, dtype=np.intp)
        self._depth = 0
        self.leaf_widths: list[float] = []

    def grow(self, width: float, part_count: float) -> None:
        """Visit the nodes from the largest share of rows to the smallest, and cut or keep each."""
        width = min(width, float(np.ptp(self._points, axis=1).max()))
        queue, node_count = [(-1.0, 0, 0, np.arange(len(self._shares)))], 1
        while queue:
            negative_share, node, depth, members = heapq.heappop(queue)
            extents = np.ptp(self._points[:, members], axis=1)
            extent, location_count = float(extents.max()), len(members) / self._fraction
            part_share = -negative_share * part_count
            is_required = part_share > 1.5 or len(queue) + len(self.leaf_widths) + 1 < part_count
            # A compact cluster stays whole, at the cost of less even parts.
            improves_balance = part_share > 0.5 and extent > width / 4
            can_cut = (
                location_count >= _MIN_LOCATIONS_TO_CUT and len(members) >= _MIN_SAMPLED_TO_CUT
            )
            if extent > 1e-10 and (
                is_required
                or (improves_balance and location_count >= _MIN_LOCATIONS_TO_BALANCE)
                or (extent > 2 * width and can_cut)
            ):
                axis = int(np.argmax(extents))
                values = self._points[axis, members]
                self._axis[node], self._threshold[node] = axis, _choose_threshold(values)
                self._first_child[node], self._depth = node_count, max(self._depth, depth + 1)
                is_upper = values > self._threshold[node]
                for child in (members[~is_upper], members[is_upper]):
                    share = round(float(self._shares[child].sum()), 12)
                    heapq.heappush(queue, (-share, node_count, depth + 1, child))
                    node_count += 1
            else:
                self._leaf_code[node] = len(self.leaf_widths)
                self.leaf_widths.append(extent)

    def find_leaves(self, points: Array) -> Array:
        count = points.shape[1]
        nodes, offsets, starts = (
            np.zeros(count, dtype=np.intp),
            np.arange(count),
            self._axis * count,
        )
        for _ in range(self._depth):
            values = points.take(starts.take(nodes) + offsets)
            nodes = self._first_child.take(nodes) + (values > self._threshold.take(nodes))
        return self._leaf_code.take(nodes)


def _choose_threshold(values: Array) -> float:
    """Cut in a wide gap near the middle, so that clusters stay whole."""
    ordered = np.sort(values)
    position = (ordered - ordered[0]) / (ordered[-1] - ordered[0])
    off_centre = np.maximum(0, np.maximum(position[:-1] - 0.5, 0.5 - position[1:]))
    scores = np.diff(position) * np.maximum(0, 1 - 6 * off_centre)
    index = int(np.argmax(scores >= scores.max() * (1 - 1e-6)))
    return float(ordered[index : index + 2].mean())
