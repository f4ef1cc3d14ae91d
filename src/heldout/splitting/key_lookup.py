"""Lookup of key columns in the X and `groups` that scikit-learn passes to splitters."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np

from heldout.core.errors import HeldoutError, suggest_name
from heldout.keys.factorize import MISSING, Array, factorize_ids, factorize_sorted
from heldout.keys.parsing import match_key
from heldout.splitting.request import SplitRequest, check_no_durations

_ID_SAMPLE_SIZE = 2_000


def check_in_memory(data: Any) -> None:
    if isinstance(data, str | os.PathLike) or isinstance(
        nw.from_native(data, pass_through=True), nw.LazyFrame
    ):
        raise HeldoutError(
            f"scikit-learn needs the rows in memory, not a {type(data).__name__}. "
            "For a file or a lazy table, use heldout.split or heldout.evaluate."
        )


def count_rows(data: Any) -> int:
    if hasattr(data, "shape"):
        return int(data.shape[0])
    if isinstance(data, Mapping):
        return len(next(iter(data.values()), ()))
    if not isinstance(data, Sequence):
        raise HeldoutError(f"The rows must be a table or a matrix, not a {type(data).__name__}.")
    return len(data)


def get_column_names(data: Any) -> list[Any]:
    if isinstance(data, Mapping) and not hasattr(data, "shape"):
        return list(data)
    if isinstance(data, np.ndarray):
        return list(data.dtype.names or ())
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    return frame.columns if isinstance(frame, nw.DataFrame) else []


def get_index_names(data: Any) -> list[Any]:
    names = getattr(getattr(data, "index", None), "names", ())
    return [name for name in names if name is not None]


def get_key_columns(data: Any, key: Any) -> list[Any]:
    """Return the columns or index levels that `key` names, or `[key]` if it does not resolve."""
    if not isinstance(key, str):
        return [key]
    return list(match_key(key, [*get_column_names(data), *get_index_names(data)])) or [key]


def get_column_index(data: Any, key: Any) -> int | None:
    """Return the index of the column `key`. An integer that names no column is a position."""
    names, (name, *other_parts) = get_column_names(data), get_key_columns(data, key)
    if name in names and not other_parts:
        return names.index(name)
    width = data.shape[1] if len(getattr(data, "shape", ())) == 2 else 0
    return int(key) % width if not isinstance(key, str) and -width <= key < width else None


def find_column_values(data: Any, key: Any) -> Array | None:
    """Return the values of a column or pandas index level, or None if there is none."""
    if (index := get_column_index(data, key)) is None:
        name, *other_parts = get_key_columns(data, key)
        if name in get_index_names(data) and not other_parts:
            return to_array(data.index.get_level_values(name))
        return to_array(data) if isinstance(key, str) and _get_series_name(data) == key else None
    if names := get_column_names(data):
        return to_array(data[names[index]])
    return to_array(data[:, [index]].toarray() if hasattr(data, "toarray") else data[:, index])


def find_group_ids(data: Any, key: Any) -> Array | None:
    """Return a group key's ids. A composite id is missing only if all of its parts are."""
    if len(names := get_key_columns(data, key)) > 1:
        codes = [factorize_ids(find_column_values(data, name)) for name in names]
        return np.ma.MaskedArray(_combine_codes(codes), np.all(np.equal(codes, MISSING), axis=0))
    values = find_column_values(data, key)
    if values is None or values.dtype.kind not in "OU":
        return values
    # Only unique strings can embed an id; other columns skip the import below.
    sample = np.ma.compressed(values[:_ID_SAMPLE_SIZE]).tolist()
    texts = [value for value in sample if isinstance(value, str)]
    has_other_types = any(not isinstance(value, str | float | None) for value in sample)
    if has_other_types or not texts or len(set(texts)) < len(texts):
        return values
    from heldout.profiling.embedded_ids import extract_embedded_ids

    return extract_embedded_ids(str(key), values, texts)


def find_time_values(data: Any, key: Any) -> Array | None:
    if len(names := get_key_columns(data, key)) == 1:
        return find_column_values(data, key)
    from heldout.keys.time import combine_time_parts

    return combine_time_parts({name: to_array(find_column_values(data, name)) for name in names})


