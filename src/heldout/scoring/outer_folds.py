"""The folds of `evaluate`: made by `Folds`, or given by the user and checked against the keys."""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.core.text import format_names
from heldout.keys.components import link_rows
from heldout.keys.coordinates import parse_buffer
from heldout.keys.durations import parse_duration
from heldout.keys.timestamps import to_timestamps
from heldout.profiling.task import Array
from heldout.scoring.dataset import DatasetColumn, resolve_column, resolve_columns
from heldout.scoring.keys import DEFAULT_FOLD_COUNT, Fold, FoldKeys
from heldout.scoring.outputs import Target
from heldout.scoring.rows import take_rows
from heldout.scoring.spatial_keys import (
    SpatialKeys,
    resolve_coordinate_columns,
    validate_spatial_folds,
)
from heldout.splitting.folds import Folds
from heldout.splitting.key_lookup import count_rows, get_key_columns
from heldout.splitting.messages import describe_blocks
from heldout.splitting.planning import SplitPlan
from heldout.splitting.request import check_no_durations


@dataclass(frozen=True)
class FoldSpec:
    """`splitter` holds the options. `user_cv` is any other splitter, or a list of folds."""

    splitter: Folds
    group: Any
    time: Any
    gap: Any
    user_cv: Any = None
    coordinates: Any = None
    buffer: Any = None

    @classmethod
    def from_arguments(cls, cv: Any, group: Any, time: Any, gap: Any, seed: int) -> FoldSpec:
        if isinstance(cv, Folds):
            time, gap = cv.time if time is None else time, cv.gap if gap is None else gap
            return cls(cv, group, time, gap)
        if cv is None or isinstance(cv, Integral):
            count = DEFAULT_FOLD_COUNT if cv is None else int(cv)
            return cls(Folds(count, stratify=True, random_state=seed), group, time, gap)
        if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
            raise HeldoutError(f"cv is a number, a splitter or a list of folds, not {cv!r}.")
        return cls(Folds(), group, time, gap, user_cv=cv)

    def with_coordinates(self, coordinates: Any, buffer: Any) -> FoldSpec:
        """Add the arguments of `evaluate`, which override those of the splitter."""
        coordinates = self.splitter.coordinates if coordinates is None else coordinates
        buffer = self.splitter.buffer if buffer is None else buffer
        parse_buffer(buffer, coordinates is not None)
        return replace(self, coordinates=coordinates, buffer=buffer)

    @property
    def label_end(self) -> Any:
        return self.splitter.label_end


@dataclass(frozen=True)
class OuterFolds:
    """`columns` are the table's columns that are keys; `group` and `time` are for display."""

    folds: list[Fold]
    keys: FoldKeys
    columns: list[Any]
    group: tuple[str, ...]
    time: str | None
    notes: list[str]
    coordinates: tuple[str, ...] = ()


def make_outer_folds(spec: FoldSpec, data: Any, labelled: Array, target: Target) -> OuterFolds:
    """Make folds over the `labelled` rows of `data`."""
    group_columns = [
        key
        for reference in (spec.group, spec.splitter.group)
        for key in resolve_columns(data, reference, "group")
    ]
    ids = {
        key.get_display_name(f"group {index + 1}" if index else "group"): key
        for index, key in enumerate(group_columns)
    }
    time_columns = {
        role: resolve_column(data, key, role)
        for role, key in (("time", spec.time), ("label_end", spec.label_end))
        if key is not None
    }
    if "time" in time_columns and get_key_columns(data, time_columns["time"].name)[1:]:
        periods = (spec.splitter.window, spec.splitter.cutoff, spec.splitter.horizon)
        check_no_durations(spec.time, spec.gap, spec.label_end, *periods)
    times: dict[str, Any] = {
        role: _parse_times(column, role)[labelled] for role, column in time_columns.items()
    }
    keys = FoldKeys(
        link_rows(*(key.values[labelled] for key in ids.values())) if ids else None,
        **times,
        gap=spec.gap,
        window=spec.splitter.window,
    )
    labels = {role: column.get_display_name(role) for role, column in time_columns.items()}
    coordinates = resolve_coordinate_columns(data, spec.coordinates)
    spatial_options = {"coordinates": tuple(coordinates) or None, "buffer": spec.buffer}
    table = {name: key.values[labelled] for name, key in (ids | coordinates).items()}
    if spec.user_cv is None:
        table |= {labels[role]: getattr(keys, role) for role in time_columns}
        options: dict[str, Any] = {"group": list(ids), "gap": spec.gap, **labels}
        splitter = copy(spec.splitter)
        for option, value in (options | spatial_options).items():
            setattr(splitter, option, value)
        plan = _plan_folds(splitter, data, table, labelled, target)
        folds, notes, keys = list(plan.splits()), plan.notes, _merge_planned_units(keys, plan)
        notes += [f"The folds are made of {describe_blocks(plan.blocks)}"] if plan.blocks else []
    else:
        folds, notes = _get_user_folds(spec.user_cv, data, labelled, target, keys), []
        _validate_folds(folds, keys, format_names(list(ids)), labels.get("time"))
        if coordinates:
            splitter = Folds(2, group=list(ids), coordinates=tuple(coordinates))
            keys = _merge_planned_units(keys, splitter.plan(table, target.values))
            assert keys.spatial
            spatial = replace(keys.spatial, buffer=parse_buffer(spec.buffer))
            validate_spatial_folds(folds, spatial)
            keys = replace(keys, spatial=spatial)
    trainable = target.filter_trainable_folds(folds)
    if skipped := len(folds) - len(trainable):
        notes.append(
            f"Left out {skipped} of {len(folds)} folds, whose training rows all have one target."
        )
    key_columns = (*ids.values(), *time_columns.values(), *coordinates.values())
    names = [key.name for key in key_columns if key.name is not None]
    key_names = [part for name in names for part in get_key_columns(data, name)]
    return OuterFolds(
        trainable, keys, key_names, tuple(ids), labels.get("time"), notes, tuple(coordinates)
    )


