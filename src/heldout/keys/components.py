"""Exact connected components, for arrays in memory and for edge frames on an engine."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np

from heldout.keys.factorize import MISSING, Array, factorize_ids, factorize_sorted
from heldout.tables.engines.base import Engine, Frame


def link_rows(*keys: Any) -> Array:
    """Return each row's group code, from 0. Rows that share an id, even transitively, share a code.

    A missing id links nothing, so a row without any id is a singleton group.
    """
    groups = link_codes([factorize_ids(key) for key in keys])
    singletons = np.flatnonzero(groups == MISSING)
    groups[singletons] = groups.max(initial=MISSING) + 1 + np.arange(len(singletons))
    return groups


def link_codes(keys: Sequence[Array]) -> Array:
    """Merge factorized keys into groups, ordered by smallest id. A row without ids is MISSING."""
    if len(keys) == 1:
        return keys[0]
    first_node, sources, targets = keys[0], [], []
    node_count = int(keys[0].max(initial=MISSING)) + 1
    for key in keys[1:]:
        node = np.where(key == MISSING, MISSING, key + node_count)
        node_count += int(key.max(initial=MISSING)) + 1
        has_both = (first_node != MISSING) & (node != MISSING)
        sources.append(first_node[has_both])
        targets.append(node[has_both])
        first_node = np.where(first_node == MISSING, node, first_node)
    roots = find_components(node_count, np.concatenate(sources), np.concatenate(targets))
    return np.append(factorize_sorted(roots), MISSING)[first_node]


def find_components(node_count: int, sources: Array, targets: Array) -> Array:
    """Return the smallest node of each node's component, by hooking and pointer jumping."""
    root = np.arange(node_count)
    while len(sources):
        np.minimum.at(root, np.maximum(sources, targets), np.minimum(sources, targets))
        while not np.array_equal(grandparent := root[root], root):
            root = grandparent
        sources, targets = root[sources], root[targets]
        is_unmerged = sources != targets
        sources, targets = sources[is_unmerged], targets[is_unmerged]
    return root


def find_frame_components(engine: Engine, edges: Frame, source: str, target: str) -> Frame:
    """Return each node of `edges` in `source`, and the smallest of its component in `target`.

    Nodes are non-null integers. The engine first contracts each node into its smallest neighbour,
    so a dense cluster leaves it as about one edge per node, and no other column leaves it at all.
    """
    forward = edges.select(node=nw.col(source), neighbour=nw.col(target))
    forward = engine.cache(forward.select(nw.all().cast(nw.Int64)))
    backward = forward.select(node=nw.col("neighbour"), neighbour=nw.col("node"))
    parent = nw.min_horizontal("node", "neighbour").alias("parent")
    parents = nw.concat([forward, backward]).select("node", parent)
    parents = engine.cache(parents.group_by("node").agg(nw.col("parent").min()))
    contracted = (
        forward.join(parents, on="node")
        .select(node=nw.col("neighbour"), other=nw.col("parent"))
        .join(parents, on="node")
        .select(node=nw.col("other"), parent=nw.col("parent"))
        .unique()
    )
    arrays = engine.to_numpy(nw.concat([parents, contracted]))
    engine.uncache(forward)
    engine.uncache(parents)
    endpoints = np.concatenate([arrays["node"], arrays["parent"]]).astype(np.int64)
    nodes, codes = np.unique(endpoints, return_inverse=True)
    roots = find_components(len(nodes), *codes.reshape(2, -1))
    return engine.from_numpy({source: nodes, target: nodes[roots]})
