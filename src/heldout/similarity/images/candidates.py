"""The search for images that resemble a crop or rotation of another image."""

from dataclasses import dataclass

import numpy as np

from heldout.core.progress import report_progress
from heldout.similarity.images.geometry import (
    COMPARED_EXTENT,
    ORIENTATIONS,
    blur_images,
    build_grid,
    build_views,
    normalize_contrast,
    quantize_aspects,
)
from heldout.similarity.vector_index import VectorIndex, normalize_rows, select_top_per_group
from heldout.tables.engines.base import Array

MAX_NEIGHBOURS = 8
_IMAGE_SIZE = 24
_MAX_FREQUENCY = 7.3
_FREQUENCY_EXPONENT = 0.5
_CONTRAST_SIGMA = 2.5
_REPLICA_COUNT = 6
_MIN_COSINE = 0.66
_DENSE_COSINE = 0.88
_BATCH_SIZE = 1024


@dataclass(frozen=True)
class Candidates:
    """Image `copies[i]` resembles image `sources[i]` sampled through `transforms[i]`.

    `ranks` orders the candidates of one source from 0, the most similar.
    """

    sources: Array
    copies: Array
    transforms: Array
    ranks: Array


def find_candidates(thumbnails: Array, aspect_ratios: Array) -> Candidates:
    """Index the eight orientations of every image, and query the index with every view."""
    image_count, aspect_classes = len(thumbnails), quantize_aspects(aspect_ratios)
    entries = _compute_descriptors(thumbnails, _build_projection(ORIENTATIONS), len(ORIENTATIONS))
    owners = np.arange(image_count, dtype=np.int32)
    index = VectorIndex(entries, owners.repeat(len(ORIENTATIONS)), _REPLICA_COUNT)
    batches, searched_count = [], 0
    for aspect_class in np.unique(aspect_classes).tolist():
        views = build_views(aspect_class)
        projection = _build_projection(views)
        members = owners[aspect_classes == aspect_class]
        for batch in np.array_split(members, -(-len(members) // _BATCH_SIZE)):
            report_progress(f"Searching for image copies: {searched_count:,} of {image_count:,}")
            searched_count += len(batch)
            queries = _compute_descriptors(thumbnails[batch], projection, len(views))
            hits = index.search(
                queries, batch.repeat(len(views)), MAX_NEIGHBOURS, _MIN_COSINE, _DENSE_COSINE
            )
            sources = batch[hits.queries // len(views)].astype(np.int64)
            copies, orientations = np.divmod(hits.entries, len(ORIENTATIONS))
            best, _ = select_top_per_group(sources * image_count + copies, hits.cosines, 1)
            top, ranks = select_top_per_group(sources[best], hits.cosines[best], MAX_NEIGHBOURS)
            kept = best[top]
            inverses = ORIENTATIONS[orientations[kept]].transpose(0, 2, 1)
            transforms = views[hits.queries[kept] % len(views)] @ inverses
            batches.append((sources[kept], copies[kept], transforms, ranks))
    return Candidates(*map(np.concatenate, zip(*batches, strict=True)))


def _compute_descriptors(thumbnails: Array, projection: Array, view_count: int) -> Array:
    """Return one unit vector for each view of each thumbnail."""
    descriptors = []
    for start in range(0, len(thumbnails), 256):
        images = blur_images(thumbnails[start : start + 256].astype(np.float32), 0.7, _IMAGE_SIZE)
        flat = normalize_contrast(images, _CONTRAST_SIGMA).reshape(len(images), -1)
        descriptors.append(normalize_rows((flat @ projection).reshape(len(flat) * view_count, -1)))
    return np.concatenate(descriptors)


def _build_projection(transforms: Array) -> Array:
    """Return the matrix from pixels to the low DCT frequencies of the area of each transform.

    The frequencies are weighted so that all coefficients vary about equally.
    """
    pixels = build_grid(_IMAGE_SIZE, 1)
    positions = (np.linalg.inv(transforms)[:, :2] @ pixels / COMPARED_EXTENT).transpose(1, 2, 0)
    coverage = np.clip((1 - np.abs(positions)) * _IMAGE_SIZE / 3 + 0.5, 0, 1)
    frequencies = np.arange(int(_MAX_FREQUENCY) + 1, dtype=np.float32)
    waves = np.cos((positions[..., None] + 1) * (frequencies * (np.pi / 2))) * coverage[..., None]
    waves[..., 0] *= 0.5**0.5
    radii = np.hypot(frequencies[:, None], frequencies)
    x, y = np.nonzero((radii > 0) & (radii <= _MAX_FREQUENCY))
    basis = waves[0].take(x, axis=-1)
    basis *= waves[1].take(y, axis=-1)
    basis *= radii[x, y] ** _FREQUENCY_EXPONENT
    return basis.reshape(_IMAGE_SIZE**2, -1)
