"""The distance between two thumbnails after affine alignment."""

import numpy as np

from heldout.similarity.images.geometry import (
    COMPARED_EXTENT,
    blur_images,
    build_grid,
    normalize_contrast,
    sample_images,
)
from heldout.similarity.vector_index import normalize_rows
from heldout.tables.engines.base import Array

_BATCH_SIZE = 64
_GRID_SIZE = 28
_TILE_SIZE = 7
_IGNORED_TILE_COUNT = 4
_MAX_DRIFT = 0.3
_ALIGNMENT_SIGMA = 2.5
_DETAIL_SIGMA = 1.5


def measure_distances(thumbnails: Array, sources: Array, copies: Array, transforms: Array) -> Array:
    """Refine `transforms`, and return two distances per pair: 1 minus the correlation of detail.

    The first ignores the tiles that differ most, such as a watermark's. The second does not.
    """
    distances = np.empty((len(sources), 2), np.float32)
    for start in range(0, len(sources), _BATCH_SIZE):
        batch = slice(start, start + _BATCH_SIZE)
        images = [thumbnails[side[batch]].astype(np.float32) for side in (sources, copies)]
        source, copy = (normalize_contrast(side, _ALIGNMENT_SIGMA) for side in images)
        refined = _refine_transforms(
            blur_images(source, 1.3), blur_images(copy, 1.3), transforms[batch], 16, 4
        )
        refined = _refine_transforms(source, copy, refined, _GRID_SIZE, 3)
        distances[batch] = _compare_detail(
            sample_images(images[0], refined, _GRID_SIZE), _sample_unchanged(images[1], _GRID_SIZE)
        )
        has_drifted = np.abs(refined - transforms[batch]).max(axis=(1, 2)) > _MAX_DRIFT
        distances[batch][has_drifted] = 1
    return distances


def _sample_unchanged(images: Array, grid_size: int) -> Array:
    identities = np.broadcast_to(np.eye(3, dtype=np.float32), (len(images), 3, 3))
    return sample_images(images, identities, grid_size)


def _refine_transforms(
    sources: Array, copies: Array, transforms: Array, grid_size: int, iteration_count: int
) -> Array:
    """Run inverse compositional Lucas-Kanade iterations, with the copies as templates."""
    templates = normalize_rows(_sample_unchanged(copies, grid_size))
    spacing = 2 * COMPARED_EXTENT / grid_size
    squares = templates.reshape(-1, grid_size, grid_size)
    gradients = np.stack(np.gradient(squares, spacing, axis=(2, 1)), axis=1).reshape(
        len(copies), 2, 1, -1
    )
    jacobians = (gradients * build_grid(grid_size)).reshape(len(copies), 6, -1)
    hessians = jacobians @ jacobians.transpose(0, 2, 1) + 0.05 * np.eye(6, dtype=np.float32)
    solvers = np.linalg.inv(hessians) @ jacobians
    for _ in range(iteration_count):
        errors = normalize_rows(sample_images(sources, transforms, grid_size)) - templates
        steps = (solvers @ errors[..., None]).reshape(-1, 2, 3)
        transforms = transforms - transforms[:, :, :2] @ steps
    return transforms


def _compare_detail(first: Array, second: Array) -> Array:
    count, tile_count = len(first), _GRID_SIZE // _TILE_SIZE
    first, second = (
        normalize_contrast(blur_images(side.reshape(count, _GRID_SIZE, -1), 0.6), _DETAIL_SIGMA)
        .reshape(count, tile_count, _TILE_SIZE, tile_count, _TILE_SIZE)
        .transpose(0, 1, 3, 2, 4)
        .reshape(count, tile_count**2, -1)
        for side in (first, second)
    )
    pairs = (first, second), (first, first), (second, second)
    moments = np.array([np.einsum("ijk,ijk->ij", *pair) for pair in pairs])
    order = np.argsort(moments[1] + moments[2] - 2 * moments[0], axis=1)
    sums = np.take_along_axis(moments, order[None], axis=2).cumsum(axis=2)
    product, first_energy, second_energy = sums[..., [-1 - _IGNORED_TILE_COUNT, -1]]
    return 1 - product / np.sqrt(first_energy * second_energy + 1e-3)
