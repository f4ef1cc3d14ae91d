"""Source locations in the user's code, and the expressions written there."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field

from heldout.core.evidence import Location

_MAX_NAME_LENGTH = 60
_MAX_LINE_LENGTH = 1000


@dataclass(frozen=True, slots=True)
class Site:
    """A location, with the text of its line (`source`) and its uninstrumented AST `node`.

    `lines` are those of its whole script or notebook cell.
    """

    location: Location
    source: str = field(default="", compare=False)
    node: ast.AST | None = field(default=None, compare=False)
    lines: Sequence[str] = field(default=(), compare=False, repr=False)

    @property
    def text(self) -> str:
        """The whole expression, which may span more lines than `source`."""
        return _unparse_node(self.node, self.source, _MAX_LINE_LENGTH)

    @property
    def method(self) -> str | None:
        return getattr(self.node.func, "attr", None) if isinstance(self.node, ast.Call) else None

    def format_receiver(self, default: str) -> str:
        """Return the receiver's source, such as `scaler` for `scaler.fit(X)`, or `default`."""
        function = self.node.func if isinstance(self.node, ast.Call) else None
        return _unparse_node(
            function.value if isinstance(function, ast.Attribute) else None, default
        )

    def format_argument(self, position: int, default: str) -> str:
        arguments = self.node.args if isinstance(self.node, ast.Call) else []
        return _unparse_node(arguments[position] if position < len(arguments) else None, default)

    def format_location(self, other: "Site | None" = None) -> str:
        """Return "line 12", plus the cell, and the path if it differs from that of `other`."""
        location, reference = self.location, (other or self).location
        cell = f" of cell {location.cell}" if location.cell is not None else ""
        path = f" of {location.path}" if location.path != reference.path else ""
        return f"line {location.line}{cell}{path}"


def create_site(
    path: str, cell: int | None, lines: Sequence[str], node: ast.expr | ast.stmt
) -> Site:
    """Return the site of `node`. Suppression comments on any of its lines go into `source`."""
    last = node.end_lineno if isinstance(node, ast.expr) else node.lineno
    first, *continuation_lines = lines[node.lineno - 1 : last] or [""]
    comments = (
        line[line.index("#") :]
        for line in continuation_lines
        if "heldout:" in line.partition("#")[2]
    )
    source = "  ".join([first.strip()[:_MAX_LINE_LENGTH], *comments])
    return Site(Location(path, node.lineno, cell), source, node, lines)


def get_callee_name(node: ast.AST | None) -> str | None:
    """Return the name of the called function or method, or None if `node` is not a call."""
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "attr", None) or getattr(function, "id", None)


def _unparse_node(node: ast.AST | None, default: str, max_length: int = _MAX_NAME_LENGTH) -> str:
    try:
        text = ast.unparse(node) if node else default
    except RecursionError:
        return default
    return text if len(text) <= max_length else default
