"""Descriptions of a split as plain data, for the renderers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class PartitionSummary:
    """A training or test set. `label_means` has the label's mean or the shares of its classes."""

    row_count: int
    group_count: int | None
    first_time: Any
    last_time: Any
    label_means: dict[str, float | None]


@dataclass(frozen=True)
class SplitInvariant:
    """A condition that the split must satisfy, and the number of test rows that violate it."""

    description: str
    violation_count: int


@dataclass(frozen=True)
class SplitSummary:
    source_name: str
    read_notes: Sequence[str]
    row_count: int
    description: str
    group_name: str | None
    is_temporal: bool
    is_binned: bool
    folds: list[tuple[PartitionSummary, PartitionSummary]]
    invariants: list[SplitInvariant]
    notes: list[str]


@dataclass(frozen=True)
class SplitFiles:
    """Either one file with a `fold_column`, or each fold's training file and test file."""

    paths: list[Path]
    fold_column: str | None


@dataclass(frozen=True)
class FoldRow:
    """One fold of a diagram. `shares` has each column's training share and test share."""

    train_row_count: int
    test_row_count: int
    shares: list[tuple[float, float]]


@dataclass(frozen=True)
class FoldDiagram:
    """Its columns are periods within `time_range`, or without one, the first groups or rows."""

    row_count: int
    group_count: int
    time_range: tuple[str, str] | None
    folds: list[FoldRow]
    notes: list[str]
