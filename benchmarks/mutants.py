"""Mutation operators that plant one leak in a real program. They read only its syntax."""

import ast
import re
from typing import NamedTuple

OVERLAP, TUNING = "scored-on-training-rows", "tuned-on-test"
_WORD = r"(?<![A-Za-z])({})(?![a-z])"
TEST, VALIDATION = (
    re.compile(_WORD.format("test")),
    re.compile(_WORD.format("validation|valid|val")),
)
TRAIN = re.compile(_WORD.format("train"))
SCORING_CALL = re.compile(r"evaluate\w*|score|test|validate|\w*_accuracy")
SELECTION = re.compile(r"EarlyStopping|save_best_only=True|monitor=|load_best_model_at_end=True")


class Mutant(NamedTuple):
    """`rules` are those that may report the leak; the first one must not pass."""

    operator: str
    rules: tuple[str, ...]
    line: int
    text: str


def iter_mutants(text, statements, program_text):
    """Yield the mutants of one script or cell. `program_text` is the whole program."""
    for statement, function in iter_statements(statements, program_text):
        target = (
            ast.unparse(statement.targets[0]) if isinstance(statement, ast.Assign) else function
        )
        for call in (node for node in ast.walk(statement) if isinstance(node, ast.Call)):
            line = text.split("\n")[call.lineno - 1]
            earlier_text = program_text if function else program_text.partition(line)[0] + line
            defined_names = {"True", *re.findall(r"\w+", earlier_text)}
            for operator, rules, edits in iter_edits(call, target, program_text):
                new_names = {name for _, new in edits for name in re.findall(r"\w+", new)}
                if edits and new_names <= defined_names:
                    yield Mutant(operator, rules, call.lineno, apply_edits(text, edits))
            if isinstance(statement, ast.Assign) and call is statement.value:
                yield from iter_preprocessing_mutants(text, statement, call)


def iter_statements(statements, program_text, function=""):
    """Yield each simple statement with its function's name, except in unused definitions."""
    for statement in statements:
        name = getattr(statement, "name", "")
        is_hook = name.endswith("_dataloader") or name in ("setup", "__init__")
        if name and not is_hook and len(re.findall(rf"\b{name}\b", program_text)) < 2:
            continue
        if hasattr(statement, "body"):
            blocks = [*statement.body, *getattr(statement, "orelse", ())]
            yield from iter_statements(blocks, program_text, name or function)
        else:
            yield statement, function


def iter_edits(call, target, program_text):
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
    keywords = {item.arg: item.value for item in call.keywords}
    data = [*call.args[:3], *(v for k, v in keywords.items() if re.match(r"data|[xy]$", k or ""))]
    is_test_evaluated = re.search(
        r"(evaluate|score|test|accuracy)\w*\([^)]*test|\.test\(", program_text
    )
    data = [node for node in data if "=" not in ast.unparse(node)]
    # A loader that only a plot iterates over cannot leak.
    consumer = rf"(fit|train|test|eval|valid|accuracy)\w*\([^)]*\b{re.escape(target)}\b"
    is_used = (
        target.endswith("_dataloader")
        or ".fit(" not in program_text
        or re.search(consumer, program_text)
    )
    takes_model = (
        isinstance(call.func, ast.Attribute)
        or not name.endswith("_accuracy")
        or re.search("model|net", ast.unparse(call))
    )
    if SCORING_CALL.fullmatch(name) and takes_model and not VALIDATION.search(target):
        yield "score the training rows", (OVERLAP,), rename(data, TEST, "train")
    if name == "DataLoader" and is_used and is_test_evaluated and TEST.search(target):
        yield "load training rows as test rows", (OVERLAP,), rename(data[:1], TEST, "train")
    if name == "DataLoader" and is_used and is_test_evaluated and TRAIN.search(target):
        yield "train on the test rows", (OVERLAP,), rename(data[:1], TRAIN, "test")
    if name == "fit" and re.search(
        r"(evaluate|score|predict|transform|forecast)\([^)]*test", program_text
    ):
        receiver = ast.unparse(call.func)
        model = re.escape(receiver.removesuffix(".fit"))
        is_transformer = re.search(rf"\b{model}\.transform\(", program_text)
        is_unused = not target and not re.search(rf"\b{model}\.(evaluate|score|pred)", program_text)
        if not (is_transformer or is_unused) and not re.search(
            r"scal|enc|vec|imput|pca|token|norm|index|assembl|gen|trainer", receiver, re.I
        ):
            yield "train on the test rows", (OVERLAP,), rename(data[:2], TRAIN, "test")
    if "eval_dataset" in keywords and re.search(r"\.evaluate\(\)|eval\w*_strategy", program_text):
        edits = [(keywords["eval_dataset"], ast.unparse(keywords.get("train_dataset", call)))]
        yield "validate on the training rows", (OVERLAP,), edits
    if (
        getattr(keywords.get("train"), "value", None) is False
        and is_test_evaluated
        and TEST.search(target)
        and (is_used or target.startswith("self."))
    ):
        yield "load training rows as test rows", (OVERLAP,), [(keywords["train"], "True")]
    validation = [
        keywords[key] for key in ("validation_data", "val_dataloaders") if key in keywords
    ]
    if name == "fit" and validation:
        yield "validate on the training rows", (OVERLAP,), rename(validation, VALIDATION, "train")
        arguments = " ".join(keywords)
        if (
            is_test_evaluated
            and SELECTION.search(program_text)
            and re.search("callb|loaders", arguments)
        ):
            yield "select on the test rows", (TUNING,), rename(validation, VALIDATION, "test")
    scores = re.findall(r"\w+", target)
    is_compared = any(re.search(rf"if {score} *[<>]=? *best", program_text) for score in scores)
    if is_compared and is_test_evaluated:
        yield "select on the test rows", (TUNING,), rename(data, VALIDATION, "test")


def iter_preprocessing_mutants(text, statement, call):
    is_split = ast.unparse(call.func).endswith("train_test_split") and len(call.args) == 2
    if not is_split or not all(isinstance(argument, ast.Name) for argument in call.args):
        return
    features, labels = (argument.id for argument in call.args)
    steps = {
        ("scale before the split", ("fit-before-split",)): (
            "from sklearn.preprocessing import StandardScaler; "
            f"{features} = StandardScaler().fit_transform({features})"
        ),
        ("oversample before the split", ("resample-before-split",)): (
            "from imblearn.over_sampling import RandomOverSampler; "
            f"{features}, {labels} = RandomOverSampler().fit_resample({features}, {labels})"
        ),
    }
    for (operator, rules), step in steps.items():
        lines = text.split("\n")
        lines.insert(statement.lineno - 1, " " * statement.col_offset + step)
        yield Mutant(operator, rules, statement.lineno, "\n".join(lines))


def rename(nodes, pattern, word):
    pairs = ((node, ast.unparse(node)) for node in nodes)
    return [(node, pattern.sub(word, source)) for node, source in pairs if pattern.search(source)]


def apply_edits(text, edits):
    lines = [line.encode() for line in text.split("\n")]
    for node, new in sorted(edits, key=lambda edit: (-edit[0].lineno, -edit[0].col_offset)):
        prefix = lines[node.lineno - 1][: node.col_offset]
        suffix = lines[node.end_lineno - 1][node.end_col_offset :]
        lines[node.lineno - 1 : node.end_lineno] = [prefix + new.encode() + suffix]
    return b"\n".join(lines).decode()
