"""Writing a split to files: all or none, and never over an existing file."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from heldout.core.atomic import write_atomically
from heldout.core.errors import HeldoutError
from heldout.core.progress import report_progress
from heldout.core.split_summary import SplitFiles
from heldout.splitting.partitioning import Partitioning
from heldout.tables.engines.base import Frame
from heldout.tables.io.datasets import can_add_columns, write_dataset
from heldout.tables.io.writing import get_output_suffix
from heldout.tables.table import ROW, deduplicate_names


def write_partitioning(partitioning: Partitioning, directory: Path) -> SplitFiles:
    table = partitioning.table
    suffix, fold_column = get_output_suffix(table), None
    if can_add_columns(table) and (fold_numbers := _build_fold_column(partitioning)) is not None:
        assert table.source
        fold_column = deduplicate_names([*table.source.names, "fold"])[-1]
        selections = {directory / f"folds{suffix}": fold_numbers}
    else:
        selections = {}
        for number, fold in enumerate(partitioning.folds, 1):
            prefix = f"fold{number}-" if len(partitioning.folds) > 1 else ""
            for name, parts in zip(("train", "test"), fold, strict=True):
                selections[directory / f"{prefix}{name}{suffix}"] = partitioning.select_rows(parts)
    for path in filter(os.path.lexists, selections):
        raise HeldoutError(f"{path} exists, and is never overwritten: choose another --out.")
    root = table.source and table.source.root
    if root and not suffix and directory.resolve().is_relative_to(root.resolve()):
        raise HeldoutError(f"{directory} is inside the input directory: choose another --out.")
    with ExitStack() as stack:
        if not directory.exists():
            directory.mkdir(parents=True)
            stack.callback(_remove_if_empty, directory)
        for path, selection in selections.items():
            report_progress(f"Writing {path.name}")
            temporary_path = stack.enter_context(write_atomically(path))
            write_dataset(table, selection, temporary_path)
    return SplitFiles(list(selections), fold_column)


def _build_fold_column(partitioning: Partitioning) -> Frame | None:
    """Return ROW and "fold", or None if one column cannot represent the folds.

    Without a time key, each fold trains on all others. With one, the column numbers consecutive
    blocks: block 0 only trains, and each later block is tested after training on all earlier ones.
    """
    folds = partitioning.folds
    if len(folds) == 1:
        return None
    blocks = [test for _, test in folds]
    if is_temporal := partitioning.plan.request.time is not None:
        blocks = [folds[0][0], *blocks]
    for index, (train, _) in enumerate(folds):
        expected = blocks[: index + 1] if is_temporal else blocks[:index] + blocks[index + 1 :]
        if not np.array_equal(train, np.sort(np.concatenate(expected))):
            return None
    return partitioning.join_set_indices(blocks, "fold", "left").select(ROW, "fold")


def _remove_if_empty(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()
