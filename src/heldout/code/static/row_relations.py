"""Decide whether two symbolic row sets are proven disjoint, proven to overlap, or neither."""

from collections.abc import Hashable
from itertools import permutations
from typing import Literal

from heldout.code.graph.role_names import parse_roles
from heldout.code.static.origins import are_different_paths
from heldout.code.static.rows import PathSource, RowRegion, SymbolicRows, SyntheticSource
from heldout.code.static.values import Origin

RowRelation = Literal["disjoint", "overlapping", "unknown"]


def get_row_relation(left: SymbolicRows, right: SymbolicRows) -> RowRelation:
    if left & right:
        return "overlapping"
    is_disjoint = all(_are_disjoint(a, b) for a in left.regions for b in right.regions)
    return "disjoint" if is_disjoint else "unknown"


def _are_disjoint(left: RowRegion, right: RowRegion) -> bool:
    # Parallel arrays from two sources, such as features and labels, share their partitions.
    return left.contradicts(right.predicates) or (
        left.source != right.source and _are_different_sources(left.source, right.source)
    )


def _are_different_sources(left: Hashable, right: Hashable) -> bool:
    """Return whether two unequal sources name different paths, or different splits of one."""
    if isinstance(left, SyntheticSource) or isinstance(right, SyntheticSource):
        return True
    (left_path, left_part), (right_path, right_part) = map(_describe_source, (left, right))
    is_example = getattr(left, "example", False) or getattr(right, "example", False)
    if are_different_paths(left_path, right_path) or (is_example and "." in left_path + right_path):
        return True
    if isinstance(left, PathSource) and isinstance(right, PathSource):
        is_union = "all" in (left_part, right_part) or any(
            a in b
            for a, b in permutations((left_part, right_part))  # As "val" is in "trainval".
        )
        return (
            left_path == right_path and not is_union and are_different_paths(left_part, right_part)
        )
    left_roles, right_roles = map(_get_part_roles, (left_part, right_part))
    return bool(left_roles and right_roles) and left_roles != right_roles


def _describe_source(source: Hashable) -> tuple[str, str]:
    """Return the path of `source` and a description of its part; each is empty if unknown."""
    if isinstance(source, Origin):
        return source.path, " ".join(source.operations)
    if isinstance(source, PathSource) and isinstance(source.path, str):
        return source.path, source.part if isinstance(source.part, str) else ""
    return source if isinstance(source, str) else "", ""


def _get_part_roles(part: str) -> frozenset[str]:
    return parse_roles(part.replace("train=False", "test"))
