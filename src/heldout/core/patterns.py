"""Path patterns that are relative to a directory other than the working directory."""

from pathlib import Path
from typing import NamedTuple


class AnchoredPattern(NamedTuple):
    """A `.gitignore` pattern, and the absolute `directory` that it is relative to."""

    text: str
    directory: Path


def anchor_pattern(pattern: str | AnchoredPattern) -> AnchoredPattern:
    return AnchoredPattern(pattern, Path.cwd()) if isinstance(pattern, str) else pattern
