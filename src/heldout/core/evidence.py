"""A finding's evidence: plain data whose size does not depend on the table's."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Location:
    """In a notebook, `cell` counts all cells from 1 and `line` counts within the cell."""

    path: str
    line: int | None = None
    cell: int | None = None


@dataclass(frozen=True)
class ExampleRows:
    """A few rows as text. With `paired`, rows 0 and 1 belong together, then 2 and 3, and so on."""

    caption: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    paired: bool = False
    kind: Literal["examples"] = field(default="examples", init=False)


@dataclass(frozen=True)
class ImageExample:
    """`jpeg` is a small preview in Base64. `path` is None for an image stored as bytes."""

    row: str
    path: str | None
    label: str | None
    jpeg: str | None


@dataclass(frozen=True)
class ImagePairs:
    caption: str
    pairs: tuple[tuple[ImageExample, ImageExample], ...]
    kind: Literal["image_pairs"] = field(default="image_pairs", init=False)


@dataclass(frozen=True)
class TextExcerpt:
    """Part of one cell. The odd-numbered `segments`, counted from 0, are shared."""

    row: str
    column: str
    segments: tuple[str, ...]


@dataclass(frozen=True)
class TextPair:
    test: TextExcerpt
    train: TextExcerpt


@dataclass(frozen=True)
class TextPairs:
    pairs: tuple[TextPair, ...]
    kind: Literal["text_pairs"] = field(default="text_pairs", init=False)


@dataclass(frozen=True)
class GroupSample:
    """Sampled rows of one group: each row's value, and whether the audited split holds it out."""

    label: str
    values: tuple[float, ...]
    held_out: tuple[bool, ...]
    held_out_when_grouped: bool


@dataclass(frozen=True)
class GroupAllocation:
    """Which rows of a few groups are held out, as audited and under a grouped split."""

    key: str
    value_name: str
    entities: tuple[GroupSample, ...]
    kind: Literal["allocation"] = field(default="allocation", init=False)


@dataclass(frozen=True)
class Timeline:
    """Training and test rows in equal spans of time; `starts` labels the start of each span."""

    column: str
    starts: tuple[str, ...]
    train: tuple[int, ...]
    test: tuple[int, ...]
    kind: Literal["timeline"] = field(default="timeline", init=False)


@dataclass(frozen=True)
class SplitMap:
    """Sampled (latitude, longitude) `points`, held out as audited and under spatial blocks."""

    latitude: str
    longitude: str
    points: tuple[tuple[float, float], ...]
    held_out: tuple[bool, ...]
    held_out_in_blocks: tuple[bool, ...]
    kind: Literal["map"] = field(default="map", init=False)


@dataclass(frozen=True)
class ScatterSample:
    """A numeric column, or a formula of columns, against a numeric target."""

    column: str
    target: str
    points: tuple[tuple[float, float], ...]
    kind: Literal["scatter"] = field(default="scatter", init=False)


@dataclass(frozen=True)
class Crosstab:
    """Rows by a column's value or range (`counts[i]`) and by the target's (`counts[i][j]`)."""

    column: str
    target: str
    values: tuple[str, ...]
    outcomes: tuple[str, ...]
    counts: tuple[tuple[int, ...], ...]
    kind: Literal["crosstab"] = field(default="crosstab", init=False)


@dataclass(frozen=True)
class CodeStep:
    """One line on the path of a leak; `role` says what happens there, as in "fitted here"."""

    role: str
    location: Location
    source: str


@dataclass(frozen=True)
class CodeTrace:
    steps: tuple[CodeStep, ...]
    kind: Literal["trail"] = field(default="trail", init=False)


Evidence = (
    ExampleRows
    | ImagePairs
    | TextPairs
    | GroupAllocation
    | Timeline
    | SplitMap
    | ScatterSample
    | Crosstab
    | CodeTrace
)
