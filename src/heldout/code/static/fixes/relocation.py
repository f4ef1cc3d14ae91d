"""Move a fit that precedes a split to after it, or into a cross-validated pipeline."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from itertools import takewhile

from heldout.code.catalogue import RESAMPLE_METHODS
from heldout.code.graph.sites import get_callee_name
from heldout.code.static.fixes.edits import TextEdit
from heldout.code.static.fixes.program import CellStatement, StatementIndex

_CROSS_VALIDATION_FUNCTIONS = ("cross_val_score", "cross_validate", "cross_val_predict")


@dataclass
class PreprocessingStep:
    """A `fit_transform` or `fit_resample` assignment, or a `fit` followed by `transform`."""

    statements: list[CellStatement]
    estimator: ast.expr
    method: str
    inputs: list[ast.expr]
    outputs: list[str]
    following: list[CellStatement]

    def get_text(self, node: ast.expr) -> str:
        return self.statements[0].get_text(node)

    @property
    def output_arguments(self) -> list[str]:
        """The `X` and, if the step has labels, `y` arguments of a call that uses its output."""
        return self.outputs[:1] + (self.outputs[1:] or [*map(ast.unparse, self.inputs[1:])])

    @property
    def names(self) -> list[str]:
        parts = (part for node in (self.estimator, *self.inputs) for part in ast.walk(node))
        return [part.id for part in parts if isinstance(part, ast.Name)] + self.outputs


def relocate_fit(program: StatementIndex, fit: ast.Call) -> list[TextEdit]:
    """Return the edits that move `fit`, or none if other code could observe the change."""
    for block in program.iter_blocks():
        for index, statement in enumerate(block):
            if step := _match_preprocessing(fit, statement, block[index + 1 :]):
                if not all(item.is_standalone for item in step.statements):
                    return []
                return _move_after_split(program, step) or _move_into_pipeline(program, step)
            if edits := _move_out_of_arguments(program, fit, statement):
                return edits
    return []


def _match_preprocessing(
    fit: ast.Call, first: CellStatement, rest: list[CellStatement]
) -> PreprocessingStep | None:
    value = getattr(first.node, "value", None)
    if not isinstance(fit.func, ast.Attribute) or fit.keywords or not 0 < len(fit.args) < 3:
        return None
    estimator, method, outputs = fit.func.value, fit.func.attr, _get_assigned_names(first.node)
    if not isinstance(estimator, ast.Name | ast.Call):
        return None
    output_count = 2 if method in RESAMPLE_METHODS else int(method == "fit_transform")
    if value is fit and outputs and len(outputs) == output_count:
        return PreprocessingStep([first], estimator, method, fit.args, outputs, rest)
    transform_suffix = f".transform({ast.unparse(fit.args[0])})"
    if method != "fit" or value is None:
        return None
    is_chained = len(outputs) == 1 and ast.unparse(value) == ast.unparse(fit) + transform_suffix
    if is_chained and value.func.value is fit:
        return PreprocessingStep([first], estimator, "fit_transform", fit.args, outputs, rest)
    if value is not fit or not rest or len(outputs) > 1:
        return None
    name = outputs[0] if outputs else ast.unparse(estimator)
    second, second_outputs = getattr(rest[0].node, "value", None), _get_assigned_names(rest[0].node)
    if second and len(second_outputs) == 1 and ast.unparse(second) == name + transform_suffix:
        return PreprocessingStep(
            [first, rest[0]], estimator, "fit_transform", fit.args, second_outputs, rest[1:]
        )
    return None


def _get_assigned_names(node: ast.stmt) -> list[str]:
    """Return the assigned names, or an empty list if any target is not a plain name."""
    if not isinstance(node, ast.Assign) or len(node.targets) != 1:
        return []
    parts = getattr(node.targets[0], "elts", node.targets)
    names = [part.id for part in parts if isinstance(part, ast.Name)]
    return names if len(names) == len(parts) else []


def _extract_estimator(
    program: StatementIndex, step: PreprocessingStep
) -> tuple[str, list[TextEdit]]:
    """Return a variable name for the unfitted estimator, and the edits that remove its fit."""
    first, *others = step.statements
    edits = [statement.make_deletion() for statement in others]
    assigned_name = next(iter(_get_assigned_names(first.node)), None) if others else None
    if isinstance(step.estimator, ast.Name) and assigned_name in (None, step.estimator.id):
        return step.estimator.id, [*edits, first.make_deletion()]
    name = assigned_name or program.make_unique_name(
        "sampler" if step.method in RESAMPLE_METHODS else "transformer"
    )
    assignment = f"{name} = {step.get_text(step.estimator)}"
    return name, [*edits, first.make_replacement(first.node, assignment)]


def _move_after_split(program: StatementIndex, step: PreprocessingStep) -> list[TextEdit]:
    name, edits = _extract_estimator(program, step)
    split = next((item for item in step.following if item.references_any(name, *step.names)), None)
    call = getattr(split.node, "value", None) if split else None
    if not split or not isinstance(call, ast.Call) or get_callee_name(call) != "train_test_split":
        return []
    split_names, arguments = _get_assigned_names(split.node), [*map(ast.unparse, call.args)]
    expected = step.output_arguments
    if (
        arguments[: len(expected)] != expected
        or len(split_names) != 2 * len(arguments)
        or not split.is_standalone
    ):
        return []
    if len(step.outputs) == 2 and (len(arguments) != 2 or len(step.inputs) != 2):
        return []
    if any(program.is_read_after(output, split) for output in step.outputs):
        return []
    inputs = dict(zip(step.outputs, map(step.get_text, step.inputs), strict=False))
    edits += (
        split.make_replacement(part, inputs[part.id])
        for part in ast.walk(call)
        if isinstance(part, ast.Name) and part.id in inputs
    )
    if step.method == "fit_transform":
        lines = _format_fit_and_transform(name, split_names, has_labels=len(expected) > 1)
    else:
        train = f"{split_names[0]}, {split_names[2]}"
        lines = [f"{train} = {name}.{step.method}({train})"]
    return [*edits, split.make_insertion(lines)]


def _move_into_pipeline(program: StatementIndex, step: PreprocessingStep) -> list[TextEdit]:
    name, edits = _extract_estimator(program, step)
    calls = [
        (statement, part)
        for statement in step.following
        for part in ast.walk(statement.node)
        if isinstance(part, ast.Call) and _validates_output(part, step)
    ]
    last = step.statements[-1]
    allowed = [argument for _, call in calls for argument in _get_validation_arguments(call)[1:]]
    if not calls or any(
        program.is_read_after(item, last, allowed) for item in (name, *step.outputs)
    ):
        return []
    intervening = step.following[: step.following.index(calls[-1][0]) + 1]
    if any(_may_mutate(statement.node, step.names) for statement in intervening):
        return []
    factory, import_edits = _import_make_pipeline(
        program, "imblearn" if step.method in RESAMPLE_METHODS else "sklearn", last
    )
    for statement, call in calls:
        model, *data = _get_validation_arguments(call)
        edits.append(
            statement.make_replacement(model, f"{factory}({name}, {statement.get_text(model)})")
        )
        pairs = zip(data, step.inputs[: len(step.outputs)], strict=False)
        edits += (statement.make_replacement(old, step.get_text(new)) for old, new in pairs)
    return [*edits, *import_edits] if factory else []


def _move_out_of_arguments(
    program: StatementIndex, fit: ast.Call, statement: CellStatement
) -> list[TextEdit]:
    """Move an inline `Transformer().fit_transform(X)` out of a split or cross-validation call."""
    if not isinstance(fit.func, ast.Attribute) or not isinstance(fit.func.value, ast.Call):
        return []
    if fit.func.attr != "fit_transform" or fit.keywords or not 0 < len(fit.args) < 3:
        return []
    if not isinstance(statement.node, ast.Assign | ast.Expr) or not statement.is_standalone:
        return []
    calls = (part for part in ast.walk(statement.node) if isinstance(part, ast.Call))
    call = next((item for item in calls if fit in item.args), None)
    if call is None:
        return []
    index, estimator = call.args.index(fit), statement.get_text(fit.func.value)
    labels = [*map(ast.unparse, fit.args[1:])]
    if labels and labels != [*map(ast.unparse, call.args[index + 1 : index + 2])]:
        return []
    raw_input_edit = statement.make_replacement(fit, statement.get_text(fit.args[0]))
    if index == 1 and _is_plain_validation(call):
        factory, import_edits = _import_make_pipeline(program, "sklearn", statement)
        model = f"{factory}({estimator}, {statement.get_text(call.args[0])})"
        model_edit = statement.make_replacement(call.args[0], model)
        return [model_edit, raw_input_edit, *import_edits] if factory else []
    split_names = _get_assigned_names(statement.node)
    is_split = get_callee_name(call) == "train_test_split" and call is statement.node.value
    if index or not is_split or len(split_names) != 2 * len(call.args):
        return []
    name = program.make_unique_name("transformer")
    lines = [
        f"{name} = {estimator}",
        *_format_fit_and_transform(name, split_names, has_labels=bool(labels)),
    ]
    return [raw_input_edit, statement.make_insertion(lines)]


def _format_fit_and_transform(name: str, split_names: list[str], *, has_labels: bool) -> list[str]:
    train = f"{split_names[0]}, {split_names[2]}" if has_labels else split_names[0]
    return [
        f"{split_names[0]} = {name}.fit_transform({train})",
        f"{split_names[1]} = {name}.transform({split_names[1]})",
    ]


def _import_make_pipeline(
    program: StatementIndex, library: str, first_use: CellStatement
) -> tuple[str | None, list[TextEdit]]:
    """Return the local name of `make_pipeline` in `library`, and the edits that import it."""
    imports = [
        item for item in program.top_level if isinstance(item.node, ast.Import | ast.ImportFrom)
    ]
    imports = [
        item for item in imports if item.position < first_use.position and item.is_standalone
    ]
    if any(_imports_make_pipeline(item.node, library) for item in imports):
        return "make_pipeline", []
    if not imports:
        return None, []
    name = program.make_unique_name("make_pipeline")
    line = f"from {library}.pipeline import make_pipeline"
    return name, [imports[-1].make_insertion([line + f" as {name}" * (name != "make_pipeline")])]


def _get_validation_arguments(call: ast.Call) -> list[ast.expr]:
    """Return the estimator, `X` and `y` arguments of a cross-validation call."""
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    trailing_names = takewhile(keywords.__contains__, ("estimator", "X", "y")[len(call.args) :])
    return [*call.args[:3], *(keywords[name] for name in trailing_names)]


def _validates_output(call: ast.Call, step: PreprocessingStep) -> bool:
    arguments = _get_validation_arguments(call)[1 : 1 + len(step.output_arguments)]
    return _is_plain_validation(call) and [*map(ast.unparse, arguments)] == step.output_arguments


def _is_plain_validation(call: ast.Call) -> bool:
    # Fit parameters would need a step prefix once the model is in a pipeline.
    return get_callee_name(call) in _CROSS_VALIDATION_FUNCTIONS and all(
        keyword.arg not in (None, "params", "fit_params", "return_estimator")
        for keyword in call.keywords
    )


def _may_mutate(node: ast.stmt, names: list[str]) -> bool:
    """Return whether `node` rebinds, assigns into or calls a method of one of `names`."""
    for part in ast.walk(node):
        is_store = isinstance(getattr(part, "ctx", None), ast.Store | ast.Del)
        target = part if is_store else part.func if isinstance(part, ast.Call) else None
        if not is_store and not isinstance(target, ast.Attribute):
            continue
        while isinstance(target, ast.Attribute | ast.Subscript):
            target = target.value
        if isinstance(target, ast.Name) and target.id in names:
            return True
    return False


def _imports_make_pipeline(node: ast.stmt, library: str) -> bool:
    modules = ("imblearn.pipeline", f"{library}.pipeline")
    if not isinstance(node, ast.ImportFrom) or node.module not in modules:
        return False
    return any(alias.name == "make_pipeline" and not alias.asname for alias in node.names)
