"""Read scripts and notebooks as cells of parsed statements."""

import ast
import json
import re
import tokenize
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO
from pathlib import Path

from heldout.code.graph.inventory import ModelCall, list_model_calls
from heldout.code.graph.parsing import is_python_cell, parse_tolerantly
from heldout.core.errors import HeldoutError
from heldout.core.evidence import Location
from heldout.core.report import Unchecked

MAX_CODE_BYTES = 1_000_000
MAX_NOTEBOOK_BYTES = 200_000_000
LINE_END = re.compile(r"\r\n?|\n")


class ExceededLimit(Unchecked):
    """Code that was skipped because it exceeds a documented size, depth or work limit."""


@dataclass(eq=False)
class SourceCell:
    """A notebook code cell, or a whole script if `number` is None."""

    path: str
    number: int | None
    text: str
    lines: Sequence[str] = ()
    statements: Sequence[ast.stmt] = ()

    @cached_property
    def model_calls(self) -> list[ModelCall]:
        return list_model_calls(self.statements, self.lines)

    @cached_property
    def model_call_lines(self) -> frozenset[int]:
        return frozenset(call.node.lineno for call in self.model_calls)


@dataclass(eq=False)
class SourceFile:
    """A script or notebook. `text` is the file's content, with its original line endings."""

    path: Path
    text: str = ""
    encoding: str = "utf-8"
    cells: list[SourceCell] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)

    @property
    def is_notebook(self) -> bool:
        return self.path.suffix.lower() == ".ipynb"

    def add_unchecked(
        self,
        reason: str,
        line: int | None = None,
        cell: int | None = None,
        *,
        exceeds_limit: bool = False,
    ) -> None:
        item_type = ExceededLimit if exceeds_limit else Unchecked
        self.unchecked.append(item_type("code", reason, Location(str(self.path), line, cell)))


def read_source(path: Path, content: bytes | None = None) -> SourceFile:
    """Parse `content`, by default that of `path`. Failures go to the result's `unchecked`."""
    source = SourceFile(path)
    limit = MAX_NOTEBOOK_BYTES if source.is_notebook else MAX_CODE_BYTES
    try:
        if (path.stat().st_size if content is None else len(content)) > limit:
            reason = f"{path.name} was not read: it is larger than {limit // 10**6} MB."
            source.add_unchecked(reason, exceeds_limit=True)
            return source
        data = path.read_bytes() if content is None else content
        if source.is_notebook:
            source.encoding = json.detect_encoding(data)
        else:
            source.encoding = tokenize.detect_encoding(BytesIO(data).readline)[0]
        return parse_source(path, data.decode(source.encoding), source.encoding)
    except OSError as error:
        source.add_unchecked(f"{path.name} cannot be read: {error.strerror}.")
    except (UnicodeError, SyntaxError):
        source.add_unchecked(f"{path.name} is not UTF-8 text and declares no other encoding.")
    except HeldoutError as error:
        source.add_unchecked(f"{path.name} was not read: {error}.")
    return source


def parse_source(path: Path, text: str, encoding: str = "utf-8") -> SourceFile:
    source = SourceFile(path, text, encoding)
    texts: dict[int | None, str] = {None: text}
    if source.is_notebook:
        texts = {
            number: code
            for number, code in extract_code_cells(text).items()
            if is_python_cell(code)
        }
    if sum(map(len, texts.values())) > MAX_CODE_BYTES:
        reason = f"{path.name} was not read: it has more than {MAX_CODE_BYTES // 10**6} MB of code."
        source.add_unchecked(reason, exceeds_limit=True)
        return source
    for number, code in texts.items():
        lines = LINE_END.split(code) if "\r" in code else code.split("\n")
        statements, failures = parse_tolerantly("\n".join(lines))
        source.cells.append(SourceCell(str(path), number, code, lines, statements))
        for line, cause, exceeds_limit in failures:
            part = "A statement of " if line else "A cell of " if number else ""
            source.add_unchecked(
                f"{part}{path.name} cannot be parsed: {cause}.",
                line,
                number,
                exceeds_limit=exceeds_limit,
            )
    return source


def extract_code_cells(text: str | bytes) -> dict[int, str]:
    try:
        notebook = json.loads(text)
        metadata = notebook.get("metadata") or {}
        language = (metadata.get("kernelspec") or {}).get("language") or "python"
        sheets = notebook.get("worksheets") or [notebook]
        cells = [cell for sheet in sheets for cell in sheet["cells"]]
        texts = {
            number: "".join(cell.get("source") or cell.get("input") or "")
            for number, cell in enumerate(cells, 1)
            if cell["cell_type"] == "code"
        }
    except json.JSONDecodeError as error:
        raise HeldoutError(f"it is not valid JSON, on line {error.lineno}") from error
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise HeldoutError("it is not a Jupyter notebook") from error
    if "python" not in str(language).lower():
        raise HeldoutError(f"its language is {language}, not Python")
    return texts
