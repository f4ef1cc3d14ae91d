"""The input and the output of a table check."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from shlex import quote
from typing import Any

import narwhals as nw
import numpy as np

from heldout.checks.overlap import format_row_share
from heldout.checks.snippets import SnippetBuilder
from heldout.core.report import Answer, Finding, Passed, Severity, Unchecked
from heldout.keys.coordinates import CoordinateKey
from heldout.keys.horizon import LabelHorizon
from heldout.keys.partitions import PartitionFolds
from heldout.profiling.column import ColumnProfile
from heldout.profiling.sample import Sample
from heldout.profiling.surrogate import RidgeSurrogate
from heldout.profiling.target import TargetProfile
from heldout.profiling.task import Task
from heldout.similarity.matcher import Duplicates
from heldout.tables.engines.base import Array, Frame
from heldout.tables.table import PART, ROW, Table

GROUP = "group_id"
PROVIDE_SPLIT_ANSWER = Answer("to check the split that you use", "--test FILE")


@dataclass(frozen=True, eq=False)
class CheckContext:
    """A table, its split and a sample of its labelled rows. No `split` means shuffled rows.

    `columns` includes keys; `features` is the subset that reaches the model. `first_test_row` is
    set if the test rows come from a separate table. `expects_time_order` is set if the split was
    made by a time-series splitter. `target` is None if there is none that a model could predict,
    and `task` then has no meaning.
    """

    table: Table
    target: str | None
    task: Task
    split: PartitionFolds | None
    row_count: int
    test_row_count: int
    sample: Sample
    first_test_row: int | None = None
    columns: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    allowed: frozenset[str] = frozenset()
    expects_time_order: bool = False
    snippets: SnippetBuilder = SnippetBuilder(())  # noqa: RUF009
    horizon: LabelHorizon = LabelHorizon()  # noqa: RUF009
    coordinates: CoordinateKey | None = None  # As declared.
    compared_columns: tuple[str, ...] = ()  # `columns`, and all texts, images and embeddings.
    content_features: tuple[str, ...] = ()  # The images and embeddings that a model would use.
    semantic: bool = False
    semantic_model: str | None = None

    @property
    def required_target(self) -> str:
        assert self.target is not None
        return self.target

    @cached_property
    def target_profile(self) -> TargetProfile:
        return TargetProfile(self.sample[self.required_target], self.task)

    @cached_property
    def measurements(self) -> list[ColumnProfile]:
        return [c for c in self.sample.get_columns(self.features) if c.is_measurement]

    @cached_property
    def surrogate(self) -> RidgeSurrogate:
        return RidgeSurrogate(self.target_profile, self.measurements)

    @property
    def row_columns(self) -> list[str]:
        """The columns on which whole rows are compared."""
        table, exclusive = self.table, self.table.exclusive_columns
        names = [*self.columns, *filter(table.has_digests, self.compared_columns)]
        if not set(exclusive).isdisjoint(self.compared_columns):
            # In tables of different kinds, equal ids and metadata are coincidence.
            names = [name for name in names if name in table.contents]
        return [name for name in dict.fromkeys(names) if name not in exclusive]

    @property
    def text_columns(self) -> list[str]:
        """The compared columns of free text, apart from the allowed ones."""
        names = (name for name in self.compared_columns if name not in self.allowed)
        return [name for name in names if self.table.get_modality(name) == "text"]

    @property
    def severity(self) -> Severity:
        """The severity of a counted overlap: a leak only if the split is known."""
        return "leak" if self.split else "suspect"

    @cached_property
    def test_mask(self) -> Array:
        """The sample's test rows in the first fold; every fifth row if there is no split."""
        if self.split:
            return np.isin(self.sample.parts, self.split.folds[0][1])
        return np.arange(len(self.sample)) % 5 == 0

    def drop_columns(self, names: Iterable[str]) -> "CheckContext":
        dropped = set(names)
        if dropped.isdisjoint(self.columns):
            return self
        context = replace(
            self,
            columns=tuple(name for name in self.columns if name not in dropped),
            features=tuple(name for name in self.features if name not in dropped),
        )
        # The rows are unchanged, so the cached column scores stay valid.
        if self.target is not None:
            vars(context)["target_profile"] = self.target_profile
        return context

    def format_row_number(self, row: int) -> str:
        """Format the 1-based number of `row` within its own file."""
        if self.first_test_row is None:
            return str(row + 1)
        is_test = row >= self.first_test_row
        return f"test {row - self.first_test_row + 1}" if is_test else f"train {row + 1}"

    def count_rows(self, frame: Frame) -> int:
        return int(self.table.engine.fetch_rows(frame.select(nw.len()))[0][0])

    def format_row_share(self, count: int, singular: str = "", plural: str = "") -> str:
        noun = "test rows" if self.split else "rows"
        return format_row_share(count, self.test_row_count, noun, singular, plural)

    def select_test_rows(self) -> Frame:
        if not self.split:
            return self.table.frame
        return self.table.frame.filter(nw.col(PART).is_in(self.split.test_parts.tolist()))

    def find_empty_side(self, frame: Frame) -> str | None:
        """Return "training" or "test" if that side of the split has no row of `frame`."""
        parts = [part for (part,) in self.table.engine.fetch_rows(frame.select(PART).unique())]
        for index, side in enumerate(("training", "test")):
            if self.split and not any(np.isin(f[index], parts).any() for f in self.split.folds):
                return side
        return None

    def fetch_first_rows(self, frame: Frame, count: int) -> list[tuple[Any, ...]]:
        return self.table.engine.fetch_rows(frame.sort(ROW).head(count))


@dataclass(frozen=True, eq=False)
class Mitigation:
    """How an ablation step removes a leak. `groups` has ROW and GROUP; `times` has ROW and KEY.

    `key_name` is set if the mitigation splits by a key, which a given split may partly respect.
    If `has_horizon`, `times` also has KNOWN_AT.
    """

    name: str
    dropped_columns: tuple[str, ...] = ()
    groups: Frame | None = None
    times: Frame | None = None
    key_name: str | None = None
    has_horizon: bool = False
    coordinates: CoordinateKey | None = None  # If set, `groups` are its spatial blocks.


@dataclass(frozen=True, eq=False)
class CheckResult:
    """A report entry. With a `Passed` entry, `mitigation` is one that the split already applies.

    `duplicates` are the matches behind a finding about copies.
    """

    entry: Finding | Passed | Unchecked
    offending_rows: Frame | None = None
    mitigation: Mitigation | None = None
    duplicates: Duplicates | None = None


def build_answer(text: str, option: str, *columns: str) -> Answer:
    return Answer(text, " ".join(f"{option} {quote(column)}" for column in columns))
