"""Imports of the analyzed program's own modules."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from heldout.code.catalogue import (
    lookup_entry,
)
from heldout.code.graph.sources import SourceCell
from heldout.code.static.modules import ModuleResolver
from heldout.code.static.statements import StatementExecutor
from heldout.code.static.values import (
    ConstantValue,
    DataValue,
    ImportedName,
    LazyImport,
    Scope,
    Value,
)
from heldout.code.static.variants import VariantSelector


class ModuleImporter(StatementExecutor):
    def __init__(
        self, cell: SourceCell, resolver: ModuleResolver, variants: VariantSelector
    ) -> None:
        super().__init__(cell, variants)
        self.resolver = resolver
        self.modules: dict[Path, Scope] = {}

    @contextmanager
    def enter_scope(self, cell: SourceCell, scope: Scope) -> Iterator[None]:
        outer_state = self.cell, self.scope, self.return_values, self.loop_depth, self.branch_depth
        self.caller_frames.append((self.statement, self.scope))
        self.cell, self.scope, self.return_values = cell, scope, []
        try:
            yield
        finally:
            self.statement = self.caller_frames.pop()[0]
            self.cell, self.scope, self.return_values, self.loop_depth, self.branch_depth = (
                outer_state
            )

    def import_names(self, node: ast.Import | ast.ImportFrom) -> None:
        importer = self.cell.path
        for alias in node.names:
            if alias.name == "*" and isinstance(node, ast.ImportFrom):
                module = self._load_module(importer, node.module or "", node.level)
                if isinstance(module, Scope):
                    self.scope.names |= {k: v for k, v in module.names.items() if k[0] != "_"}
                self.scope.star_imports += (
                    module.star_imports if isinstance(module, Scope) else (node.module or "",)
                )
                continue
            name = alias.asname or alias.name.partition(".")[0]
            previous_binding = self.scope.names.get(name) if "." in alias.name else None
            self.bind_name(
                name,
                LazyImport(partial(self._resolve_import, importer, node, alias, previous_binding)),
            )

    def _resolve_import(
        self,
        importer: str,
        node: ast.Import | ast.ImportFrom,
        alias: ast.alias,
        previous_binding: Value | None,
    ) -> Value:
        if isinstance(node, ast.Import):
            if isinstance(previous_binding, LazyImport):  # Another module of the same package.
                previous_binding.load()
            submodule = self._load_module(importer, alias.name)
            package_name = alias.name.partition(".")[0]
            return submodule if alias.asname else self._load_module(importer, package_name)
        entry = None if node.level else lookup_entry(node.module or "", alias.name)
        if entry and entry.role == "hub-source":
            return ImportedName(f"{node.module}.{alias.name}")
        module = self._load_module(importer, node.module or "", node.level)
        submodule_name = f"{node.module or ''}.{alias.name}".lstrip(".")
        if isinstance(module, Scope) and self.resolver.find_module(
            importer, submodule_name, node.level
        ):
            member = module.lookup_name(alias.name)
            if member is None or isinstance(member, DataValue):
                return self._load_module(importer, submodule_name, node.level)
        return self.get_attribute(module, alias.name)

    def _load_module(self, importer: str, name: str, level: int = 0) -> Value:
        path = self.resolver.find_module(importer, name, level)
        if path is None:
            return ImportedName(name)
        if path not in self.modules:
            self.modules[path] = scope = Scope({"__name__": ConstantValue(name)})
            cells = self.resolver.get_source(path).cells
            self.ledger.add_cells(cells)
            for cell in cells:
                with self.enter_scope(cell, scope):
                    self.execute_block(cell.statements)
        package, _, last = name.rpartition(".")
        if package and isinstance(parent := self._load_module(importer, package, level), Scope):
            parent.names.setdefault(last, self.modules[path])
        return self.modules[path]
