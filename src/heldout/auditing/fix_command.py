"""The command that repeats an audit with `--fix`, which applies all mitigations together."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import count
from typing import Any

from heldout.checks.context import CheckResult
from heldout.core.report import Finding

_POSITIONAL = ("data", "target")


def is_fixable(result: CheckResult) -> bool:
    entry = result.entry
    return bool(result.mitigation) and isinstance(entry, Finding) and entry.severity != "note"


def changes_split(result: CheckResult) -> bool:
    mitigation = result.mitigation
    return is_fixable(result) and bool(mitigation and (mitigation.groups or mitigation.times))


def compose_fixes(
    results: Sequence[CheckResult], arguments: Mapping[str, Any]
) -> tuple[list[CheckResult], str | None]:
    """Return `results` and the command, given the `arguments` of `audit` that are not defaults.

    A finding's own code would discard a given split or another key, so there it is replaced.
    """
    if not any(map(is_fixable, results)):
        return list(results), None
    names = ("fixed" if number == 1 else f"fixed-{number}" for number in count(1))
    directory = next(name for name in names if not os.path.lexists(name))
    arguments = {**arguments, "fix": directory}
    program = f"import heldout\nreport = {format_call(arguments)}"
    has_split_column = "split_column" in arguments or "fold_column" in arguments
    if not has_split_column:
        reads = (f"heldout.read('{directory}/{name}.parquet')" for name in ("train", "test"))
        program += f"\ntrain, test = {', '.join(reads)}"
    has_split = has_split_column or "test" in arguments
    has_several_keys = sum(map(changes_split, results)) > 1 and "cv" not in arguments
    composed = [
        replace(result, entry=replace(result.entry, code=program))
        if isinstance(result.entry, Finding)
        and ((has_split and is_fixable(result)) or (has_several_keys and changes_split(result)))
        else result
        for result in results
    ]
    return composed, format_command(arguments)


def format_command(arguments: Mapping[str, Any]) -> str:
    """Format a shell command or, if an argument exists only in Python, a call."""
    if not all(map(_is_literal, arguments.values())) or {"cv", "expects_time_order"} & {*arguments}:
        return format_call(arguments)
    options = {name: value for name, value in arguments.items() if name != "data"}
    return shlex.join(["heldout", "audit", os.fspath(arguments["data"]), *format_options(options)])


def format_options(arguments: Mapping[str, Any]) -> list[str]:
    words = []
    for name, value in arguments.items():
        option = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{option}" if value else f"--no-{option}")
        elif name == "coordinates" and not isinstance(value, str):
            words += [f"--{option}", ",".join(value)]
        else:
            for item in value if isinstance(value, list | tuple) else [value]:
                words += [f"--{option}", str(item)]
    return words


def format_call(arguments: Mapping[str, Any]) -> str:
    """Format a call of `audit`. An object that has no literal is named like its parameter."""
    parts = []
    for name, value in arguments.items():
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        if isinstance(value, timedelta):
            value = f"{value.total_seconds():f}".rstrip("0").rstrip(".") + "s"
        text = repr(value) if _is_literal(value) else name
        parts.append(text if name in _POSITIONAL else f"{name}={text}")
    return f"heldout.audit({', '.join(parts)})"


def _is_literal(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(item, str) for item in value)
    return isinstance(value, str | int | float | os.PathLike)
