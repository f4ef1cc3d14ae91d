"""Bind a call's arguments to a catalogue entry, for abstract and real values alike."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

from heldout.code.catalogue.entries import CatalogueEntry, When

ValueT = TypeVar("ValueT")

# The constant of an argument whose value is not known, or is not a scalar.
UNKNOWN = object()
_SCALAR_TYPES = (str, int, float, bool, type(None))


class ParsedSignature(NamedTuple):
    positional: tuple[str, ...]
    keyword_only: tuple[str, ...]
    defaults: Mapping[str, object]


@cache
def parse_signature(signature: str) -> ParsedSignature:
    """Parse a parameter list whose defaults are literals; raise `SyntaxError` or `ValueError`."""
    function = ast.parse(f"lambda {' '.join(signature.split())}: None", mode="eval").body
    if not isinstance(function, ast.Lambda):
        raise SyntaxError(f"{signature!r} is not a parameter list")
    node = function.args
    positional = tuple(parameter.arg for parameter in (*node.posonlyargs, *node.args))
    keyword_only = tuple(parameter.arg for parameter in node.kwonlyargs)
    pairs = (
        *zip(reversed(positional), reversed(node.defaults), strict=False),
        *zip(keyword_only, node.kw_defaults, strict=True),
    )
    defaults = {name: ast.literal_eval(default) for name, default in pairs if default}
    return ParsedSignature(positional, keyword_only, defaults)


class BoundArguments(Generic[ValueT]):
    """The arguments of one call by parameter name. `entry` has its conditions applied.

    `resolve` returns the Python value of an argument: a scalar, a dict of arguments by name, or
    anything else if it is unknown. The items of the dict in the "settings" slot count as keywords.
    """

    def __init__(
        self,
        entry: CatalogueEntry,
        args: Sequence[ValueT],
        keywords: Mapping[str, ValueT],
        resolve: Callable[[Any], object] = lambda value: value,
    ) -> None:
        signature = parse_signature(entry.signature)
        self.entry, self._resolve, self._defaults = entry, resolve, signature.defaults
        self.arguments = {**dict(zip(signature.positional, args, strict=False)), **keywords}
        if (settings := self.get("settings")) is not None and type(
            items := resolve(settings)
        ) is dict:
            self.arguments = items | self.arguments
        for condition in entry.conditions:
            if self._is_satisfied(condition):
                self.entry = _apply_condition(self.entry, condition)

    def get(self, slot: str) -> ValueT | None:
        """Return the argument that carries `slot`; None if it is absent or a literal `None`."""
        names = self.entry.data.get(slot)
        return self.get_parameter(*names) if names else None

    def get_parameter(self, *names: str) -> ValueT | None:
        for name in names:
            if name in self.arguments and self._resolve(self.arguments[name]) is not None:
                return self.arguments[name]
        return None

    def get_constant(self, slot: str) -> object:
        """Return the scalar in `slot`, else its default, else None; `UNKNOWN` for other values."""
        names = self.entry.data.get(slot, ())
        passed = [name for name in names if self.get_parameter(name) is not None]
        constants = map(self.get_parameter_constant, passed or names)
        return next((constant for constant in constants if constant is not None), None)

    def get_parameter_constant(self, name: str) -> object:
        if name not in self.arguments:
            return self._defaults.get(name)
        constant = self._resolve(self.arguments[name])
        return constant if type(constant) in _SCALAR_TYPES else UNKNOWN

    def has_trait(self, trait: str) -> bool:
        return trait in self.entry.traits

    def _is_satisfied(self, condition: When) -> bool:
        if condition.requires and not self.has_trait(condition.requires):
            return False
        constants = map(self.get_parameter_constant, condition.parameters.split())
        if not condition.values:
            return any(constants)
        return any(
            constant in condition.values or type(constant) in condition.values
            for constant in constants
        )


def _apply_condition(entry: CatalogueEntry, condition: When) -> CatalogueEntry:
    changes = condition.traits.split()
    removed = {trait[1:] for trait in changes if trait.startswith("-")}
    added = {trait for trait in changes if not trait.startswith("-")}
    return replace(entry, role=condition.role or entry.role, traits=entry.traits - removed | added)
