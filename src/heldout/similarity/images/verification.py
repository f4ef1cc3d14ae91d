"""The decision which candidates are copies, calibrated against the set's own neighbours."""

import numpy as np

from heldout.core.progress import report_progress
from heldout.keys.components import find_components
from heldout.similarity.images.alignment import measure_distances
from heldout.similarity.images.candidates import MAX_NEIGHBOURS, Candidates
from heldout.tables.engines.base import Array

_MAX_COPY_DISTANCE = 0.2
_MAX_LINK_DISTANCE = 0.4
# The distance of the nearest unrelated photo.
_UNRELATED_DISTANCE = 0.7
_SMALL_CLUSTER_SIZE = 12
_LARGE_CLUSTER_SIZE = 32
_TIGHT_DISTANCE = 0.03
_BACKGROUND_RANK = 4
_LOCAL_RATIO = 0.25
_SET_RATIO = 0.08
_PARTIAL_RATIO = 0.15


def verify_candidates(thumbnails: Array, candidates: Candidates) -> Array:
    """Return the mask of the `candidates` that are copies."""
    return select_copies(candidates, align_candidates(thumbnails, candidates), len(thumbnails))


def align_candidates(thumbnails: Array, candidates: Candidates) -> Array:
    """Return the candidates' distances. Those of one source are aligned until two are distant."""
    sources = candidates.sources
    distances = np.full((len(sources), 2), np.inf, np.float32)
    distant_counts = np.zeros(len(thumbnails), int)
    for rank in range(MAX_NEIGHBOURS):
        pending = np.flatnonzero((candidates.ranks == rank) & (distant_counts[sources] < 2))
        report_progress(f"Aligning {len(pending):,} image pairs, round {rank + 1}")
        distances[pending] = measure_distances(
            thumbnails, sources[pending], candidates.copies[pending], candidates.transforms[pending]
        )
        distant_counts[sources[pending]] += distances[pending, 0] > _MAX_LINK_DISTANCE
    return distances


def select_copies(candidates: Candidates, distances: Array, image_count: int) -> Array:
    """Return the mask of the pairs that are far closer than chance neighbours are.

    Copies of a photo form a small or tight component of similar images, with nothing else nearby.
    Look-alike images, such as digits, form large components. There, a pair must be far closer
    than the further neighbours of both its images, and than those of the other look-alikes.
    """
    sources, copies = candidates.sources, candidates.copies
    partial, whole = distances.T
    backgrounds = _compute_backgrounds(candidates, whole, image_count)
    is_link = partial < _MAX_LINK_DISTANCE
    components = find_components(image_count, sources[is_link], copies[is_link])
    sizes = np.bincount(components)[components]
    is_loose = np.bincount(components, backgrounds > _TIGHT_DISTANCE)[components] > sizes / 2
    is_lookalike = (sizes > max(_SMALL_CLUSTER_SIZE, image_count / 4)) | (
        is_loose & (sizes > _LARGE_CLUSTER_SIZE)
    )
    nearest = np.full(image_count, _UNRELATED_DISTANCE)
    is_distant = partial >= _MAX_COPY_DISTANCE
    np.minimum.at(nearest, sources[is_distant], partial[is_distant])
    is_close = partial < _MAX_COPY_DISTANCE * (np.median(nearest) / _UNRELATED_DISTANCE)
    if not is_lookalike.any():
        return is_close
    local = np.minimum(backgrounds[sources], backgrounds[copies])
    typical = np.median(backgrounds[is_lookalike])
    is_isolated = np.maximum(whole, 1e-5) < np.minimum(_LOCAL_RATIO * local, _SET_RATIO * typical)
    # A watermark is tolerated only where neighbours differ in far more than a few tiles.
    is_isolated |= np.maximum(partial, 1e-3) < _PARTIAL_RATIO * np.minimum(local, typical) ** 3
    is_calibrated = is_lookalike[sources] | (is_lookalike.mean() > 0.5)
    return np.where(is_calibrated, is_isolated, is_close)


def _compute_backgrounds(candidates: Candidates, distances: Array, image_count: int) -> Array:
    """Return each image's distance at `_BACKGROUND_RANK`, or at its last rank but the first."""
    table = np.full((image_count, MAX_NEIGHBOURS), np.inf, np.float32)
    table[candidates.sources, candidates.ranks] = distances
    table.sort(axis=1)
    ranks = np.clip(np.isfinite(table).sum(axis=1) - 1, 1, _BACKGROUND_RANK)
    return np.minimum(table[np.arange(image_count), ranks], _UNRELATED_DISTANCE)
