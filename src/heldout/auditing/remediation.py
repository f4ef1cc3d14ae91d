"""Applies the mitigations of all findings at once, and writes the result as Parquet."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import narwhals as nw

from heldout.auditing.fix_command import changes_split, is_fixable
from heldout.auditing.preparation import PreparedAudit
from heldout.checks.context import GROUP, CheckContext, CheckResult, Mitigation
from heldout.core.atomic import write_atomically
from heldout.core.errors import HeldoutError
from heldout.core.report import Passed
from heldout.core.text import format_count, format_names
from heldout.keys.parsing import resolve_key_columns
from heldout.splitting.partitioning import partition_table
from heldout.splitting.request import SplitRequest
from heldout.tables.engines.base import Frame
from heldout.tables.io.parquet import write_frame
from heldout.tables.table import PART, ROW, ReadOptions, Table

# A given split is replaced only if repairing it would lose more than this share of one side.
_MAX_REMOVED_SHARE = 0.5


def apply_fixes(
    prepared: PreparedAudit,
    results: Sequence[CheckResult],
    arguments: Mapping[str, Any],
    directory: Path,
) -> tuple[dict[str, Any], list[str]]:
    """Write the fixed tables. Return the `audit` arguments for them, and what was changed."""
    context, table = prepared.context, prepared.full_table
    applied = (r for r in results if is_fixable(r) or isinstance(r.entry, Passed))
    mitigations = [result.mitigation for result in applied if result.mitigation]
    options = _get_key_options(prepared, mitigations)
    keys = [*options["group"], *filter(None, [options["time"], arguments["label_end"]])]
    key_columns = {name for key in keys for name in resolve_key_columns(table, key)}
    key_columns.update(options.get("coordinates", ()))
    dropped = [n for m in mitigations for n in m.dropped_columns if n not in key_columns]
    kept = {
        *filter(None, [prepared.target]),
        *key_columns,
        *set(context.columns).difference(dropped),
    }
    facts = [f"Dropped {format_names(list(dict.fromkeys(dropped)))}."] if dropped else []

    overlaps = [result for result in results if changes_split(result)]
    removed = None
    if overlaps and context.split and arguments["cv"] is None:
        removed = _select_rows_to_remove(context, overlaps)
    if overlaps and removed is None:
        frames = _create_split(context, mitigations, arguments, options)
        options |= {"split_column": None, "fold_column": None, "cv": None}
        options["expects_time_order"] = False
        reason = ", because the given one could not be repaired" * bool(context.split)
        facts.append(f"Made a new split that respects every key{reason}.")
    else:
        frame = table.frame.join(removed, on=ROW, how="anti") if removed else table.frame
        frames = {"data": frame}
        if arguments["test"] is not None:
            frames = {n: frame.filter(nw.col(PART) == i) for i, n in enumerate(("train", "test"))}
        split_columns = (arguments["split_column"], arguments["fold_column"])
        kept.update(table.find_column(name) for name in split_columns if name is not None)
        if removed:
            row_count = format_count(context.count_rows(removed), "row")
            facts.append(f"Kept the given split, without {row_count}.")
    names = [name for name in table.columns if name in kept]
    paths = _write_frames(table, frames, names, directory)
    options |= {"data": paths[0], "test": paths[1] if paths[1:] else None}
    for option in ("allow", "drop", "features"):
        if (values := arguments[option]) is not None:
            values = [values] if isinstance(values, str) else values
            options[option] = [v for v in values if kept >= {*resolve_key_columns(table, v)}]
    return options, [f"Wrote {format_names(paths)}.", *facts]


def _get_key_options(prepared: PreparedAudit, mitigations: Sequence[Mitigation]) -> dict[str, Any]:
    """Return the declared keys, and the discovered ones that `mitigations` respect."""
    groups = [key.name for key in prepared.group_keys]
    options: dict[str, Any] = {"time": prepared.time_key.name if prepared.time_key else None}
    for mitigation in mitigations:
        if key := mitigation.coordinates:
            options |= {"coordinates": key.columns, "buffer": key.buffer}
        elif mitigation.times:
            options["time"] = mitigation.key_name
        elif mitigation.key_name:
            groups.append(mitigation.key_name)
    return options | {"group": list(dict.fromkeys(groups))}


def _select_rows_to_remove(context: CheckContext, overlaps: Sequence[CheckResult]) -> Frame | None:
    """Return ROW of the rows whose removal repairs the given split; None if they are too many.

    Removing training rows is preferred, because it leaves the test set as it was.
    """
    assert context.split
    test_rows = context.select_test_rows().select(ROW)
    offending, purged = [], []
    for result in overlaps:
        if not (result.offending_rows and (mitigation := result.mitigation)):
            return None
        offending.append(result.offending_rows.select(ROW))
        if (groups := mitigation.groups) and not mitigation.coordinates:
            test_groups = groups.join(test_rows, on=ROW, how="semi").select(GROUP)
            shared = groups.join(test_groups, on=GROUP, how="semi").select(ROW)
            purged.append(shared.join(test_rows, on=ROW, how="anti"))
        else:
            purged.append(offending[-1])
    for frames in (purged, offending) if len(context.split.folds) == 1 else (offending,):
        removed = context.table.engine.cache(nw.concat(frames).unique())
        test_count = context.count_rows(removed.join(test_rows, on=ROW, how="semi"))
        train_count = context.count_rows(removed) - test_count
        if test_count <= _MAX_REMOVED_SHARE * context.test_row_count and train_count <= (
            _MAX_REMOVED_SHARE * (context.row_count - context.test_row_count)
        ):
            return removed
    return None


def _create_split(
    context: CheckContext,
    mitigations: Sequence[Mitigation],
    arguments: Mapping[str, Any],
    options: Mapping[str, Any],
) -> dict[str, Frame]:
    table = context.table
    frame, group_fields = table.frame.drop(PART), dict[str, str]()
    for index, mitigation in enumerate(mitigations):
        if mitigation.groups and not mitigation.coordinates:
            field = group_fields[f"{mitigation.name} ({index + 1})"] = f"mitigation{index}"
            groups = mitigation.groups.select(ROW, nw.col(GROUP).alias(field))
            frame = frame.join(groups, on=ROW, how="left")
    has_one_test_set = context.split and len(context.split.folds) == 1
    request = SplitRequest(
        test_size=context.test_row_count / context.row_count if has_one_test_set else 0.2,
        groups=tuple(group_fields),
        time=options["time"],
        gap=arguments["gap"],
        label_end=arguments["label_end"],
        coordinates=options.get("coordinates", ()),
        buffer=options.get("buffer"),
    )
    keyed = replace(table, frame=table.engine.cache(frame), fields={**table.fields, **group_fields})
    label = None if context.task == "regression" else context.target
    partitioning = partition_table(keyed, request, label, ReadOptions())
    return {
        name: table.frame.join(partitioning.select_rows(parts), on=ROW, how="semi")
        for name, parts in zip(("train", "test"), partitioning.folds[0], strict=True)
    }


def _write_frames(
    table: Table, frames: Mapping[str, Frame], names: Sequence[str], directory: Path
) -> list[str]:
    paths = [directory / f"{name}.parquet" for name in frames]
    for path in filter(os.path.lexists, paths):
        raise HeldoutError(f"{path} exists, and is never overwritten: choose another --fix.")
    directory.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        for path, frame in zip(paths, frames.values(), strict=True):
            rows = frame.sort(ROW).select(table.fields[name] for name in names)
            write_frame(table.engine, rows, names, stack.enter_context(write_atomically(path)))
    return [str(path) for path in paths]
