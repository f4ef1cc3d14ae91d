"""Salted fingerprints that depend on a table's values alone, not on its types, order or format.

Files from every release must keep matching, so nothing that decides a code may ever change.
"""

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from hashlib import blake2b

import narwhals as nw
import numpy as np

from heldout.keys.group import GroupKey, add_group_column
from heldout.keys.hashing import splitmix64, to_float_bits
from heldout.tables.engines.base import Array
from heldout.tables.table import ROW, Table

MISSING = np.uint64(0x7FF8000000000000)

_NUMBER = re.compile(
    r"[+-]?(?:([0-9]{1,19})(?:\.0*)?|[0-9]*\.[0-9]+(?:e[+-]?[0-9]+)?|[0-9]e[+-][0-9]+)"
)
_NUMERIC_LITERALS = {"true": 1.0, "false": 0.0, "inf": np.inf, "-inf": -np.inf} | dict.fromkeys(
    ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "?", "-", "."], np.nan
)
_KINDS = {nw.Int64: "integer", nw.Float64: "float", nw.Boolean: "boolean", nw.String: "text"}
_MAX_CELLS_PER_BATCH = 8_000_000


def get_column_kinds(table: Table) -> dict[str, str]:
    schema = table.frame.collect_schema()
    return {name: _KINDS.get(schema[f].base_type(), "time") for name, f in table.fields.items()}


def encode_columns(
    table: Table, names: Sequence[str], row_count: int, rounded: bool
) -> Iterator[Array]:
    """Yield a 64-bit code per row for each column. 7, 7.0 and "007" are equal, as are True and 1.

    `rounded` rounds fractions to single precision, so that they match after a text round trip.
    """
    kinds, batch_size = get_column_kinds(table), max(1, _MAX_CELLS_PER_BATCH // max(row_count, 1))
    for start in range(0, len(names), batch_size):
        batch = names[start : start + batch_size]
        expressions = {table.fields[name]: table.col(name) for name in batch}
        for field in (table.fields[name] for name in batch if kinds[name] == "integer"):
            # With nulls, `to_numpy` would return floats, which lose the digits of long ids.
            expressions |= {
                field: nw.col(field).fill_null(0),
                f"no{field}": nw.col(field).is_null(),
            }
        arrays = table.engine.to_numpy(table.frame.select(ROW, **expressions))
        for field in (table.fields[name] for name in batch):
            codes = np.empty(row_count, np.uint64)
            codes[arrays[ROW]] = _encode_values(arrays[field], rounded)
            if f"no{field}" in arrays:
                codes[arrays[ROW][arrays[f"no{field}"]]] = MISSING
            yield codes


def encode_group_ids(table: Table, key: GroupKey, row_count: int) -> Array:
    """Return the code of each row's id, or MISSING where every column of `key` is missing."""
    names = key.columns
    if key.strip_patterns:
        table, name = add_group_column(table, key)
        names = (name,)
    first, *others = encode_columns(table, names, row_count, rounded=False)
    # The extra `splitmix64` keeps (1, 2) and (2, 1) distinct.
    codes = reduce(lambda left, right: combine_codes(splitmix64(left), right), others, first)
    return np.where(np.all(np.equal([first, *others], MISSING), axis=0), MISSING, codes)


def combine_codes(left: Array, right: Array) -> Array:
    return splitmix64(left ^ right)


def hash_with_salt(codes: Array, salt: Array) -> Array:
    """Return the fingerprint of each code. Unlike a code, it cannot be inverted."""
    distinct, inverse = np.unique(codes, return_inverse=True)
    data, prefix = distinct.astype("<u8").tobytes(), salt.tobytes()
    chunks = (data[start : start + 8] for start in range(0, len(data), 8))
    digests = [blake2b(prefix + chunk, digest_size=8).digest() for chunk in chunks]
    return np.frombuffer(b"".join(digests), "<u8")[inverse]


def _encode_values(values: Array, rounded: bool) -> Array:
    if values.dtype.kind == "M":
        microseconds = values.astype("M8[us]").view(np.uint64)
        return np.where(np.isnat(values), MISSING, splitmix64(microseconds))
    if values.dtype.kind == "O":
        return _encode_texts(values.tolist(), rounded)
    numbers = values.astype(float)
    if values.dtype.kind == "f":
        if rounded:
            with np.errstate(over="ignore"):
                numbers = np.where(
                    numbers == np.floor(numbers), numbers, numbers.astype(np.float32)
                )
        return to_float_bits(numbers)
    with np.errstate(invalid="ignore"):
        is_exact = numbers.astype(np.int64) == values
    return np.where(
        is_exact, to_float_bits(numbers), splitmix64(values.astype(np.int64).view(np.uint64))
    )


def _encode_texts(cells: list[str | None], rounded: bool) -> Array:
    indices = {cell: index for index, cell in enumerate(dict.fromkeys(cells))}
    integers: dict[int, int] = {}
    floats: dict[int, float] = {}
    digests = []
    for index, cell in enumerate(indices):
        text = (cell or "").strip()
        digests.append(blake2b(text.encode(), digest_size=8).digest())
        if (lowercase := text.lower()) in _NUMERIC_LITERALS:
            floats[index] = _NUMERIC_LITERALS[lowercase]
        elif number := _NUMBER.fullmatch(lowercase):
            if not number[1]:
                floats[index] = float(text)
            elif abs(integer := int(text.partition(".")[0])) < 2**63:
                integers[index] = integer
    codes = np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)
    codes[list(integers)] = _encode_values(np.array(list(integers.values()), np.int64), rounded)
    codes[list(floats)] = _encode_values(np.array(list(floats.values()), float), rounded)
    return codes[np.fromiter(map(indices.__getitem__, cells), np.int64, len(cells))]
