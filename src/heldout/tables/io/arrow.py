"""Arrow IPC files, and the directories that Hugging Face's `save_to_disk` writes."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from heldout.core.errors import HeldoutError
from heldout.core.progress import report_progress
from heldout.tables.engines.base import Array
from heldout.tables.io.converted import ConvertedInput, write_parquet_batches
from heldout.tables.io.parquet import take_values
from heldout.tables.io.split_names import SPLIT_COLUMN, parse_split_name
from heldout.tables.table import deduplicate_names

_SHARD_NAME = "data-00000-of-00001.arrow"


def convert_saved_dataset(directory: Path, output_path: Path) -> ConvertedInput:
    """Convert a Dataset, or a DatasetDict with a column for the split."""
    try:
        names = [""]
        if (index := directory / "dataset_dict.json").exists():
            names = _read_json(index)["splits"]
        name_by_file = {
            directory / name / entry["filename"]: name
            for name in names
            for entry in _read_json(directory / name / "state.json")["_data_files"]
        }
    except (ValueError, KeyError, TypeError) as error:
        raise HeldoutError(f"{directory} is not a valid save_to_disk directory.") from error
    if not name_by_file:
        raise HeldoutError(f"The data set {directory} has no rows.")
    splits = [parse_split_name(name)[0] for name in name_by_file.values()]
    has_splits = len(set(splits) - {None}) > 1
    files = list(name_by_file)
    split_column = _convert_files(files, splits if has_splits else None, output_path)
    return ConvertedInput("dataset", files, split_column)


def convert_arrow_files(files: Sequence[Path], output_path: Path) -> ConvertedInput:
    _convert_files(files, None, output_path)
    return ConvertedInput("arrow", files)


def write_arrow_file(files: Sequence[Path], indices: Array, path: Path) -> None:
    """Write the rows at the sorted `indices`, in the IPC variant of the first file."""
    schema, start = _read_common_schema(files), 0
    create_writer = pa.ipc.new_file if _is_random_access(files[0]) else pa.ipc.new_stream
    with create_writer(str(path), schema) as writer:
        for file in files:
            for batch in _iter_batches(file, schema):
                low, high = np.searchsorted(indices, [start, start + len(batch)])
                columns = [take_values(c, indices[low:high] - start) for c in batch.columns]
                writer.write_batch(pa.record_batch(columns, schema=schema))
                start += len(batch)


def write_saved_dataset(files: Sequence[Path], indices: Array, directory: Path) -> None:
    """Write the rows at `indices` as one Dataset, which `load_from_disk` opens."""
    directory.mkdir()
    write_arrow_file(files, indices, directory / _SHARD_NAME)
    state = _read_json(files[0].with_name("state.json"))
    # `datasets` caches transforms by this value, so other rows need another one.
    digest = hashlib.sha256(str(state.get("_fingerprint")).encode() + indices.tobytes())
    state |= {"_data_files": [{"filename": _SHARD_NAME}], "_fingerprint": digest.hexdigest()[:16]}
    (directory / "state.json").write_text(json.dumps(state, indent=2))
    if (info_path := files[0].with_name("dataset_info.json")).exists():
        sizes = ("splits", "dataset_size", "size_in_bytes")
        info = {key: value for key, value in _read_json(info_path).items() if key not in sizes}
        (directory / info_path.name).write_text(json.dumps(info, indent=2))


def _convert_files(
    files: Sequence[Path], splits: Sequence[str | None] | None, output_path: Path
) -> str | None:
    """Return the name of the column that holds `splits`."""
    schema = _read_common_schema(files)
    name = deduplicate_names([*schema.names, SPLIT_COLUMN])[-1]

    def iterate_batches() -> Iterator[Any]:
        for index, file in enumerate(files):
            report_progress(f"Reading {file.name}")
            for batch in _iter_batches(file, schema):
                if splits:
                    batch = batch.append_column(
                        name, pa.array([splits[index]] * len(batch), "string")
                    )
                yield batch

    extended = schema.append(pa.field(name, pa.string())) if splits else schema
    with _translate_errors(files[0]):
        write_parquet_batches(iterate_batches(), extended, output_path)
    return name if splits else None


def _read_common_schema(files: Sequence[Path]) -> Any:
    schemas = []
    for file in files:
        with _translate_errors(file):
            schemas.append(_open_reader(file).schema)
    if all(schema.equals(schemas[0]) for schema in schemas):
        return schemas[0]
    with _translate_errors(files[0].parent):
        return pa.unify_schemas(schemas, promote_options="permissive")


def _iter_batches(file: Path, schema: Any) -> Iterator[Any]:
    with _translate_errors(file):
        batches = reader = _open_reader(file)
        if _is_random_access(file):
            batches = map(reader.get_batch, range(reader.num_record_batches))
        for batch in batches:
            columns = batch.columns
            if not batch.schema.equals(schema):
                columns = [
                    batch[field.name].cast(field.type)
                    if field.name in batch.schema.names
                    else pa.nulls(len(batch), field.type)
                    for field in schema
                ]
            yield pa.record_batch(columns, schema=schema)


def _open_reader(file: Path) -> Any:
    open_reader = pa.ipc.open_file if _is_random_access(file) else pa.ipc.open_stream
    return open_reader(pa.memory_map(str(file)))


def _is_random_access(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(6) == b"ARROW1"


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        raise HeldoutError(f"{path} cannot be read as Arrow: {error}.") from error
