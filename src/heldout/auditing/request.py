"""The arguments of `audit`, before they are resolved against the table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from heldout.tables.content.pairing import DeclaredColumns
from heldout.tables.table import ReadOptions


@dataclass(frozen=True)
class AuditRequest:
    data: Any
    target: str | None
    test: Any
    split_column: str | None
    fold_column: str | None
    cv: Any
    group: Sequence[str]
    time: str | None
    allow: Sequence[str]
    drop: Sequence[str]
    features: Sequence[str] | None
    metric: str | None
    read_options: ReadOptions
    gap: Any = None
    label_end: str | None = None
    coordinates: Any = None
    buffer: str | None = None
    expects_time_order: bool = False
    declared: DeclaredColumns = DeclaredColumns()  # noqa: RUF009
    compares_only: bool = False  # The target is at most compared, and never predicted.
    semantic: bool = False
    semantic_model: str | None = None
