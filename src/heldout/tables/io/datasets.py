"""Writing selected rows of any input in its own format, as a file or as a directory."""

import os
from pathlib import Path

import numpy as np

from heldout.core.atomic import write_atomically
from heldout.core.errors import HeldoutError
from heldout.tables.engines.base import Frame
from heldout.tables.io.compression import strip_compression_suffix, write_shards
from heldout.tables.io.image_directory import copy_images
from heldout.tables.io.writing import get_output_suffix, write_rows
from heldout.tables.table import ROW, Table

_SUFFIXES_BY_FORMAT = {
    "delimited": (".csv", ".tsv"),
    "excel": (".xlsx",),
    "json": (".jsonl", ".ndjson", ".json"),
    "parquet": (".parquet", ".pq"),
    "arrow": (".arrow", ".feather"),
    "numpy": (".npy", ".npz"),
}


def can_add_columns(table: Table) -> bool:
    """Return whether `write_dataset` can append the columns of a selection."""
    assert table.source
    return table.source.input_format in ("delimited", "excel", "json", "parquet")


def check_output_format(table: Table, path: Path) -> None:
    """Reject a file name whose extension is that of another format than the table's."""
    assert table.source
    if _get_named_format(path) not in (None, table.source.input_format):
        suffix = get_output_suffix(table)
        raise HeldoutError(
            f"The output has the format of {table.source_name}, so {path.name} would be misnamed: "
            + (f"end the name with {suffix}." if suffix else "give a directory name.")
        )


def write_dataset(table: Table, selection: Frame, path: Path) -> None:
    """Write the rows that `selection` lists by ROW. Shards stay shards if `path` has no suffix."""
    source, files = table.source, table.files
    assert source
    is_sharded = source.root is not None and _get_named_format(path) is None
    if can_add_columns(table) and not is_sharded:
        write_rows(table, selection, path, preserve_format=True)
        return
    indices = np.sort(table.engine.to_numpy(selection.select(ROW))[ROW])
    with write_atomically(path) as output_path:
        if source.input_format == "images":
            assert source.root
            copy_images(files, source.root, indices, output_path)
        elif source.input_format == "json":
            assert source.root
            is_kept = np.bincount(indices, minlength=table.engine.count_rows(table.frame)) > 0
            write_shards(files, source.root, is_kept, output_path)
        elif source.input_format == "numpy":
            from heldout.tables.io.arrays import write_arrays

            write_arrays(files[0], indices, output_path)
        elif source.input_format == "dataset":
            from heldout.tables.io.arrow import write_saved_dataset

            write_saved_dataset(files, indices, output_path)
        else:
            if is_sharded:
                output_path.mkdir()
                output_path /= f"part-0{get_output_suffix(table)}"
            if source.input_format == "arrow":
                from heldout.tables.io.arrow import write_arrow_file

                write_arrow_file(files, indices, output_path)
            else:
                write_rows(table, selection, output_path, preserve_format=True)


def _get_named_format(path: Path) -> str | None:
    suffix = os.path.splitext(strip_compression_suffix(path.name))[1].lower()
    return next((name for name, known in _SUFFIXES_BY_FORMAT.items() if suffix in known), None)
