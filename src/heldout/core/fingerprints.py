"""Finding fingerprints, which survive edits elsewhere in the code and changes of row counts."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from heldout.core.report import Finding

_LAYOUT = re.compile(r"""\s+#[^\n]*|,(?=\s*[)\]}])|\s|["']""")


def compute_fingerprints(findings: Iterable[Finding]) -> Iterator[str]:
    """Hash each finding's rule, columns, file and source text, and number equal hashes from 1."""
    occurrences = Counter[str]()
    get_project_path: Callable[[str], str] = cache(_get_project_path)
    for finding in findings:
        path = get_project_path(finding.location.path) if finding.location else ""
        key = ascii([finding.rule, sorted(finding.columns), path, _LAYOUT.sub("", finding.source)])
        digest = hashlib.sha256(key.encode()).hexdigest()[:32]
        occurrences[digest] += 1
        yield f"{digest}:{occurrences[digest]}"


def _get_project_path(path: str) -> str:
    """Return `path` relative to its repository or project. Outside one, return its file name."""
    file = Path(path).resolve()
    for marker in (".git", "pyproject.toml"):
        for directory in file.parents:
            if (directory / marker).exists():
                return file.relative_to(directory).as_posix()
    return file.name
