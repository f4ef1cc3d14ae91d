"""`target-leak`: the target, or a value computed from it, is among the features."""

from collections.abc import Iterator

from heldout.code.checks.context import EvaluationIndex
from heldout.code.checks.messages import build_evaluation_trace
from heldout.code.graph.lineage import Lineage, OriginTaint, ShiftTaint, Taints
from heldout.core.report import Finding
from heldout.rules.target_leak import TARGET_LEAK

PASS_MESSAGES = {
    TARGET_LEAK.id: "The code puts neither the target nor a value made of it in a feature."
}


def find_leaks(index: EvaluationIndex) -> Iterator[Finding]:
    for fit, context in {context.fit: context for context in reversed(index.contexts)}.items():
        origins = fit.target.get_taints(OriginTaint)
        if len(origins) != 1 or fit.target.get_taints(ShiftTaint):
            continue
        if (
            fit.target.rows is None
            or fit.target.rows - context.train_rows
            or context.train_rows - fit.target.rows
        ):
            continue  # The column has the target's name, but is from other rows.
        target = origins[0].column
        if not target.startswith("<") and (
            columns := _find_derived_columns(origins[0], fit.features)
        ):
            column_list = ", ".join(map(repr, columns))
            subject = f"{column_list}, computed from" if columns != [target] else "the source of"
            fix = f"Leave {column_list} out of the features."
            taints = (item for name in columns for item in fit.features.get_column(name).taints)
            if any(isinstance(taint, ShiftTaint) for taint in taints):
                fix = f"Shift {target!r} by one row first, so that the window excludes its own row."
            yield Finding(
                TARGET_LEAK.id,
                "leak",
                f"The features fitted on {fit.site.format_location()} hold {subject} the target, "
                f"{target!r}.",
                fix,
                columns=tuple(columns),
                location=fit.site.location,
                evidence=build_evaluation_trace(context, "model fitted here", fit.site),
            )


def _find_derived_columns(target: OriginTaint, features: Lineage) -> list[str]:
    if features.other_columns == "some":
        return []
    columns = [
        name for name, taints in features.column_taints.items() if _has_origin(target, taints)
    ]
    if features.other_columns == "all" and target.column not in features.dropped:
        columns.insert(0, target.column)
    return list(dict.fromkeys(columns))


def _has_origin(target: OriginTaint, taints: Taints) -> bool:
    """Whether `taints` include `target`. A same-named column of another file does not count."""
    return any(
        not (taint.files and target.files and taint.files.isdisjoint(target.files))
        for taint in taints
        if isinstance(taint, OriginTaint) and taint == target
    )