def find_key_values(request: SplitRequest, X: Any, groups: Any) -> tuple[list[Array], list[Array]]:
    """Return the times and coordinates, and the group keys plus the rest of `groups`."""
    check_in_memory(X)
    row_count, time_keys = count_rows(X), request.time_keys
    value_keys = [*time_keys, *request.coordinates]
    if isinstance(groups, str):
        raise HeldoutError(f"groups= takes the ids themselves. To name a key: group={groups!r}.")
    side_table = _to_column_arrays(groups)
    if any(len(get_key_columns(data, request.time)) > 1 for data in (X, side_table)):
        check_no_durations(request.time, *request.duration_options)
    arrays, used_names = {}, set()
    for key in (*value_keys, *request.groups):
        find_values = find_time_values if key in value_keys else find_group_ids
        arrays[key], names = find_values(X, key), get_key_columns(side_table, key)
        if key in value_keys:
            used_names.update(names)
        if arrays[key] is None and isinstance(key, str) and names[0] in side_table:
            arrays[key] = find_values(side_table, key) if len(names) > 1 else side_table[names[0]]
            used_names.update(names)
    unnamed = [values for name, values in side_table.items() if name not in used_names]
    # Unnamed numbers may be ids, so only a datetime array is taken as the time.
    datetime_indices = [index for index, values in enumerate(unnamed) if values.dtype.kind == "M"]
    if len(datetime_indices) == len(time_keys) == 1 and arrays[request.time] is None:
        arrays[request.time] = unnamed.pop(datetime_indices[0])
    for key in request.groups:
        if arrays[key] is None and unnamed:
            arrays[key] = unnamed.pop(0)
    key_values = [_require_values(key, values, X) for key, values in arrays.items()] + unnamed
    for values in key_values:
        if len(values) != row_count:
            raise HeldoutError(f"X has {row_count:,} rows, and a key has {len(values):,} values.")
    return key_values[: len(value_keys)], key_values[len(value_keys) :]


def iter_numeric_columns(data: Any, keys: Sequence[Any]) -> Iterator[Array]:
    """Yield the numeric and boolean columns of `data` that are no part of `keys`."""
    excluded = {get_column_index(data, part) for key in keys for part in get_key_columns(data, key)}
    shape: Sequence[int] = getattr(data, "shape", ())
    for index, name in enumerate(get_column_names(data) or range(shape[1] if shape[1:] else 0)):
        values = None if index in excluded else find_column_values(data, name)
        if values is not None and values.dtype.kind in "biuf":
            yield values


def format_missing_key(key: Any, X: Any) -> str:
    if names := [*get_column_names(X), *get_index_names(X)]:
        return f"X has no column or index level {key!r}.{suggest_name(str(key), map(str, names))}"
    return f"X has no column {key!r}: it is a plain {type(X).__name__}, without column names."


def to_array(values: Any) -> Array:
    """Convert a column to NumPy, with time zones converted to UTC and nulls masked."""
    if str(getattr(values, "dtype", "")).startswith("period"):
        values = getattr(values, "dt", values).to_timestamp()
    if hasattr(values, "get_level_values"):
        values = values.to_series(index=range(len(values)))
    series = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        array = np.asanyarray(values)
        if isinstance(values, list | tuple) and array.dtype.kind == "U":
            array = np.array(values, dtype=object)  # Otherwise NaN becomes the id "nan".
        return array[:, 0] if array.shape[1:] == (1,) else array
    if isinstance(series.dtype, nw.Datetime) and series.dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if not series.null_count():
        return series.to_numpy()
    # With nulls, `to_numpy` casts integers to floats, and long ids lose precision.
    is_null, non_null = series.is_null().to_numpy(), series.drop_nulls().to_numpy()
    array = np.zeros(len(is_null), dtype=non_null.dtype)
    array[~is_null] = non_null
    return np.ma.MaskedArray(array, is_null)


def to_label_array(y: Any) -> Array:
    """Return one label per row. For several columns, each combination is a class."""
    columns = list(_to_column_arrays(y).values())
    if len(columns) == 1:
        return columns[0]
    return _combine_codes([factorize_sorted(column) for column in columns]).astype(object)


def _combine_codes(columns: Sequence[Array]) -> Array:
    """Return a code for each combination of codes, treating MISSING as a value."""
    combined = np.zeros(len(columns[0]), dtype=np.intp)
    for codes in columns:
        combined = factorize_sorted(combined * (codes.max(initial=0) + 2) + codes)
    return combined


def _require_values(key: Any, values: Array | None, X: Any) -> Array:
    if values is None:
        raise HeldoutError(
            f"{format_missing_key(key, X)} Keep the key as a column (heldout.DropKeys hides it "
            "from the model) or in the pandas index, or pass a table that holds it as groups=."
        )
    return values


def _to_column_arrays(data: Any) -> dict[Any, Array]:
    if data is None:
        return {}
    if names := get_column_names(data):
        return {name: to_array(data[name]) for name in names}
    if getattr(data, "nlevels", 1) > 1:
        levels = enumerate(data.names)
        return {name or level: to_array(data.get_level_values(level)) for level, name in levels}
    values = to_array(data)
    return dict(enumerate(values.T)) if values.ndim == 2 else {_get_series_name(data): values}


def _get_series_name(data: Any) -> str | None:
    name = getattr(data, "name", None)
    return name if isinstance(name, str) else None
