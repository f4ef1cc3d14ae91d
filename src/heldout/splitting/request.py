"""The parameters of a split, validated before any data is read."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.keys.coordinates import parse_buffer
from heldout.tables.content.pairing import DeclaredColumns


class SplitWarning(UserWarning):
    """A note on a split that is valid, such as the number of unused rows."""


@dataclass(frozen=True)
class SplitRequest:
    """Cross-validation folds, or a single train-test split if `folds` is None."""

    folds: int | None = None
    test_size: float = 0.2
    groups: tuple[Any, ...] = ()
    time: Any = None
    label_end: Any = None
    gap: Any = None
    window: Any = None
    copies: str = "ignore"
    seed: Any = 0
    cutoff: Any = None
    horizon: Any = None
    coordinates: tuple[Any, ...] = ()
    buffer: Any = None
    declared: DeclaredColumns = DeclaredColumns()  # noqa: RUF009
    semantic: bool = False
    semantic_model: str | None = None

    def __post_init__(self) -> None:
        if self.folds is not None and not (isinstance(self.folds, Integral) and self.folds >= 2):
            raise HeldoutError(f"The number of folds must be 2 or more, not {self.folds!r}.")
        if not (isinstance(self.test_size, Real) and 0 < self.test_size < 1):
            raise HeldoutError(
                f"test_size must be between 0 and 1, such as 0.2, not {self.test_size!r}."
            )
        if self.copies not in ("ignore", "exact", "near"):
            raise HeldoutError(f"copies must be 'ignore', 'exact' or 'near', not {self.copies!r}.")
        for option in ("time", "label_end"):
            if not isinstance(name := getattr(self, option), str | Integral | None):
                raise HeldoutError(f"{option} is one column's name, not a {type(name).__name__}.")
        for option in ("gap", "window", "label_end", "cutoff", "horizon"):
            if getattr(self, option) is not None and self.time is None:
                raise HeldoutError(f"{option} needs a time column.")
        if self.time is not None and self.time in self.groups:
            raise HeldoutError(
                f"{self.time!r} is both a group and the time. Give it as the time alone: "
                "rows with one timestamp stay together."
            )
        if self.label_end is not None and self.label_end in (self.time, *self.groups):
            raise HeldoutError(f"{self.label_end!r} cannot be both label_end and another key.")
        parse_buffer(self.buffer, bool(self.coordinates))
        for name in set(self.coordinates).intersection([*self.groups, *self.time_keys]):
            raise HeldoutError(f"{name!r} cannot be both a coordinate and another key.")
        is_valid_integer = isinstance(self.seed, Integral) and 0 <= int(self.seed) < 2**32
        if not (is_valid_integer or isinstance(self.seed, np.random.RandomState | None)):
            raise HeldoutError(f"The seed must be from 0 to {2**32 - 1:,}, not {self.seed!r}.")

    @property
    def time_keys(self) -> list[Any]:
        return [key for key in (self.time, self.label_end) if key is not None]

    @property
    def keys(self) -> list[Any]:
        return [*self.groups, *self.time_keys, *self.coordinates]

    @property
    def duration_options(self) -> list[Any]:
        """The options that need distances between times, and not only their order."""
        return [self.gap, self.window, self.label_end, self.cutoff, self.horizon]

    @property
    def is_backtest(self) -> bool:
        return self.cutoff is not None or self.horizon is not None

    @property
    def buffer_metres(self) -> float | None:
        return parse_buffer(self.buffer)

    @property
    def description(self) -> str:
        return f"{self.folds} folds" if self.folds else "a training set and a test set"

    def make_random_state(self) -> np.random.RandomState:
        # NumPy guarantees the same stream from RandomState in every release.
        if isinstance(self.seed, np.random.RandomState):
            return self.seed
        return np.random.RandomState(self.seed)


def check_same_time_type(request: SplitRequest, is_datetime: list[bool]) -> bool:
    """Given a flag for each of `request.time_keys`, return their common value."""
    if len(set(is_datetime)) > 1:
        raise HeldoutError(
            f"{request.time!r} and {request.label_end!r} must both hold dates, or both numbers."
        )
    return any(is_datetime)


def check_no_durations(time: Any, *options: Any) -> None:
    """Reject `options` for a composite time such as "year+month", which is only ordinal."""
    if any(option is not None for option in options):
        raise HeldoutError(
            f"A cutoff, duration or label_end needs the time as one column, not {time!r}."
        )
