"""Corrections in the program's own names, as edits to its lines.

Each function returns None unless the edit is known to run and to remove the leak. The finding then
has its advice in words only.
"""

import ast
import re
from collections.abc import Sequence

from heldout.code.catalogue import WITHOUT_TRANSFORM
from heldout.code.checks.context import EvaluationContext
from heldout.code.checks.statements import CallStatement, count_mentions, find_call_statement
from heldout.code.graph.lineage import FILL_STEPS, FitTaint, ShiftTaint
from heldout.code.graph.sites import Site, get_callee_name

_CROSS_VALIDATION_FUNCTIONS = ("cross_val_score", "cross_validate", "cross_val_predict")
_OUTPUT_COUNTS = {"fit_transform": 1, "fit_resample": 2}
_DROPS_NULLS_PATTERN = re.compile(r"\.(dropna|drop_nulls)\(")
_SHUFFLES_PATTERN = re.compile(r"\b(sample|shuffle|permutation)\(")


def suggest_moving_step(site: Site, contexts: Sequence[EvaluationContext]) -> str | None:
    """Move `X = step.fit_transform(X)` or a `fit_resample` behind the split of `contexts`."""
    splits = {context.split for context in contexts}
    split = splits.pop()
    if splits or split is None or any(context.is_inner for context in contexts):
        return None
    # `find_call_statement` parses the cell again, so the callee is checked first.
    is_movable = isinstance(site.node, ast.Call) and get_callee_name(site.node) in _OUTPUT_COUNTS
    if not is_movable or (step := find_call_statement(site)) is None:
        return None
    consumer = find_call_statement(split.site)
    between = consumer and step.get_statements_until(consumer)
    if consumer is None or between is None or not _is_movable(step, consumer, between):
        return None
    if get_callee_name(consumer.call) in _CROSS_VALIDATION_FUNCTIONS:
        return _suggest_pipeline(step, consumer)
    if get_callee_name(consumer.call) == "train_test_split":
        return _suggest_step_after_split(step, consumer)
    return None


def _is_movable(step: CallStatement, consumer: CallStatement, between: list[ast.stmt]) -> bool:
    """Return whether `consumer` is the only use of the step and of its output."""
    call, targets = step.call, step.targets
    output_count = _OUTPUT_COUNTS.get(get_callee_name(call) or "")
    if not isinstance(call.func, ast.Attribute) or len(targets) != output_count or call.keywords:
        return False
    has_nested_fit = any(
        "fit" in (get_callee_name(n) or "") for a in call.args for n in ast.walk(a)
    )
    receiver = call.func.value
    later = step.block[step.block.index(consumer.statement) + 1 :]
    names = [*targets, *([receiver.id] if isinstance(receiver, ast.Name) else [])]
    return not (
        has_nested_fit
        or len(call.args) < len(targets)
        or count_mentions([*between, *later], *names)
        or count_mentions([consumer.statement], targets[0]) != 1
    )


def _format_raw_inputs(step: CallStatement) -> list[str]:
    """Return the assignment of the step's unchanged inputs to its outputs, if one is needed."""
    inputs = [ast.unparse(argument) for argument in step.call.args[: len(step.targets)]]
    return [] if inputs == step.targets else [f"{', '.join(step.targets)} = {', '.join(inputs)}"]


def _get_label_name(step: CallStatement) -> str | None:
    if step.targets[1:]:
        return step.targets[1]
    return ast.unparse(step.call.args[1]) if step.call.args[1:] else None


def _suggest_pipeline(step: CallStatement, consumer: CallStatement) -> str | None:
    call, label = consumer.call, _get_label_name(step)
    arguments = [ast.unparse(argument) for argument in call.args]
    if arguments[1:2] != step.targets[:1] or (label and arguments[2:3] != [label]):
        return None
    if any(keyword.arg in (None, "params", "fit_params") for keyword in call.keywords):
        return None
    library = "imblearn" if step.targets[1:] else "sklearn"
    pipeline = ast.Name(f"make_pipeline({_format_receiver(step)}, {arguments[0]})")
    fixed = consumer.substitute_call(ast.Call(call.func, [pipeline, *call.args[1:]], call.keywords))
    return "\n".join(
        [
            step.format_replacement(*_format_raw_inputs(step)),
            consumer.format_replacement(f"from {library}.pipeline import make_pipeline", fixed),
        ]
    )


