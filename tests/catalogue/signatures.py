"""Compare catalogue entries with the signatures of the installed libraries."""

import inspect
from contextlib import suppress
from functools import reduce
from importlib import import_module

from heldout.code.catalogue.binding import parse_signature


def find_object(library, name):
    """Return the installed object for the entry `name`, or None."""
    package = library.packages[0]
    for module_name in (package, *(f"{package}.{module}" for module in library.modules.split())):
        with suppress(ImportError, AttributeError):
            return reduce(getattr, name.split("."), import_module(module_name))
        with suppress(ImportError, AttributeError):
            parent, _, attribute = name.rpartition(".")
            return getattr(import_module(f"{module_name}.{parent}"), attribute)
    return None


def list_signature_errors(entry, function, *, is_method=False):
    """List the ways in which `entry` would bind an argument of `function` wrongly."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # An extension type, or an object that is subscripted.
        return []
    parameters = parameters[is_method and parameters[0].name == "self" :]
    by_name = {parameter.name: parameter for parameter in parameters}
    kinds = {parameter.kind for parameter in parameters}
    declared, errors = parse_signature(entry.signature), []
    # A parameter before `/` is bound by position, whatever its name is.
    unnamed_count = entry.signature.partition("/")[0].count(",") * ("/" in entry.signature)
    positional = [item.name for item in parameters if item.kind <= item.POSITIONAL_OR_KEYWORD]
    for index, name in list(enumerate(declared.positional))[unnamed_count:]:
        actual = positional[index] if index < len(positional) else None
        accepts_position = actual is None and inspect.Parameter.VAR_POSITIONAL in kinds
        is_keyword_now = actual is None and name in by_name
        is_alternative = any({name, actual} <= {*names} for names in entry.data.values())
        if not (name == actual or accepts_position or is_keyword_now or is_alternative):
            errors.append(f"parameter {index} is {actual}, not {name}")
    tested = {name for condition in entry.conditions for name in condition.parameters.split()}
    for name in tested & declared.defaults.keys() & by_name.keys():
        default = by_name[name].default
        is_literal = default is None or isinstance(default, str | int)
        if is_literal and default != declared.defaults[name]:
            errors.append(f"the default of {name} is {default!r}")
    known = {*by_name, *declared.positional[:unnamed_count], *entry.legacy}
    if inspect.Parameter.VAR_KEYWORD not in kinds and "settings" not in entry.data:
        # A reader's conditions list the row filters of every format.
        conditions = () if "reader" in entry.traits else entry.conditions
        groups = [*entry.data.values(), *(item.parameters.split() for item in conditions)]
        errors += [f"none of {names} is a parameter" for names in groups if known.isdisjoint(names)]
    return errors


def list_library_errors(library, get_result_class=None, skipped=()):
    """`get_result_class` gives the class that has the methods, if the entry's class does not."""
    errors = []
    for entry in (entry for group in library.entries for entry in group):
        is_class_method = entry.name in ("from_estimator", "from_predictions", "from_formula")
        if (
            "*" in entry.name
            or is_class_method
            or entry.name in (*library.removed.split(), *skipped)
        ):
            continue
        if (installed := find_object(library, entry.name)) is None:
            errors.append(f"{entry.name}: not found")
            continue
        errors += [f"{entry.name}: {error}" for error in list_signature_errors(entry, installed)]
        if get_result_class and entry.methods:
            installed = get_result_class(entry)
        for name, method in entry.methods.items():
            if inspect.isclass(installed) and (function := getattr(installed, name, None)):
                method_errors = list_signature_errors(method, function, is_method=True)
                errors += [f"{entry.name}.{name}: {error}" for error in method_errors]
    return errors


def list_table_method_errors(library, classes):
    errors = []
    for entry in (entry for group in library.table_methods for entry in group):
        owner = next((item for item in classes if hasattr(item, entry.name)), None)
        if owner is not None:
            method_errors = list_signature_errors(entry, getattr(owner, entry.name), is_method=True)
            errors += [f"{entry.name}: {error}" for error in method_errors]
        elif entry.name not in library.removed.split():
            errors.append(f"{entry.name}: not found")
    return errors
