"""Encoding of values of any type as sorted integer codes, with NumPy only."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from heldout.keys.normalization import normalize_id

Array = NDArray[Any]
MISSING = -1


def factorize_sorted(values: Any) -> Array:
    """Return each value's index among the sorted unique values, or MISSING.

    The codes depend only on the values, so they are the same for every engine and row order.
    """
    values = values if isinstance(values, np.ndarray) else np.array(values, dtype=object)
    mask = is_missing(values)
    if mask.any():
        codes = np.full(len(values), MISSING)
        codes[~mask] = factorize_sorted(np.asarray(values)[~mask])
        return codes
    values = np.asarray(values)
    if values.dtype.kind in "biufmM" and len(values):
        return _factorize_numbers(values)
    if values.dtype.kind == "U" and values.size and values.itemsize:
        return _factorize_strings(values)
    return _factorize_objects(values.tolist())


def factorize_ids(ids: Any) -> Array:
    """Like `factorize_sorted`, after `normalize_id`, which runs once per unique id."""
    ids = ids if isinstance(ids, np.ndarray) else np.array(ids, dtype=object)
    codes = factorize_sorted(ids)
    if ids.dtype.kind not in "OU":
        return codes
    unique = get_unique_values(ids, codes).tolist()
    normalized = list(map(normalize_id, unique))
    if normalized == unique:
        return codes
    return np.append(factorize_sorted(normalized), MISSING)[codes]


def get_unique_values(values: Array, codes: Array) -> Array:
    """Return one element of `values` for each code, in code order."""
    indices = np.zeros(codes.max(initial=MISSING) + 2, dtype=np.intp)
    indices[codes] = np.arange(len(codes))
    return np.asarray(values)[indices[:-1]]


def is_missing(values: Array) -> Array:
    """Test for masked, NaN or NaT. `factorize_sorted` also detects null objects."""
    mask = np.ma.getmaskarray(values)
    return mask | np.isnan(np.asarray(values)) if values.dtype.kind in "fmM" else mask


def _factorize_numbers(values: Array) -> Array:
    if values.dtype.kind in "biu":
        minimum = values.min()
        if int(values.max()) - int(minimum) <= 8 * len(values):
            # uint64 values may wrap in the cast; their differences stay correct.
            offsets = values.astype(np.intp) - minimum.astype(np.intp)
            is_present = np.zeros(offsets.max() + 1, dtype=bool)
            is_present[offsets] = True
            return (np.cumsum(is_present) - 1)[offsets]
    return np.unique(values, return_inverse=True)[1]


def _factorize_strings(values: Array) -> Array:
    """Sorting strings is slow, so deduplicate by a dot product first, and check for collisions."""
    characters = np.ascontiguousarray(values).view(np.uint32).reshape(len(values), -1)
    factors = np.random.RandomState(0).randint(2**62, size=characters.shape[1], dtype=np.uint64) | 1
    codes = _factorize_numbers(np.einsum("ij,j->i", characters, factors))
    unique = get_unique_values(values, codes)
    if not np.array_equal(unique.view(np.uint32).reshape(len(unique), -1)[codes], characters):
        return _factorize_objects(values.tolist())
    return np.argsort(np.argsort(unique))[codes]


def _factorize_objects(values: list[Any]) -> Array:
    seen: dict[Any, int] = {}
    first_index = np.fromiter(
        map(seen.setdefault, values, range(len(values))), np.intp, len(values)
    )
    unique = [value for value in seen if type(value) is str or not _is_null(value)]
    try:
        sort_keys, order = unique, sorted(unique)
    except TypeError:
        # In a column of mixed types, 7 and "7" are the same id.
        sort_keys = [str(value) for value in unique]
        order = sorted(set(sort_keys))
    code_by_key = dict(zip(order, range(len(order)), strict=True))
    codes = np.full(len(values), MISSING)
    codes[[seen[value] for value in unique]] = [code_by_key[key] for key in sort_keys]
    return codes[first_index]


def _is_null(value: Any) -> bool:
    # pandas' NA has no truth value, so the comparison's result is tested by identity.
    equals_itself = value == value
    return value is None or not (equals_itself is True or equals_itself is np.True_)
