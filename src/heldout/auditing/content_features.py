"""The features that the default model takes from embedding columns."""

from collections.abc import Sequence

import numpy as np

from heldout.checks.context import CheckContext
from heldout.core.text import format_names
from heldout.profiling.sample import Sample
from heldout.similarity.embeddings import project_vectors
from heldout.tables.content.streaming import iter_embeddings
from heldout.tables.engines.base import Array

_MAX_COMPONENTS = 48


def load_content_features(
    context: CheckContext, sample: Sample, is_default_model: bool
) -> tuple[dict[str, Array], list[str], list[str]]:
    """Return the embeddings' components, notes on the score, and reasons why it is incomplete."""
    features: dict[str, Array] = {}
    notes, unused = [], []
    order = np.argsort(sample.rows)
    for name in context.content_features:
        if not (is_default_model and context.table.get_modality(name) == "embedding"):
            unused.append(name)
            continue
        components = None
        for rows, matrix in iter_embeddings(context.table, name, sample.rows):
            # Unlike principal components, a random projection learns nothing from test rows.
            is_finite = np.isfinite(matrix).all(axis=1)
            projected = project_vectors(matrix[is_finite], _MAX_COMPONENTS)
            if components is None:
                components = np.full((projected.shape[1], len(sample)), np.nan)
                notes.append(f"The model sees {name} as {len(components)} numeric components.")
            components[:, order[np.searchsorted(sample.rows, rows[is_finite], sorter=order)]] = (
                projected.T
            )
        if components is not None:
            features |= {f"{name}[{index}]": values for index, values in enumerate(components)}
    return features, notes, [describe_unused_content(unused)] if unused else []


def has_only_images(context: CheckContext) -> bool:
    modalities = set(map(context.table.get_modality, context.content_features))
    return modalities == {"image"} and not context.features


def describe_unused_content(columns: Sequence[str]) -> str:
    return (
        f"No model is fitted on {format_names(columns)}. To score your own model with and without "
        "the leaks, add its predictions as a column and pass `--predictions COLUMN`."
    )
