"""NumPy's .npy and .npz files. The first axis of each array is the row."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from heldout.core.errors import HeldoutError
from heldout.tables.content.column import Modality
from heldout.tables.content.detection import MIN_DIMENSION
from heldout.tables.engines.base import Array
from heldout.tables.io.converted import ConvertedInput, write_parquet_batches
from heldout.tables.io.split_names import SPLIT_COLUMN, parse_split_name

_BATCH_BYTES = 32 * 2**20
_CHANNEL_COUNTS = (1, 3, 4)
# The arrays of each split by column name. Without splits, the only key is None.
_SplitArrays = dict[str | None, dict[str, Array]]


def convert_arrays(path: Path, output_path: Path) -> ConvertedInput:
    splits = {split: _expand_columns(arrays) for split, arrays in _load_splits(path).items()}
    columns = {name: a for arrays in reversed(splits.values()) for name, a in arrays.items()}
    scales = {name: _get_pixel_scale(array) for name, array in columns.items()}
    try:
        types = {name: _convert_array(a[:1], scales[name]).type for name, a in columns.items()}
        schema = pa.schema(types | ({} if None in splits else {SPLIT_COLUMN: pa.string()}))
        write_parquet_batches(_iter_batches(splits, scales, schema), schema, output_path)
    except pa.ArrowException as error:
        raise HeldoutError(f"{path.name} holds arrays of unsupported types: {error}.") from error
    modalities: dict[str, Modality] = {
        name: "image" if scales[name] else "embedding"
        for name, array in columns.items()
        if array.ndim > 1
    }
    split_column = None if None in splits else SPLIT_COLUMN
    return ConvertedInput("numpy", [path], split_column, modalities=modalities)


def write_arrays(input_path: Path, indices: Array, path: Path) -> None:
    """Write the rows at the sorted `indices`. Array names lose their split, if they have one."""
    selected: dict[str, list[Array]] = {}
    start = 0
    for arrays in _load_splits(input_path).values():
        end = start + len(next(iter(arrays.values())))
        if len(rows := indices[(indices >= start) & (indices < end)] - start) or not selected:
            for name, array in arrays.items():
                selected.setdefault(name, []).append(array[rows])
        start = end
    merged: dict[str, Any] = {name: np.concatenate(parts) for name, parts in selected.items()}
    with path.open("wb") as file:
        if is_archive(input_path):
            np.savez(file, **merged)
        else:
            np.save(file, *merged.values())


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def _load_splits(path: Path) -> _SplitArrays:
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            name = "value" if loaded.ndim < 2 else "embedding"
            arrays = {"image" if _get_pixel_scale(loaded) else name: loaded}
        else:
            with loaded:
                arrays = dict(loaded)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise HeldoutError(
            f"{path.name} is damaged, or holds pickled objects, which are never loaded: {error}"
        ) from error
    arrays = {name: array for name, array in arrays.items() if np.ndim(array)}
    splits: _SplitArrays = {}
    for name, array in arrays.items():
        split, rest = parse_split_name(name)
        splits.setdefault(split, {})[rest or "value"] = array
    if None in splits or len(splits) < 2 or sum(map(len, splits.values())) < len(arrays):
        splits = {None: arrays}
    for members in splits.values():
        if len({len(array) for array in members.values()}) != 1:
            lengths = ", ".join(f"{name} has {len(array):,}" for name, array in members.items())
            raise HeldoutError(
                f"The arrays in {path.name} must have one number of rows: {lengths or 'none'}."
            )
    return splits


def _expand_columns(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Give each field of a structured array, and each column of a narrow matrix, its own entry."""
    columns: dict[str, Array] = {}
    for name, array in arrays.items():
        if array.dtype.names:
            columns |= {field: array[field] for field in array.dtype.names}
        elif array.ndim == 2 and (array.shape[1] < MIN_DIMENSION or array.dtype.kind not in "biuf"):
            prefix = f"{name}_" if len(arrays) > 1 else ""
            is_single = array.shape[1] == 1
            columns |= {name if is_single else f"{prefix}{i}": c for i, c in enumerate(array.T)}
        else:
            columns[name] = array
    return columns


def _get_pixel_scale(array: Array) -> int | None:
    """Return the factor that maps the values to 0..255, or None if they are not images."""
    if array.dtype.kind not in "biuf" or array.ndim not in (3, 4) or not array.size:
        return None
    images = _move_channels_last(array)
    if images.shape[3] not in _CHANNEL_COUNTS or min(images.shape[1:3]) < MIN_DIMENSION:
        return None
    if array.dtype == np.uint8:
        return 1
    low, high = array.min(), array.max()
    return None if not (low >= 0 and high <= 255) else 255 if high <= 1 else 1


def _move_channels_last(images: Array) -> Array:
    if images.ndim == 3:
        return images[..., None]
    return images if images.shape[3] in _CHANNEL_COUNTS else np.moveaxis(images, 1, 3)


def _iter_batches(
    splits: _SplitArrays, scales: Mapping[str, int | None], schema: Any
) -> Iterator[Any]:
    for split, arrays in splits.items():
        row_count = len(next(iter(arrays.values())))
        step = max(1, _BATCH_BYTES * row_count // max(sum(a.nbytes for a in arrays.values()), 1))
        for start in range(0, row_count, step):
            size = min(step, row_count - start)
            columns = {
                n: _convert_array(a[start : start + size], scales[n]) for n, a in arrays.items()
            }
            if split:
                columns[SPLIT_COLUMN] = pa.array([split] * size)
            values = [columns.get(f.name, pa.nulls(size)).cast(f.type) for f in schema]
            yield pa.record_batch(values, schema=schema)


def _convert_array(array: Array, pixel_scale: int | None) -> Any:
    if pixel_scale:
        pixels = np.rint(_move_channels_last(array)[..., :3] * np.float32(pixel_scale))
        _, height, width, channel_count = pixels.shape
        # A Netpbm file is this header and the raw pixels.
        header = f"P{5 if channel_count == 1 else 6} {width} {height} 255\n".encode()
        return pa.array([header + image.tobytes() for image in pixels.astype(np.uint8)], "binary")
    if array.ndim > 1:
        numbers = np.asarray(array, np.float32).reshape(-1)
        offsets = np.arange(len(array) + 1) * int(np.prod(array.shape[1:]))
        return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), numbers)
    dtype = np.float32 if array.dtype == np.float16 else array.dtype.newbyteorder("=")
    return pa.array(np.ascontiguousarray(array, dtype))
