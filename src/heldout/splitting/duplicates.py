"""Clusters of duplicates as one more group key of a split."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from heldout.keys.factorize import MISSING, Array
from heldout.keys.normalization import normalize_text_columns
from heldout.keys.partitions import KEY
from heldout.similarity.clusters import cluster_duplicates
from heldout.splitting.key_lookup import (
    count_rows,
    get_column_index,
    get_column_names,
    get_key_columns,
    to_array,
)
from heldout.splitting.on_engine import DUPLICATE_OF
from heldout.splitting.request import SplitRequest
from heldout.tables.content.pairing import open_single_table
from heldout.tables.engines.base import Frame
from heldout.tables.loading import create_engine, open_table
from heldout.tables.table import ROW, Table


def find_duplicate_clusters(
    table: Table, request: SplitRequest, excluded_columns: Sequence[Any]
) -> Frame | None:
    """Return ROW and DUPLICATE_OF of the rows that have duplicates, or None if no row does."""
    if request.copies == "ignore":
        return None
    table = open_single_table(table, request.declared)
    # An image path can be a key, by the id in its file name, and still name a copy.
    columns = [n for n in table.columns if n not in excluded_columns or table.has_digests(n)]
    include_near = request.copies == "near" or request.semantic or bool(request.declared.text)
    clusters = cluster_duplicates(
        table, columns, include_near, request.semantic, request.semantic_model
    )
    return None if clusters is None else clusters.rename({KEY: DUPLICATE_OF})


def find_duplicate_clusters_in_memory(X: Any, request: SplitRequest) -> Array:
    """Return the first row of each row's cluster, masked for rows without duplicates."""
    if names := get_column_names(X):
        parts = (part for key in request.keys for part in get_key_columns(X, key))
        indices = (get_column_index(X, part) for part in parts)
        data, keys = X, [names[index] for index in indices if index is not None]
    else:
        matrix = X.toarray() if hasattr(X, "toarray") else to_array(X).reshape(count_rows(X), -1)
        data = {str(index): column for index, column in enumerate(matrix.T)}
        keys = [get_column_index(X, key) for key in request.keys]
    first_rows = np.full(count_rows(X), MISSING)
    with create_engine(data) as engine:
        table = normalize_text_columns(open_table(data, engine=engine, source_name="X"))
        clusters = find_duplicate_clusters(table, request, [*map(str, (*keys, *request.keys))])
        if clusters is not None:
            arrays = engine.to_numpy(clusters)
            first_rows[arrays[ROW]] = arrays[DUPLICATE_OF]
    return np.ma.masked_equal(first_rows, MISSING)
