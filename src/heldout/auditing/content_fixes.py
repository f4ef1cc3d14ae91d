"""The fix for data that `--fix` cannot write as one Parquet table: `decontaminate` or `split`."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from heldout.auditing.fix_command import format_options
from heldout.auditing.preparation import PreparedAudit
from heldout.checks.context import CheckResult
from heldout.core.report import Finding
from heldout.tables.io.writing import get_output_suffix

_SHARED_OPTIONS = (
    "text",
    "image",
    "embedding",
    "semantic",
    "semantic_model",
    "encoding",
    "header",
    "date_format",
    "sheet",
)


def needs_source_format(prepared: PreparedAudit) -> bool:
    """Return whether the audited frame lacks values, or the structure, of its inputs."""
    table = prepared.full_table
    return (
        any(column.segments or column.is_flattened for column in table.contents.values())
        or not set(table.exclusive_columns).isdisjoint(prepared.context.compared_columns)
        or any(side.source and side.source.split_column for side in prepared.sides)
    )


def compose_content_fixes(
    prepared: PreparedAudit, results: Sequence[CheckResult], arguments: Mapping[str, Any]
) -> tuple[list[CheckResult], str | None]:
    """Give each finding about copies the call that removes them, and return the command too."""
    is_given = bool(prepared.context.split) and not {"cv", "fold_column"} & arguments.keys()
    function = "decontaminate" if is_given else "split"
    names = ("test", "target", "split_column", "drop") if is_given else ("group", "time")
    options = {name: arguments[name] for name in (*names, *_SHARED_OPTIONS) if name in arguments}
    if not is_given:
        options["copies"] = "near"
    data, command = arguments["data"], None
    result_names = "train = " if is_given else "train, test = "
    if all(isinstance(value, str | os.PathLike) for value in (data, options.get("test", ""))):
        source = prepared.sides[0].source
        suffix = (
            get_output_suffix(prepared.sides[0]) if is_given and source and not source.root else ""
        )
        stems = ("clean" if number == 1 else f"clean-{number}" for number in count(1))
        out = next(stem + suffix for stem in stems if not os.path.lexists(stem + suffix))
        words = ["heldout", function, os.fspath(data), *format_options({**options, "out": out})]
        command = shlex.join(words)
        if is_given:
            options["out"], result_names = out, ""
    keywords = "".join(f", {name}={_format_value(v, name)}" for name, v in options.items())
    code = (
        f"import heldout\n{result_names}heldout.{function}({_format_value(data, 'data')}{keywords})"
    )
    composed = [
        replace(result, entry=replace(result.entry, code=code))
        if isinstance(result.entry, Finding)
        and result.duplicates
        and result.entry.severity != "note"
        else result
        for result in results
    ]
    findings = [r for r in results if isinstance(r.entry, Finding) and r.entry.severity != "note"]
    # The closing command must cure every finding.
    return composed, command if findings and all(r.duplicates for r in findings) else None


def _format_value(value: Any, name: str) -> str:
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    return repr(value) if isinstance(value, str | int | list | tuple) else name
