"""Runtime details of fits and scores that the lineage graph does not hold."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from heldout.code.graph.lineage import EMPTY_LINEAGE, Lineage, ResampleEvent, Taint
from heldout.code.runtime.row_identity import RowIds
from heldout.code.runtime.values import get_package, get_shape

if TYPE_CHECKING:
    from heldout.code.runtime.score_impact import TransformChain
    from heldout.code.runtime.value_state import ValueState

FoldRows = tuple[Any, Any]


@dataclass
class LabelSnapshot:
    rows: RowIds
    values: NDArray[Any]
    name: str | None

    def __bool__(self) -> bool:
        return len(self.values) > 0

    def clear(self) -> None:
        self.rows, self.values = RowIds(range(0), self.rows.sources), np.empty(0)

    @classmethod
    def capture(cls, labels: Any, rows: RowIds | None) -> LabelSnapshot | None:
        """Copy the labels of `rows`, or return None if they are not one column."""
        if rows is None or get_shape(labels) not in ((rows.size,), (rows.size, 1)):
            return None
        name = getattr(labels, "name", None) if len(get_shape(labels)) == 1 else None
        labels = labels.detach().cpu() if get_package(labels) == "torch" else labels
        return cls(rows, np.asarray(labels).flatten(), name if isinstance(name, str) else None)


@dataclass(frozen=True, slots=True, eq=False)
class BatchTaint(Taint):
    """The value comes from a loader over `data`. `labels` is a snapshot, if available."""

    data: ValueState
    target: Lineage = EMPTY_LINEAGE
    labels: LabelSnapshot | None = None
    width: int | None = None


class CopyEvent(ResampleEvent):
    """A resampling whose copies keep the id of their row, so that an overlap is exact."""


class TracedFit(NamedTuple):
    """The inputs of a fit. `model` is an unfitted clone, kept only to measure score impact."""

    labels: LabelSnapshot | None
    width: int | None = None
    transform_chain: TransformChain | None = None
    model: Any = None


@dataclass
class ScoreRecord:
    """A score. `scorer(model, X, y)` recomputes it; `folds` is None if unknown."""

    labels: LabelSnapshot | None = None
    metric: str = "score"
    value: float | None = None
    scorer: Callable[..., Any] | None = None
    folds: list[FoldRows] | None = None
    transform_chain: TransformChain | None = None
