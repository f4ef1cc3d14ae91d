"""Find the code that cannot affect any model call, which the analysis then skips."""

import ast
import re
import sys
from collections.abc import Iterator

from heldout.code.catalogue import get_packages, parse_names
from heldout.code.catalogue.model_calls import PREPROCESSING_NAMES
from heldout.code.graph import Evaluation
from heldout.code.graph.sources import SourceCell, SourceFile
from heldout.code.static.modules import ModuleResolver
from heldout.code.static.values import (
    ConstantValue,
    DataValue,
    ImportedName,
    LazyImport,
    Scope,
    Value,
)

_IMPORT_PATTERN = re.compile(r"[ \t]*+(?:from +(\.*)([\w.]*) +import +(\([^)]*|.*)|import +(.*))")
_DEFINITION_PATTERN = re.compile(r"\s*(?:(?:def|class) +(\w+)|(\w+) *= *(?:lambda|partial)\b)")
_WORD_PATTERN = re.compile(r"[A-Za-z_]\w*+")
_DISPLAY_NAMES = parse_names("print display ax fig")
_PLOT_PACKAGES = get_packages("display") - sys.stdlib_module_names
_SUMMARY_METHODS = parse_names(
    "head tail describe info sum mean value_counts unique nunique corr count plot hist sample"
)
_SIDE_EFFECT_NAMES = PREPROCESSING_NAMES | parse_names(
    "inplace pop append extend insert update shuffle next imread"
)


def imports_model_calls(source: SourceFile, resolver: ModuleResolver) -> bool:
    """Return whether a project module that `source` imports, also indirectly, has a model call."""
    pending, visited = [source], {source.path}
    for importer in pending:
        for module, level in _iter_imports(importer):
            path = resolver.find_module(str(importer.path), module, level)
            if path and path not in visited:
                visited.add(path)
                pending.append(imported := resolver.get_source(path))
                if any(cell.model_calls for cell in imported.cells):
                    return True
    return False


class DisplayFilter:
    """Recognizes statements that only print or plot, and call none of the program's own code."""

    def __init__(self, source: SourceFile, resolver: ModuleResolver) -> None:
        path = str(source.path)
        self._is_enabled = not any(
            resolver.find_module(path, module, level) for module, level in _iter_imports(source)
        )
        lines = (
            line for cell in source.cells for line in cell.lines if ":" in line or "partial" in line
        )
        names = {match[1] or match[2] for match in map(_DEFINITION_PATTERN.match, lines) if match}
        self._blocking_names = _SIDE_EFFECT_NAMES | names

    def is_display(self, cell: SourceCell, statement: ast.Expr | ast.Assign, scope: Scope) -> bool:
        """Return whether `statement` computes only output, from values that no model touched."""
        if not self._is_enabled or scope.parent is not None:
            return False
        node = statement.value
        root = node.func if type(node) is ast.Call else node
        while type(root) is ast.Attribute:
            root = root.value
        is_display = type(node) is ast.Call and _is_display_name(getattr(root, "id", ""), scope)
        if not is_display and type(statement) is ast.Expr:
            method = getattr(getattr(node, "func", None), "attr", None)
            is_display = method in _SUMMARY_METHODS or type(node) in (ast.Attribute, ast.Subscript)
        if not is_display:
            return False
        lines = range(statement.lineno, (statement.end_lineno or 0) + 1)
        text = " ".join(cell.lines[lines.start - 1 : lines.stop - 1])
        if ":=" in text or not cell.model_call_lines.isdisjoint(lines):
            return False
        words = _WORD_PATTERN.findall(text)
        values = filter(None, map(scope.names.get, words))
        return self._blocking_names.isdisjoint(words) and all(map(_is_inert, values))


def _is_display_name(name: str, scope: Scope) -> bool:
    value = scope.lookup_name(name)
    if isinstance(value, ImportedName):
        return value.name.partition(".")[0] in _PLOT_PACKAGES
    return name in _DISPLAY_NAMES


def _is_inert(value: Value) -> bool:
    """Return whether printing or plotting `value` cannot score or inspect a model."""
    if type(value) is DataValue:
        return value.estimator is None and Evaluation not in map(type, value.lineage.taints)
    return isinstance(value, ConstantValue | ImportedName | LazyImport)


def _iter_imports(source: SourceFile) -> Iterator[tuple[str, int]]:
    """Yield each module that may be imported, with the level of a relative import."""
    for cell in source.cells:
        for dots, package, members, modules in _iter_import_matches(cell.text):
            if modules:
                names = (
                    item.split()[0] for item in modules.partition("#")[0].split(",") if item.split()
                )
                yield from ((name, 0) for name in names)
                continue
            yield package, len(dots)
            for member in _WORD_PATTERN.findall(members):
                yield f"{package}.{member}".lstrip("."), len(dots)


def _iter_import_matches(text: str) -> Iterator[tuple[str, ...]]:
    for keyword in re.finditer("import ", text):
        if match := _IMPORT_PATTERN.match(text, text.rfind("\n", 0, keyword.start()) + 1):
            yield match.groups("")
