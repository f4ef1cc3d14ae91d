"""The description of a column whose values are text, images, embeddings or other bytes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from heldout.tables.engines.base import Frame

Modality = Literal["text", "image", "embedding", "binary"]
DIGEST = "digest"


@dataclass(frozen=True)
class ContentSegment:
    """One input's share of a column. `read_values` yields PyArrow arrays in row order.

    `digests` has ROW, counted within the input, and DIGEST. Paths are relative to `directory`.
    """

    read_values: Callable[[], Iterator[Any]]
    digests: Frame
    directory: Path
    first_row: int = 0
    dimension: int | None = None


@dataclass(frozen=True)
class ContentColumn:
    """Text is in the table's frame, and has no `segments`.

    For other modalities the frame holds the file path if `has_paths`, and otherwise a digest.
    """

    modality: Modality
    segments: tuple[ContentSegment, ...] = ()
    has_paths: bool = False
    is_flattened: bool = False  # The text was joined from messages or a list.
