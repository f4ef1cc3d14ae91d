"""Decide whether a transformer that is fitted on training rows can transform any other rows.

An automatic fix makes a transformer process values that were absent from its fit. The check is an
allowlist: a component, parameter or mutation that cannot be resolved counts as unsafe.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from heldout.code.catalogue import WITHOUT_TRANSFORM, Role, get_names, get_packages, parse_names
from heldout.code.graph import Fit
from heldout.code.static.calls import CallContext
from heldout.code.static.propagation import collect_taints
from heldout.code.static.values import (
    ConstantValue,
    ContainerValue,
    EstimatorValue,
    ImportedName,
    Value,
)

_MAX_NESTING_DEPTH = 6
_TRANSFORMER_ROLES: tuple[Role, ...] = (
    "unsupervised",
    "categories",
    "labels",
    "stateless",
    "oversampler",
)
_SUPPORTED_TRANSFORMERS = (
    (get_names(*_TRANSFORMER_ROLES) | {"KMeans", "MiniBatchKMeans"})
    - WITHOUT_TRANSFORM
    - parse_names("LabelEncoder LabelBinarizer KernelCenterer")
)
# For each transformer, the parameter that must be set because its default raises on unseen values.
_REQUIRED_PARAMETERS = {
    "OneHotEncoder": "handle_unknown",
    "OrdinalEncoder": "handle_unknown",
    "MissingIndicator": "error_on_new",
}
# The values of these parameters with which a transformer neither raises nor returns NaN.
_SAFE_PARAMETER_VALUES: dict[str, Sequence[object]] = {
    "handle_unknown": ("ignore", "infrequent_if_exist", "warn", "use_encoded_value", "value"),
    "handle_missing": ("value", "count"),
    "error_on_new": (False,),
    "extrapolation": ("constant", "linear", "continue", "periodic"),
    "drop": (None, "first", "if_binary"),
    "kernel": ("linear", "poly", "polynomial", "rbf", "laplacian", "sigmoid", "cosine"),
    "metric": ("euclidean", "nan_euclidean", "manhattan", "minkowski", "cosine"),
}
# The output of these has a fixed range on the fitted rows, and may leave it on other rows.
_RANGE_TRANSFORMERS = parse_names("MinMaxScaler MaxAbsScaler OrdinalEncoder")
# These raise or return NaN outside a range, for example on negative input.
_RESTRICTED_DOMAIN_CALLS = parse_names(
    """NMF MiniBatchNMF LatentDirichletAllocation AdditiveChi2Sampler SkewedChi2Sampler
    chi2_kernel additive_chi2_kernel log log2 log10 log1p sqrt power boxcox boxcox1p logit arcsin
    arccos arctanh CategoricalNB"""
)
# For each composite: the keyword of its list of components (None if they are positional arguments),
# and the index of the transformer in each tuple (None if there are no tuples).
_COMPOSITES = {
    "Pipeline": ("steps", 1),
    "FeatureUnion": ("transformer_list", 1),
    "ColumnTransformer": ("transformers", 1),
    "make_column_transformer": (None, 0),
    "make_pipeline": (None, None),
    "make_union": (None, None),
}


def has_restricted_domain(call: CallContext) -> bool:
    """Return whether `call` is a function or estimator that rejects some finite inputs."""
    if call.name == "FunctionTransformer":
        return _get_numpy_function_name(call) in {None, *_RESTRICTED_DOMAIN_CALLS}
    return call.name in _RESTRICTED_DOMAIN_CALLS or call.get_constant(None, "method") == "box-cox"


def accepts_unseen_values(
    estimator: EstimatorValue, fit: Fit, restricted_calls: Sequence[CallContext]
) -> bool:
    """Return whether the program still runs if `estimator` transforms rows outside its fit.

    `restricted_calls` are the program's calls for which `has_restricted_domain` is true.
    """
    # A class, unlike a function, is given its data later, so it may be applied to any table.
    is_range_required = any(
        call.name[0].isupper() or collect_taints(call.all_arguments) & fit.fit_taints
        for call in restricted_calls
    )
    return all(
        call is not None and _is_safe(call) and not (is_range_required and _may_leave_range(call))
        for call in _iter_constructor_calls(estimator, _MAX_NESTING_DEPTH)
    )


def _iter_constructor_calls(value: Value | None, depth: int) -> Iterator[CallContext | None]:
    """Yield the constructor call of each leaf transformer, or None where that is unknown."""
    if isinstance(value, ConstantValue) and value.value in ("passthrough", "drop", None):
        return
    call = value.constructor if isinstance(value, EstimatorValue) and depth else None
    if call is None or "**" in call.keywords:
        yield None
    elif call.name not in _COMPOSITES:
        yield call
    else:
        for component in _get_components(call):
            yield from _iter_constructor_calls(component, depth - 1)


def _get_components(call: CallContext) -> list[Value | None]:
    keyword, index = _COMPOSITES[call.name]
    items = _get_exact_items(call.get_argument(0, keyword)) if keyword else call.args
    if not items:
        return [None]
    components: list[Value | None] = [call.keywords.get("remainder", ConstantValue("drop"))]
    if index is None:
        return [*components, *items]
    tuples = map(_get_exact_items, items)
    return components + [fields[index] if len(fields) > index else None for fields in tuples]


def _get_exact_items(value: Value | None) -> list[Value]:
    return value.values if isinstance(value, ContainerValue) and value.is_exact else []


def _is_safe(call: CallContext) -> bool:
    if call.name == "FunctionTransformer":
        return _get_numpy_function_name(call) is not None
    required = _REQUIRED_PARAMETERS.get(call.name)
    if call.name not in _SUPPORTED_TRANSFORMERS or (required and required not in call.keywords):
        return False
    if call.get_string(None, "handle_unknown") == "use_encoded_value":
        unknown_value = call.get_constant(None, "unknown_value")
        if not isinstance(unknown_value, int):  # The only other valid value is NaN.
            return False
    return all(
        isinstance(value, ConstantValue) and value.value in _SAFE_PARAMETER_VALUES[name]
        for name, value in call.keywords.items()
        if name in _SAFE_PARAMETER_VALUES
    )


def _may_leave_range(call: CallContext) -> bool:
    return call.name in _RANGE_TRANSFORMERS and call.get_constant(None, "clip") is not True


def _get_numpy_function_name(call: CallContext) -> str | None:
    """Return the name of the NumPy function that a `FunctionTransformer` call wraps."""
    function = call.get_argument(0, "func")
    if function is None:
        return "asarray"
    module, _, name = (function.name if isinstance(function, ImportedName) else "").rpartition(".")
    return name if module in get_packages("statistics") else None