def _parse_times(column: DatasetColumn, role: str) -> Array:
    """Parse text once, not for every inner fold."""
    numbers, is_datetime = to_timestamps(column.values, column.get_display_name(role))
    return numbers.astype("M8[us]") if is_datetime else numbers


def _plan_folds(
    splitter: Folds, data: Any, table: dict[str, Array], labelled: Array, target: Target
) -> SplitPlan:
    rows = np.flatnonzero(labelled)
    if isinstance(splitter.stratify, str):
        table[splitter.stratify] = resolve_column(data, splitter.stratify, "stratum").values[rows]
    elif splitter.time is not None and not (splitter.group or splitter.coordinates):
        splitter.stratify = False
    if splitter.copies == "ignore":
        return splitter.plan(table or rows, target.values)
    return splitter.plan(take_rows(data, rows), target.values, table or None)


def _merge_planned_units(keys: FoldKeys, plan: SplitPlan) -> FoldKeys:
    """Make inner folds and intervals respect the duplicates and spatial blocks of `plan`."""
    if plan.cells.location is not None and plan.block_owners is not None:
        buffer = plan.request.buffer_metres
        spatial = SpatialKeys(plan.cells.location, plan.group, plan.block_owners, buffer)
        keys = replace(keys, spatial=spatial)
    elif plan.request.copies == "ignore":
        return keys
    return replace(keys, groups=link_rows(np.ma.masked_less(plan.group, 0)))


def _get_user_folds(
    cv: Any, data: Any, labelled: Array, target: Target, keys: FoldKeys
) -> list[Fold]:
    rows = np.flatnonzero(labelled)
    if hasattr(cv, "split"):
        X = rows[:, None] if isinstance(data, dict) else take_rows(data, rows)
        folds = list(cv.split(X, target.values, keys.groups))
    else:
        new_index = np.where(labelled, np.cumsum(labelled) - 1, -1)
        try:
            reindexed = [
                (new_index[np.asarray(train)], new_index[np.asarray(test)]) for train, test in cv
            ]
        except (IndexError, TypeError, ValueError) as error:
            raise HeldoutError(
                f"Each fold of cv must be (train, test): positions among {count_rows(data):,} rows."
            ) from error
        folds = [(train[train >= 0], test[test >= 0]) for train, test in reindexed]
    if not folds or not all(len(train) and len(test) for train, test in folds):
        raise HeldoutError("cv must give at least one fold, each with training and test rows.")
    return folds


def _validate_folds(folds: list[Fold], keys: FoldKeys, group: str, time: str | None) -> None:
    for number, (train, test) in enumerate(folds, 1):
        violations = {"are also training rows": np.isin(test, train)}
        if keys.groups is not None:
            shared = np.isin(keys.groups[test], keys.groups[train])
            violations[f"share their {group} with training rows"] = shared
        if keys.time is not None:
            times, is_datetime = to_timestamps(keys.time, time)
            last = times[train].max() + parse_duration(keys.gap or 0, "gap", time, is_datetime)
            gap_clause = ", by more than the gap" * (keys.gap is not None)
            early = np.ma.filled(times[test] <= last, False)
            violations[f"are not later in {time} than all training rows{gap_clause}"] = early
        for violation, rows in violations.items():
            if rows.any():
                raise HeldoutError(
                    f"In fold {number} of cv, {rows.sum():,} of {len(test):,} test rows "
                    f"{violation}: give cv as a number, for folds that respect the keys."
                )
