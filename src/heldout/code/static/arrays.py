"""Abstract semantics of NumPy functions and their equivalents in other libraries."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from heldout.code import catalogue, graph
from heldout.code.catalogue import CatalogueEntry, parse_names
from heldout.code.graph.lineage import Lineage, OriginTaint, SplitEvent, drop_origins
from heldout.code.static import combining, dataframes, estimators, ranges, statistics
from heldout.code.static.bounds import Bound
from heldout.code.static.calls import CallContext
from heldout.code.static.indexing import assign_column
from heldout.code.static.propagation import (
    collect_taints,
    combine_elementwise,
    get_column_taints,
    get_rows,
    to_table_lineage,
)
from heldout.code.static.rows import RowPredicate, SymbolicRows, SyntheticSource
from heldout.code.static.values import (
    ConstantValue,
    ContainerValue,
    DataValue,
    EstimatorValue,
    LibraryObject,
    Value,
    get_constant,
    get_identity,
    get_kind,
    get_string_keys,
)

RANDOM_GENERATORS = parse_names(
    """rand randn random random_sample normal standard_normal uniform integers randint binomial
    poisson exponential lognormal gamma beta multivariate_normal choice permutation"""
)
_GRID_FUNCTIONS = parse_names("linspace arange meshgrid logspace date_range")
_ROWLESS_FUNCTIONS = parse_names("zeros ones empty full eye zeros_like ones_like empty_like unique")
_ROUNDING_FUNCTIONS = parse_names("floor ceil round rint int int32 int64")
_MAX_SPLIT_PARTS = 5


@dataclass(slots=True, eq=False)
class Decomposition(LibraryObject):
    """A seasonal decomposition, whose `fit` returns the `components` of its series."""

    components: Value

    def call_method(self, call: CallContext) -> Value:
        call.interpreter.fits_by_site.setdefault(call.site, [])
        return self.components


def generate_synthetic_data(call: CallContext) -> DataValue:
    """Return the result of a random generator, a permutation or a grid function."""
    argument = call.get_argument(0)
    if isinstance(argument, DataValue):
        if call.name == "permutation" and argument.rows:
            return combining.sample_rows(call, argument, replace=False, all_rows=True)
        if call.name == "choice" and argument.kind in ("index", "count"):
            return _sample_indices(call, argument)
    rows = SymbolicRows.from_source(SyntheticSource(grid=call.name in _GRID_FUNCTIONS))
    if call.name == "permutation":
        return DataValue(Lineage(rows.reorder(shuffled=True)), "index")
    if call.name == "arange" and len(call.args) == 1:
        if not (get_kind(argument) == "count" and getattr(argument, "referenced_rows", None)):
            rows = rows.where(RowPredicate(get_identity(argument)))
        return DataValue(Lineage(rows), "index")
    origin = OriginTaint(f"<{call.site.location} {call.node.col_offset}>")
    size = call.get_argument(2, "size")
    parameters = [value for value in call.all_arguments if value is not size]
    return DataValue(Lineage(rows, drop_origins(collect_taints(parameters)) | {origin}))


def _sample_indices(call: CallContext, population: DataValue) -> DataValue:
    """Model `numpy.random.choice`, whose default `replace=True` can oversample a class."""
    size, replace = call.get_argument(1, "size"), call.get_constant(2, "replace")
    rows = population.rows or SymbolicRows.from_source(SyntheticSource(grid=True))
    rows = rows.where(RowPredicate(call.site))
    lineage = Lineage(rows, history=population.lineage.history)
    if replace or (replace is None and get_kind(size) in ("count", "offset")):
        lineage = graph.apply_resampling(call.site, "Sampling with replacement", [lineage], rows)[0]
    return DataValue(lineage, "index" if size else "position")


def shuffle_arrays(call: CallContext) -> Value:
    """Model `shuffle`, which is in place in NumPy and returns copies in scikit-learn."""
    tables = [
        value if isinstance(value, DataValue) else DataValue(to_table_lineage(value))
        for value in call.args
    ]
    for table in tables:
        table.lineage = combining.sample_rows(call, table, replace=False, all_rows=True).lineage
    return tables[0] if len(tables) == 1 else ContainerValue(list(tables))


def call_function(call: CallContext, qualified_name: str) -> Value:
    name, first = call.name, call.get_argument(0)
    if name in _GRID_FUNCTIONS or (name in RANDOM_GENERATORS and "random" in qualified_name):
        return generate_synthetic_data(call)
    if name in _ROWLESS_FUNCTIONS or first is None:
        # A matrix with one row for each row of a table takes those rows when it is used as data.
        shape = first.values if isinstance(first, ContainerValue) else []
        is_matrix = len(shape) > 1 and get_kind(shape[0]) == "count"
        return DataValue(
            referenced_rows=getattr(shape[0], "referenced_rows", None) if is_matrix else None
        )
    if name in statistics.ARG_EXTREMA:
        return statistics.select_best(call, first)
    if name in _ROUNDING_FUNCTIONS and not first.to_lineage().rows:
        return round_number(first)
    is_column_norm = name == "norm" and call.get_constant(None, "axis") == 0
    if name in catalogue.STATISTICS or name == "count_nonzero" or is_column_norm:
        return reduce_array(call, first)
    if name == "roll" and isinstance(first, DataValue) and first.name:
        return dataframes.call_method(call.with_args(*call.args[1:], name="shift"), first)
    if name in _HANDLERS_BY_NAME and qualified_name.partition(".")[0] in catalogue.get_packages(
        "array-functions"
    ):
        return _HANDLERS_BY_NAME[name](call)
    return _apply_elementwise(call)


def round_number(value: Value) -> Value:
    """Model rounding, which moves a bound by less than one row."""
    if isinstance(value, ConstantValue) and type(value.value) is int:
        return value
    if get_kind(value) == "count":
        return value
    result = combine_elementwise([value])
    result.number = ranges.get_number(value)
    return result


def reduce_array(call: CallContext, data: Value) -> DataValue:
    """Model a reduction such as `np.mean`; over a list of arrays, it is elementwise."""
    if isinstance(data, ContainerValue) and (data.is_exact or "axis" in call.keywords):
        return combine_elementwise(data.values)
    table = data if isinstance(data, DataValue) else DataValue(data.to_lineage())
    return statistics.compute_statistic(call.with_args(*call.args[1:]), table)


def convert_data(call: CallContext, entry: CatalogueEntry) -> Value:
    argument = call.bind(entry).get("features")
    if isinstance(argument, EstimatorValue):
        return replace(argument, fit=argument.fit if "resets-fit" not in entry.traits else None)
    if isinstance(argument, ContainerValue) and (names := get_string_keys(argument)):
        estimators.record_implicit_metric(call, argument.values, display_only=True)
        table = combining.concatenate_columns(argument.values)
        table.lineage = to_table_lineage(table).select_columns(())
        for name, value in zip(names, argument.values, strict=True):
            is_synthetic = value.to_lineage().rows and get_rows(value.to_lineage()).is_synthetic
            taints = get_column_taints(value.to_lineage())
            assign_column(table, name, drop_origins(taints) if is_synthetic else taints)
        return table
    is_identity = "identity" in entry.traits
    if argument is None or (is_identity and not isinstance(argument, DataValue)):
        return argument or DataValue()
    if isinstance(argument, ContainerValue) and argument.values:
        lineage = argument.to_lineage()
        if not argument.is_exact and (not lineage.taints or _has_window_statistic(lineage)):
            lineage = to_table_lineage(argument)
        return DataValue(lineage if argument.is_exact else ranges.collect_samples(lineage))
    result = combine_elementwise([argument])
    if "columns" in call.keywords:
        result.lineage = result.lineage.with_unknown_columns()
    return result


def _has_window_statistic(lineage: Lineage) -> bool:
    return any(getattr(taint.rows, "depends_on_position", False) for taint in lineage.fit_taints)


def _delete_elements(call: CallContext) -> Value:
    table = combine_elementwise(call.args[:1])
    drop = call.with_args(*call.args[1:], name="drop")
    return dataframes.call_method(drop, table)


def _split_array(call: CallContext) -> Value:
    """Model `split` and `array_split`, which cut at given positions or into equal parts."""
    data, sections = (call.get_or_unknown(0), call.get_argument(1, "indices_or_sections"))
    lineage = to_table_lineage(data)
    if not call.is_along_rows(2):
        return DataValue()
    rows, count = get_rows(lineage), get_constant(sections)
    split = SplitEvent(call.site, call.name, rows.shuffled, input_taints=lineage.taints)
    is_exact = isinstance(count, int) and 0 < count <= _MAX_SPLIT_PARTS
    if isinstance(sections, ContainerValue):
        is_exact = sections.is_exact and len(sections.values) < _MAX_SPLIT_PARTS
        cuts = [ranges.get_number(item) or Bound.from_symbol(item) for item in sections.values]
    elif isinstance(count, int) and is_exact:
        cuts = [ranges.get_length(rows) * Bound.from_number(i / count) for i in range(1, count)]
    if not is_exact:
        cuts = [Bound.from_symbol(call.site)]
    table = combine_elementwise([data])
    parts: list[Value] = [
        table.with_lineage(lineage.with_rows(ranges.slice_rows(rows, start, stop), split))
        for start, stop in zip([None, *cuts], [*cuts, None], strict=True)
    ]
    return ContainerValue(parts, is_exact)


def _subtract_indices(call: CallContext) -> Value:
    """Model `setdiff1d` on row indices."""
    return _delete_elements(call) if len(call.args) == 2 else DataValue()


def _repeat_array(call: CallContext) -> Value:
    data = combine_elementwise(call.args[:1])
    counts = [*map(get_constant, getattr(call.get_argument(1, "reps"), "values", ()))]
    tiles_rows = counts[1:] == [1] != counts[:1]
    repeats_rows = call.get_constant(2, "axis") == 0 if call.name == "repeat" else tiles_rows
    return combining.repeat_rows(call, data) if repeats_rows and data.kind == "plain" else data


def _mask_to_indices(call: CallContext) -> Value:
    """Model `where(mask)`, `nonzero` and `flatnonzero`."""
    mask = call.get_argument(0)
    is_mask_only = len(call.all_arguments) <= 1
    if not (is_mask_only and isinstance(mask, DataValue) and mask.rows and mask.predicates):
        return _apply_elementwise(call)
    indices = DataValue(
        Lineage(mask.rows.where(*mask.predicates), history=mask.lineage.history), "index"
    )
    return indices if call.name == "flatnonzero" else ContainerValue([indices])


def apply_centred_filter(call: CallContext, entry: CatalogueEntry) -> Value:
    """Model a two-sided filter on one column. On a table, the axis is unknown."""
    if "fitted-later" in entry.traits:
        return Decomposition(apply_centred_filter(call, replace(entry, traits=frozenset())))
    column = call.bind(entry).get("features")
    if not isinstance(column, DataValue) or not column.name or column.kind == "row":
        return _apply_elementwise(call)
    return DataValue(statistics.apply_look_ahead(call, "centred window", column))


def make_window_view(call: CallContext, entry: CatalogueEntry) -> DataValue:
    """Model a view of sliding windows. Inside one row, they belong to one sample."""
    data, width = map(call.bind(entry).get, ("features", "window"))
    if width is None or get_kind(data) == "row":
        return _apply_elementwise(call)
    return DataValue(ranges.make_windows(call.site, to_table_lineage(data), width))


def _apply_elementwise(call: CallContext) -> DataValue:
    result = combine_elementwise(call.all_arguments)
    result.lineage = result.lineage.with_unknown_columns()
    return result


_HANDLERS_BY_NAME: dict[str, Callable[[CallContext], Value]] = {
    "shuffle": shuffle_arrays,
    "split": _split_array,
    "array_split": _split_array,
    "delete": _delete_elements,
    "setdiff1d": _subtract_indices,
    "repeat": _repeat_array,
    "tile": _repeat_array,
    **dict.fromkeys(("where", "nonzero", "flatnonzero"), _mask_to_indices),
}
