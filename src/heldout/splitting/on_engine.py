"""The `SplitInput` for DuckDB and Spark. Only row counts per cell leave the engine."""

from collections.abc import Sequence

import narwhals as nw
import numpy as np

from heldout.keys.coordinates import CoordinateKey
from heldout.keys.factorize import MISSING, Array, factorize_sorted
from heldout.profiling.autocorrelation import MAX_VALUE_COLUMNS, LocationSample
from heldout.splitting.inputs import MAX_UNITS, Cells, ColumnRole, TimeIndex, ValueCounts
from heldout.splitting.request import SplitRequest, check_same_time_type
from heldout.tables.engines.base import Engine, Frame
from heldout.tables.table import PART, ROW, Table

DUPLICATE_OF = "copy_of"
_MAX_CHAINED_JOINS = 6


class TableInput:
    """`duplicates` has ROW and DUPLICATE_OF for each row of a duplicate cluster."""

    def __init__(
        self, table: Table, request: SplitRequest, label: str | None, duplicates: Frame | None
    ) -> None:
        self._engine, self._duplicates = table.engine, duplicates
        self.id_fields = [f"id{index}" for index in range(len(request.groups))]
        schema = table.frame.collect_schema()
        times = dict(zip(("time", "label_end"), request.time_keys, strict=False))
        self.is_datetime = check_same_time_type(
            request, [schema[table.fields[name]] == nw.Datetime for name in times.values()]
        )
        names = dict(zip(self.id_fields, request.groups, strict=True)) | times
        if label is not None:
            names["label"] = label
        columns = {field: table.col(name) for field, name in names.items()}
        if request.coordinates:
            columns["location"] = CoordinateKey(request.coordinates).to_expression(table)
            self._spatial_values = _select_spatial_values(table, request, columns["location"])
        self._frame = table.frame.select(ROW, **columns)
        if self.is_datetime:
            self._frame = self._engine.cast_to_microseconds(self._frame, list(times))
        self.row_count = self._engine.count_rows(self._frame)
        self.has_label = label is not None
        self.has_numeric_label = label is not None and schema[table.fields[label]].is_numeric()

    def count_values(self, role: ColumnRole) -> ValueCounts:
        counts = self._frame.drop_nulls(role).group_by(role).agg(rows=nw.len())
        counts = self._engine.cache(counts.with_row_index("code", order_by=role))
        step = self._engine.count_rows(counts) // MAX_UNITS + 1
        value = nw.col("code" if role == "label" and not self.has_numeric_label else role)
        runs = counts.with_columns(run=nw.col("code") - nw.col("code") % step)
        runs = runs.group_by("run").agg(nw.col("rows").sum(), low=value.min(), high=value.max())
        runs = runs.sort("run").select("low", nw.col("rows").cast(nw.Int64), "high")
        starts, row_counts, ends = self._engine.to_numpy(runs).values()
        return ValueCounts(starts, row_counts, ends[-1].item() if len(ends) else None)

    def average_by_location(self, sample: LocationSample) -> list[Array]:
        fields = self._spatial_values.collect_schema().names()[1:]
        if not fields:
            return []
        positions = {"location": sample.locations, "position": np.arange(len(sample.locations))}
        rows = self._spatial_values.join(self._engine.from_numpy(positions), on="location")
        means = rows.group_by("position").agg(nw.col(fields).mean()).sort("position")
        return list(self._engine.to_numpy(means.select(fields)).values())

    def build_cells(self, time_index: TimeIndex | None, edges: Array | None) -> Cells:
        keys = [f"{field}_code" for field in self.id_fields]
        categorical_label = ["label"] if self.has_label and edges is None else []
        frame = _add_codes(self._engine, self._frame, [*self.id_fields, *categorical_label])
        if self._duplicates is not None:
            frame = frame.join(self._duplicates, on=ROW, how="left")
            frame = frame.with_columns(duplicate_code=nw.col(DUPLICATE_OF))
            keys.append("duplicate_code")
        fields = self._build_cell_expressions(time_index, edges, keys)
        filled = {name: expression.fill_null(MISSING) for name, expression in fields.items()}
        self._rows_with_cells = self._engine.cache(frame.with_columns(**filled))
        arrays = self._engine.to_numpy(
            self._rows_with_cells.group_by(*fields).agg(row_counts=nw.len())
        )
        self._cell_columns = {name: arrays[name] for name in fields}
        ids = [arrays.pop(key) for key in keys]
        if self._duplicates is not None:
            ids[-1] = factorize_sorted(np.ma.masked_equal(ids[-1], MISSING))
        return Cells(ids, **arrays)

    def assign_parts(self, part: Array) -> Frame:
        """Given each cell's part, return ROW, PART, the keys, the label and DUPLICATE_OF."""
        parts = self._engine.from_numpy({**self._cell_columns, PART: part.astype(np.int32)})
        fields = list(self._cell_columns)
        joined = self._rows_with_cells.join(parts, on=fields)
        assignments = self._engine.cache(joined.drop([f for f in fields if f != "location"]))
        self._engine.uncache(self._rows_with_cells)
        return assignments

    def _build_cell_expressions(
        self, time_index: TimeIndex | None, edges: Array | None, keys: Sequence[str]
    ) -> dict[str, nw.Expr]:
        fields = {key: nw.col(key).cast(nw.Int64) for key in keys}
        has_location = "location" in self._frame.collect_schema()
        fields["row_bucket"] = (nw.col(ROW) % (1 if time_index else MAX_UNITS)).cast(nw.Int32)
        if keys and not time_index:
            # `coalesce` is one flat call, whereas `all_horizontal` nests once per key.
            fields["row_bucket"] = nw.when(nw.coalesce(keys).is_null()).then(fields["row_bucket"])
            if len(keys) == len(self.id_fields) == 1 and not has_location:
                # The planner applies the same modulus; applying it here bounds the cell count.
                fields[keys[0]] = nw.col(keys[0]) % MAX_UNITS
        if has_location:
            fields["location"], fields["row_bucket"] = nw.col("location"), nw.lit(0, nw.Int32)
        if self.has_label:
            classes = nw.col("label_code").cast(nw.Int32)
            fields["stratum"] = (
                classes if edges is None else _build_bin_expression(nw.col("label"), edges)
            )
        if time_index:
            time = end = nw.col("time")
            if "label_end" in self._frame.collect_schema():
                has_both = ~(time.is_null() | nw.col("label_end").is_null())
                end = nw.when(has_both).then(nw.max_horizontal("time", "label_end"))
            for name, times in time_index.compute_boundary_times(time, end).items():
                fields[name] = _build_bin_expression(times, time_index.cutoffs)
        return fields