def _suggest_step_after_split(step: CallStatement, split: CallStatement) -> str | None:
    arguments, label = [ast.unparse(item) for item in split.call.args], _get_label_name(step)
    if len(split.targets) != 2 * len(arguments) or not {step.targets[0], label} <= {
        *arguments,
        None,
    }:
        return None
    train, test = split.targets[2 * arguments.index(step.targets[0]) :][:2]
    inputs = f"{train}, {split.targets[2 * arguments.index(label)]}" if label else train
    receiver, lines = _format_receiver(step), []
    if step.targets[1:]:
        lines.append(f"{inputs} = {receiver}.fit_resample({inputs})")
    else:
        if not receiver.isidentifier():
            if count_mentions([step.module], "transformer"):
                return None
            lines, receiver = [f"transformer = {receiver}"], "transformer"
        lines.append(f"{train} = {receiver}.fit_transform({inputs})")
        lines.append(f"{test} = {receiver}.transform({test})")
    removal = step.format_replacement(*_format_raw_inputs(step))
    return f"{removal}\n{split.format_insertion(*lines)}"


def _format_receiver(step: CallStatement) -> str:
    assert isinstance(step.call.func, ast.Attribute)
    return ast.unparse(step.call.func.value)


def can_transform_new_rows(taint: FitTaint) -> bool:
    """An encoder raises an error on a new category, and an embedding has no `transform`."""
    return taint.kind in ("unsupervised", "labels") and taint.step not in WITHOUT_TRANSFORM


def suggest_reusing_fit(context: EvaluationContext, taint: FitTaint) -> str | None:
    """Transform the test rows with the step that was fitted on the training rows."""
    fits = [other for other in context.fit.features.fit_taints if other.step == taint.step]
    if len(fits) != 1 or not can_transform_new_rows(taint) or taint.site.method != "fit_transform":
        return None
    training, refit = find_call_statement(fits[0].site), find_call_statement(taint.site)
    between = training and refit and training.get_statements_until(refit)
    receiver = fits[0].site.format_receiver("")
    if refit is None or between is None or not receiver.isidentifier() or not refit.call.args:
        return None
    if count_mentions(between, receiver):
        return None
    transform = ast.Call(ast.Attribute(ast.Name(receiver), "transform"), refit.call.args[:1], [])
    return refit.format_replacement(refit.substitute_call(transform))


def suggest_trailing_call(context: EvaluationContext, shift: ShiftTaint) -> str | None:
    """Replace a look-ahead call by a trailing one, if the program drops the nulls that it makes."""
    found, target = find_call_statement(shift.site), context.fit.target
    if found is None or not isinstance(found.call.func, ast.Attribute) or shift in target.taints:
        return None
    columns = context.fit.features.column_taints.values()
    uses_target = any(shift in taints and taints & target.taints for taints in columns)
    later_lines = shift.site.lines[found.statement.lineno - 1 :]
    if uses_target or not any(map(_DROPS_NULLS_PATTERN.search, later_lines)):
        return None
    method, arguments, keywords = found.call.func.attr, found.call.args, found.call.keywords
    if method in ("shift", "diff", "pct_change") and len(arguments) + len(keywords) == 1:
        arguments, keywords = [ast.Constant(shift.periods or 1)], []
    elif method.startswith("rolling"):
        arguments, keywords = arguments[:2], [item for item in keywords if item.arg != "center"]
    elif method in ("merge_asof", "join_asof"):
        keywords = [item for item in keywords if item.arg not in ("direction", "strategy")]
    elif shift.step in FILL_STEPS and method in ("bfill", "fillna", "backward_fill", "fill_null"):
        method = "ffill" if method in ("bfill", "fillna") else "forward_fill"
        arguments, keywords = [], [item for item in keywords if item.arg == "inplace"]
    else:
        return None
    call = ast.Call(ast.Attribute(found.call.func.value, method), arguments, keywords)
    return found.format_replacement(found.substitute_call(call))


def suggest_ordered_split(site: Site) -> str | None:
    found = find_call_statement(site)
    if found is None or get_callee_name(found.call) != "train_test_split":
        return None
    if any(map(_SHUFFLES_PATTERN.search, site.lines)):
        return None  # The rows may be out of order before the split.
    return _replace_keywords(found, ("shuffle", "stratify", "random_state"), "shuffle", "False")


def suggest_group_folds(site: Site) -> str | None:
    found = find_call_statement(site)
    if found is None or get_callee_name(found.call) not in _CROSS_VALIDATION_FUNCTIONS:
        return None
    if "TimeSeriesSplit" in "".join(site.lines):
        return None
    line = "from sklearn.model_selection import GroupKFold"
    return _replace_keywords(found, ("cv",), "cv", "GroupKFold()", line)


def _replace_keywords(
    found: CallStatement, removed: Sequence[str], name: str, value: str, *preamble: str
) -> str | None:
    if any(item.arg is None for item in found.call.keywords):
        return None
    keywords = [item for item in found.call.keywords if item.arg not in removed]
    call = ast.Call(
        found.call.func, found.call.args, [*keywords, ast.keyword(name, ast.Name(value))]
    )
    return found.format_replacement(*preamble, found.substitute_call(call))
