"""Load the data of `evaluate` into memory, and resolve its target and key columns."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np

from heldout.core.errors import HeldoutError
from heldout.profiling.task import Array
from heldout.scoring.inputs import build_table, mask_values
from heldout.splitting.drop_keys import drop_columns, to_indexable
from heldout.splitting.key_lookup import (
    count_rows,
    find_column_values,
    find_group_ids,
    find_time_values,
    get_column_index,
    get_column_names,
    get_index_names,
    get_key_columns,
    to_array,
)
from heldout.tables.table import ROW, find_column


def is_column_reference(value: Any) -> bool:
    return isinstance(value, str | Integral)


def load_in_memory(data: Any, times: Collection[Any], options: Mapping[str, Any]) -> Any:
    """Load `data`. An in-memory table is unchanged, so that the model sees its own dtypes."""
    try:
        frame = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise HeldoutError("Some of the table's columns share a name: rename them.") from error
    if isinstance(frame, nw.DataFrame):
        return frame.to_native()
    if isinstance(data, np.ndarray) or hasattr(data, "tocsr"):
        if data.ndim != 2:
            raise HeldoutError(f"The data must have rows and columns, not the shape {data.shape}.")
        return to_indexable(data)

    from heldout.keys.parsing import resolve_key_columns
    from heldout.tables.inference.time_column import parse_time_column
    from heldout.tables.loading import ReadOptions, create_engine, open_table

    read_options = ReadOptions(**options)
    with create_engine(data) as engine:
        table = open_table(data, read_options, engine)
        for name, *later_parts in (
            resolve_key_columns(table, t) for t in filter(is_column_reference, times)
        ):
            table = table if later_parts else parse_time_column(table, name, read_options)
        arrays = engine.to_numpy(table.frame.sort(ROW))
    return {name: arrays[field] for name, field in table.fields.items()}


@dataclass(frozen=True)
class DatasetColumn:
    """`name` is None if the values were passed directly."""

    name: Any
    values: Array

    def get_display_name(self, role: str) -> str:
        return role if self.name is None else str(self.name)


def resolve_column(data: Any, reference: Any, role: str) -> DatasetColumn:
    """Resolve a column name or position, a pandas index level, or an array of values."""
    if not is_column_reference(reference):
        values = to_array(reference)
        if values.shape != (count_rows(data),):
            raise HeldoutError(
                f"The {role} must be a column's name, or one value for each of the "
                f"{count_rows(data):,} rows, not values of the shape {values.shape}."
            )
        # A column passed as data[name] must leave the features just as its name would.
        name = getattr(reference, "name", None)
        return DatasetColumn(name if isinstance(name, str) else None, values)
    lookup = {"group": find_group_ids, "time": find_time_values}.get(role, find_column_values)
    if (resolved := lookup(data, reference)) is not None:
        names, index = get_column_names(data), get_column_index(data, reference)
        if index is None:
            name, *other_parts = get_key_columns(data, reference)
            is_index_level = not other_parts and name in get_index_names(data)
            return DatasetColumn(name if is_index_level else reference, resolved)
        return DatasetColumn(names[index] if names else index, resolved)
    names_by_text = {str(name): name for name in (*get_column_names(data), *get_index_names(data))}
    return resolve_column(
        data, names_by_text[find_column(reference, names_by_text, "The table")], role
    )


def resolve_columns(data: Any, references: Any, role: str) -> list[DatasetColumn]:
    """Resolve zero or more columns. A list with one item per row is one column's values."""
    if not isinstance(references, list | tuple):
        return [] if references is None else [resolve_column(data, references, role)]
    are_names = all(
        isinstance(item, str)
        and find_column_values(data, get_key_columns(data, item)[0]) is not None
        for item in references
    )
    is_multiple = are_names or len(references) != count_rows(data)
    return [
        resolve_column(data, item, role) for item in (references if is_multiple else [references])
    ]


def select_features(data: Any, removed: Collection[Any], masked: Collection[Any]) -> Any:
    """Return `data` without the `removed` columns, and with the `masked` ones constant."""
    if isinstance(data, Mapping):
        columns = {name: values for name, values in data.items() if name not in removed}
        return build_table({n: mask_values(v) if n in masked else v for n, v in columns.items()})
    indices = [index for name in masked if (index := get_column_index(data, name)) is not None]
    if indices:
        data = _mask_columns(data, indices)
    return drop_columns(
        data, [index for name in removed if (index := get_column_index(data, name)) is not None]
    )


def _mask_columns(data: Any, indices: list[int]) -> Any:
    if not (names := get_column_names(data)):
        data = data.copy()
        data[:, indices] = 1
        return data
    frame = nw.from_native(data)
    masks = (
        nw.new_series(
            names[index],
            mask_values(np.asarray(to_array(data[names[index]]))),
            backend=frame.implementation,
        )
        for index in indices
    )
    return frame.with_columns(*masks).to_native()
