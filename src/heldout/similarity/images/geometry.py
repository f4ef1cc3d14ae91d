"""Affine transforms of thumbnails, in coordinates from -1 to 1, and the filters applied to them."""

from functools import cache
from itertools import product

import numpy as np

from heldout.similarity.images.decoding import THUMBNAIL_SIZE
from heldout.tables.engines.base import Array

# The margin is not compared: rotation fills it, and captions cover it.
COMPARED_EXTENT = 0.82
_ASPECT_STEP = 0.33
_NOISE_LEVEL = 2.0

# The flips and quarter turns, as 3 by 3 matrices.
ORIENTATIONS = np.array(
    [
        np.diag([x, y, 1])[order]
        for order, x, y in product(([0, 1, 2], [1, 0, 2]), (1, -1), (1, -1))
    ],
    np.float32,
)


def quantize_aspects(aspect_ratios: Array) -> Array:
    return np.clip(np.rint(np.log(aspect_ratios) / _ASPECT_STEP), -2, 2).astype(int)


@cache
def build_views(aspect_class: int) -> Array:
    """Return the crops and rotations to search, as matrices from the copy to its source."""
    aspect = np.exp(aspect_class * _ASPECT_STEP)
    views = []
    for width, height, x_count, y_count in (
        (1, 1, 1, 1),
        (0.91, 0.91, 3, 3),
        (0.83, 0.83, 3, 3),
        (0.76, 0.76, 5, 5),
        (0.87, 1, 3, 1),
        (0.72, 1, 5, 1),
        (1, 0.87, 1, 3),
        (1, 0.72, 1, 5),
    ):
        offsets = (
            (2 * np.arange(count) + 1 - count) / (count - 0.25) * (1 - scale)
            for count, scale in ((x_count, width), (y_count, height))
        )
        views += [[[width, 0, x], [0, height, y], [0, 0, 1]] for x, y in product(*offsets)]
    for angle in np.radians([-14, -9.5, -5, 5, 9.5, 14]):
        cos, sin = np.cos(angle), np.sin(angle)
        rotation = np.array([[cos, -sin / aspect, 0], [sin * aspect, cos, 0], [0, 0, 1]])
        # On an enlarged canvas, the original is the rotated rectangle that touches every side.
        sizes = np.linalg.solve(np.abs(rotation[:2, :2]), np.ones(2))
        inscribed = 1 / np.abs(rotation).sum(axis=1).max()
        for scales in ((1, 1), sizes, (inscribed, inscribed)):
            views.append(rotation @ np.diag([*scales, 1]))
    return np.array(views, np.float32)


@cache
def build_grid(size: int, extent: float = COMPARED_EXTENT) -> Array:
    """Return the homogeneous coordinates of `size` by `size` points within `extent` of 0."""
    steps = ((np.arange(size) + 0.5) * 2 / size - 1) * extent
    x, y = np.meshgrid(steps, steps)
    return np.array([x.ravel(), y.ravel(), np.ones(size**2)], np.float32)


def _locate_pixels(transforms: Array, grid_size: int) -> tuple[Array, Array, Array]:
    """Return each transformed grid point's top left pixel index, and its x and y fractions."""
    size = THUMBNAIL_SIZE
    points = transforms[:, :2].reshape(-1, 3) @ build_grid(grid_size)
    points = np.clip(points * (size / 2) + (size - 1) / 2, 0, size - 1.001)
    points = points.reshape(len(transforms), 2, -1)
    corners = np.floor(points)
    points -= corners
    indices = (corners[:, 1] * size + corners[:, 0]).astype(np.intp)
    return indices, points[:, 0], points[:, 1]


def sample_images(images: Array, transforms: Array, grid_size: int) -> Array:
    """Interpolate each image bilinearly on the grid that its transform maps."""
    indices, x, y = _locate_pixels(transforms, grid_size)
    indices += np.arange(len(images))[:, None] * THUMBNAIL_SIZE**2
    pixels = images.ravel()
    top, top_right, bottom, bottom_right = (
        pixels[offset:].take(indices) for offset in (0, 1, THUMBNAIL_SIZE, THUMBNAIL_SIZE + 1)
    )
    top += (top_right - top) * x
    bottom += (bottom_right - bottom) * x
    return top + (bottom - top) * y


def blur_images(images: Array, sigma: float, output_size: int | None = None) -> Array:
    count, size, _ = images.shape
    kernel = _build_gaussian_kernel(size, output_size or size, sigma)
    return kernel @ (images.reshape(-1, size) @ kernel.T).reshape(count, size, -1)


def normalize_contrast(images: Array, sigma: float) -> Array:
    """Return the detail finer than `sigma` pixels, divided by its local amplitude.

    The result hardly depends on brightness and contrast, and a watermark cannot dominate it.
    """
    detail = images - blur_images(images, sigma)
    energy = blur_images(detail * detail, 1.5 * sigma)
    floor = 0.1 * energy.mean(axis=(1, 2), keepdims=True) + _NOISE_LEVEL
    return detail / np.sqrt(energy + floor)


@cache
def _build_gaussian_kernel(size: int, output_size: int, sigma: float) -> Array:
    centres = (np.arange(output_size) + 0.5) * size / output_size - 0.5
    distances = (centres[:, None] - np.arange(size)) / sigma
    kernel = np.exp(-(distances**2) / 2) * (np.abs(distances) < 4)
    return (kernel / kernel.sum(axis=1, keepdims=True)).astype(np.float32)