def _select_spatial_values(table: Table, request: SplitRequest, location: nw.Expr) -> Frame:
    """Return "location", and the first numeric and boolean columns that are not keys."""
    schema = table.frame.collect_schema()
    fields = [
        field
        for name, field in table.fields.items()
        if name not in request.keys and (schema[field].is_numeric() or schema[field] == nw.Boolean)
    ]
    values = nw.col(fields[:MAX_VALUE_COLUMNS]).cast(nw.Float64)
    return table.frame.select(location.alias("location"), *([values] if fields else []))


def _add_codes(engine: Engine, frame: Frame, fields: Sequence[str]) -> Frame:
    """Add `<field>_code`, as `factorize_sorted` computes it. Hashes would differ by engine."""
    if len(fields) > _MAX_CHAINED_JOINS:
        # Planning time is superlinear in the length of a join chain, so each half is cached.
        left, right = fields[: len(fields) // 2], fields[len(fields) // 2 :]
        left_codes = engine.cache(_add_codes(engine, frame.drop(right), left))
        right_codes = engine.cache(_add_codes(engine, frame.select(ROW, *right), right))
        return left_codes.join(right_codes, on=ROW)
    joined = frame
    for field in fields:
        # Reading the values from `joined` would double the query plan with each field.
        values = frame.select(field).drop_nulls().unique()
        codes = values.with_row_index(f"{field}_code", order_by=field)
        joined = joined.join(codes, on=field, how="left")
    return joined


def _build_bin_expression(value: nw.Expr, edges: Array) -> nw.Expr:
    """Count the sorted `edges` that are at most `value`, by binary search."""

    def search_range(low: int, high: int) -> nw.Expr:
        if low == high:
            return nw.lit(low, nw.Int32)
        middle = (low + high) // 2
        upper, lower = search_range(middle + 1, high), search_range(low, middle)
        return nw.when(value >= edges[middle].item()).then(upper).otherwise(lower)

    return nw.when(~value.is_null()).then(search_range(0, len(edges)))
