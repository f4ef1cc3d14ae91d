"""Alternative data sets of one program, selected by a setting in a branch or a registry.

The first analysis merges the alternatives. Each further one, a variant, follows one of them alone.
"""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from heldout.code.static.values import (
    ClassValue,
    ContainerValue,
    DatasetValue,
    DataValue,
    LibraryObject,
    Value,
)

Alternative = TypeVar("Alternative")
MAX_VARIANTS = 8


@dataclass
class VariantSelector:
    """`index` is None in the first analysis, which finds `branches` and `variant_count`."""

    index: int | None = None
    branches: set[ast.If] = field(default_factory=set)
    variant_count: int = 0

    def select_class(self, classes: Sequence[Value]) -> Value | None:
        """Return this variant's entry of a registry of data set classes, if `classes` is one."""
        distinct = list(dict.fromkeys(classes))
        if len(distinct) < 2 or not all(map(_is_dataset_class, distinct)):
            return None
        self.variant_count = max(self.variant_count, len(distinct))
        return self._select(distinct)

    def select_data(self, results: Sequence[Value]) -> Value | None:
        """Return this variant's result of a function that returns different data sets."""
        if len(results) < 2:
            return None
        parts = [r.values if isinstance(r, ContainerValue) else [r] for r in results]
        datasets = [[v for v in values if isinstance(v, DatasetValue)] for values in parts]
        if not all(datasets) or not any(map(_are_different_data, zip(*datasets, strict=False))):
            return None
        self.variant_count = max(self.variant_count, len(results))
        return self._select(results)

    def select_branch(self, node: ast.If) -> Sequence[ast.stmt] | None:
        return self._select(_list_branches(node)) if node in self.branches else None

    def record_branches(self, node: ast.If, bindings: Sequence[Sequence[Value]]) -> None:
        """Record `node` if its branches bind one name to different data."""
        if self.index is None and any(map(_are_different_data, bindings)):
            self.branches.add(node)
            self.variant_count = max(self.variant_count, len(_list_branches(node)))

    def _select(self, alternatives: Sequence[Alternative]) -> Alternative | None:
        return None if self.index is None else alternatives[self.index % len(alternatives)]


def _list_branches(node: ast.If) -> list[list[ast.stmt]]:
    """Return the blocks of an `if`-`elif`-`else` chain, except those that only raise an error."""
    blocks = [node.body]
    while len(node.orelse) == 1 and isinstance(node.orelse[0], ast.If):
        node = node.orelse[0]
        blocks.append(node.body)
    blocks.append(node.orelse)
    return [block for block in blocks if block and not isinstance(block[-1], ast.Raise)] or blocks


def _is_dataset_class(value: Value) -> bool:
    return isinstance(value, ClassValue) and any(
        map(value.members.lookup_name, ("__getitem__", "train_dataloader"))
    )


def _are_different_data(values: Sequence[Value]) -> bool:
    if sum(isinstance(value, LibraryObject) and hasattr(value, "splits") for value in values) > 1:
        return True
    tables = (value for value in values if isinstance(value, DatasetValue | DataValue))
    return len({rows for table in tables if (rows := table.to_lineage().rows)}) > 1
