"""Steps that read and write named columns of one table, as those of Spark ML do."""

from collections.abc import Iterator

from heldout.code import graph
from heldout.code.graph.lineage import EMPTY_LINEAGE, NO_TAINTS, Lineage, Taints, drop_origins
from heldout.code.static.calls import CallContext
from heldout.code.static.values import DataValue, EstimatorValue, get_strings


def set_parameter(call: CallContext, estimator: EstimatorValue) -> None:
    """Model a setter such as `setInputCol`."""
    if estimator.arguments:
        name = call.name[3].lower() + call.name[4:]
        estimator.arguments.arguments |= {name: call.args[0]} if call.args else call.keywords


def apply_steps(estimator: EstimatorValue, data: DataValue) -> DataValue:
    """Return `data` with the output columns of an unfitted, stateless `estimator`."""
    if data.rows is None or "named-columns" not in estimator.entry.traits:
        return data
    return data.with_lineage(_add_output_columns(estimator, data.lineage, NO_TAINTS))


def apply_fit(estimator: EstimatorValue, table: Lineage) -> Lineage:
    """Return `table` after the transform of a fitted `estimator`."""
    fit = estimator.fit
    assert fit is not None
    if "named-columns" not in estimator.entry.traits:
        return graph.apply_transform(fit, table)
    return _add_output_columns(estimator, table, fit.fit_taints - fit.features.fit_taints)


def select_features(estimator: EstimatorValue, table: Lineage) -> Lineage:
    """Return the columns of `table` that reach the model in `estimator`."""
    model = _find_model(estimator)
    if model is None:
        return table
    table = _add_output_columns(estimator, table, NO_TAINTS)
    names = _get_columns(model, "input_columns")
    is_known = names is not None and all(name in table.column_taints for name in names)
    return table.select_columns(names or ()) if is_known else table.with_unknown_columns()


def select_target(estimator: EstimatorValue, table: Lineage) -> Lineage:
    model = _find_model(estimator)
    names = _get_columns(model, "target_column") if model else None
    if not names:
        return EMPTY_LINEAGE
    return _add_output_columns(estimator, table, NO_TAINTS).get_column(names[0])


def _iter_steps(estimator: EstimatorValue) -> Iterator[EstimatorValue]:
    if estimator.components:
        for component in estimator.components:
            yield from _iter_steps(component)
    elif "named-columns" in estimator.entry.traits:
        yield estimator


def _find_model(estimator: EstimatorValue) -> EstimatorValue | None:
    return next((step for step in _iter_steps(estimator) if step.entry.role == "model"), None)


def _get_columns(step: EstimatorValue, slot: str) -> list[str] | None:
    if step.arguments is None:
        return None
    default = step.arguments.get_constant(slot)
    return [default] if isinstance(default, str) else get_strings(step.arguments.get(slot))


def _add_output_columns(estimator: EstimatorValue, table: Lineage, fit_taints: Taints) -> Lineage:
    for step in _iter_steps(estimator):
        if step.entry.role == "model":
            continue
        inputs, outputs = (_get_columns(step, slot) for slot in ("input_columns", "output_columns"))
        if outputs is None:
            table = table.add_taints(fit_taints).with_unknown_columns()
            continue
        taints = table.select_columns(inputs).taints if inputs else drop_origins(table.taints)
        is_paired = inputs is not None and len(inputs) == len(outputs) > 1
        for position, name in enumerate(outputs):
            if inputs and is_paired:
                taints = table.get_column(inputs[position]).taints
            table = table.assign_column(name, taints | fit_taints)
    return table
