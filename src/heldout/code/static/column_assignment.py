"""Table methods that add, replace, rename or remove columns."""

from heldout.code.catalogue import (
    CatalogueEntry,
)
from heldout.code.graph.lineage import drop_origins
from heldout.code.static import (
    polars,
)
from heldout.code.static.calls import CallContext
from heldout.code.static.indexing import (
    assign_column,
    get_subscript,
)
from heldout.code.static.propagation import (
    collect_taints,
    combine_elementwise,
    get_column_taints,
    to_table_lineage,
)
from heldout.code.static.values import (
    ContainerValue,
    DataValue,
    FunctionValue,
    ImportedName,
    Value,
    get_string,
    get_strings,
)


def pop_column(call: CallContext, data: DataValue) -> Value:
    column = get_subscript(data, call.get_or_unknown(0, "item"))
    names = get_strings(call.get_argument(0, "item"))
    data.lineage = (
        data.lineage.drop_columns(names) if names else data.lineage.with_unknown_columns()
    )
    return combine_elementwise([column])


def assign_columns(call: CallContext, data: DataValue) -> Value:
    """Model pandas' `assign` and Polars' `with_columns` and `select`."""
    source = to_table_lineage(data)
    result = data.with_lineage(source.select_columns(()) if call.name == "select" else source)
    expressions = [
        item
        for arg in call.args
        for item in (arg.values if isinstance(arg, ContainerValue) else [arg])
    ]
    named_expressions = [
        (get_string(item) or getattr(item, "name", None), item) for item in expressions
    ]
    for name, value in [*named_expressions, *call.keywords.items()]:
        if isinstance(value, FunctionValue):
            value = call.invoke_callback(value, result)
        is_column_name = name is not None and get_string(value) == name
        taints = source.get_column(str(name)).base_taints if is_column_name else None
        taints = taints or polars.resolve_expression_taints(value, source)
        if name is None or isinstance(value, ImportedName):
            lineage = source if call.name == "select" else result.lineage
            result.lineage = lineage.add_taints(
                drop_origins(taints | result.lineage.taints)
            ).with_unknown_columns()
        else:
            assign_column(result, name, taints)
    return result


def insert_column(call: CallContext, data: DataValue) -> Value:
    if (name := call.get_string(1, "column")) and (value := call.get_argument(2, "value")):
        assign_column(data, name, get_column_taints(value.to_lineage()))
    return DataValue()


def update_table(call: CallContext, data: DataValue) -> Value:
    if data.rows is not None:
        data.lineage = data.lineage.add_taints(drop_origins(collect_taints(call.args)))
    return DataValue()


def assign_named_column(call: CallContext, data: DataValue, entry: CatalogueEntry) -> Value:
    arguments, source = call.bind(entry), to_table_lineage(data)
    taints = polars.resolve_expression_taints(arguments.get("value") or DataValue(), source)
    result = data.with_lineage(source)
    if name := get_string(arguments.get("column")):
        assign_column(result, name, taints)
    else:
        result.lineage = source.add_taints(drop_origins(taints)).with_unknown_columns()
    return result


def set_index(call: CallContext, data: DataValue) -> Value:
    names = get_strings(call.get_argument(0, "keys"))
    return data.with_lineage(
        data.lineage.drop_columns(names) if names else data.lineage.with_unknown_columns()
    )
