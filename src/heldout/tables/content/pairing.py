"""The options `text`, `image` and `embedding`, and the pairing of training and test columns."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from heldout.core.errors import HeldoutError
from heldout.tables.concatenation import concatenate_tables
from heldout.tables.content.column import Modality
from heldout.tables.content.opening import open_contents
from heldout.tables.table import Table, deduplicate_names, normalise_name

Value = TypeVar("Value")
_MODALITIES: tuple[Modality, ...] = ("text", "image", "embedding")


@dataclass(frozen=True)
class DeclaredColumns:
    """Each entry is "COL", or "COL=TEST_COL" if the test table has another name for it."""

    text: Sequence[str] = ()
    image: Sequence[str] = ()
    embedding: Sequence[str] = ()

    @classmethod
    def from_options(cls, *options: str | Sequence[str] | None) -> "DeclaredColumns":
        return cls(*((o,) if isinstance(o, str) else tuple(map(str, o or ())) for o in options))

    def __bool__(self) -> bool:
        return bool(self.text or self.image or self.embedding)

    def resolve(self, train: Table, test: Table | None) -> Iterator[tuple[Modality, str, str]]:
        """Yield each entry's modality, training column and test column."""
        for modality in _MODALITIES:
            for entry in getattr(self, modality):
                name, _, test_name = (
                    (entry, "", "") if entry in train.fields else entry.partition("=")
                )
                if test_name and test is None:
                    raise HeldoutError(f"--{modality} {entry} pairs two columns, and needs --test.")
                yield (
                    modality,
                    train.find_column(name),
                    (test or train).find_column(test_name or name),
                )


def open_single_table(
    table: Table, declared: DeclaredColumns, skipped: Collection[str] = ()
) -> Table:
    modalities = {name: modality for modality, name, _ in declared.resolve(table, None)}
    return open_contents(table, modalities, _find_existing_columns(table, skipped))


def open_table_pair(
    train: Table,
    test: Table,
    declared: DeclaredColumns,
    optional: Sequence[str],
    skipped: Collection[str] = (),
) -> Table:
    """Open both tables' contents, and concatenate them.

    The tables may differ in more than the `optional` columns if they have contents to compare.
    """
    pairs = list(declared.resolve(train, test))
    train_modalities = {name: modality for modality, name, _ in pairs}
    test_modalities = {name: modality for modality, _, name in pairs}
    opened_train = open_contents(train, train_modalities, _find_existing_columns(train, skipped))
    # A few test rows say little, so the training table decides the columns that both have.
    inherited = _inherit_modalities(opened_train, test)
    opened_test = open_contents(
        test, test_modalities, _find_existing_columns(test, skipped), inherited
    )
    if missing := _inherit_modalities(opened_test, train).keys() - opened_train.contents.keys():
        inherited = {
            n: m for n, m in _inherit_modalities(opened_test, train).items() if n in missing
        }
        opened_train = open_contents(opened_train, {}, train.fields.keys() - missing, inherited)
    train, test = opened_train, opened_test
    renames: dict[str, str] = {}
    for _, name, test_name in pairs or _infer_pairs(train, test):
        if name not in renames.values():
            renames.setdefault(test_name, name)
    if declared or any(train.get_columns(m) and test.get_columns(m) for m in _MODALITIES):
        test = _rename_columns(test, renames)
        optional = [*train.columns, *test.columns]
    return concatenate_tables(train, test, optional)


def _find_existing_columns(table: Table, names: Collection[str]) -> list[str]:
    found = []
    for name in names:
        with suppress(HeldoutError):
            found.append(table.find_column(name))
    return found


def _inherit_modalities(opened: Table, other: Table) -> dict[str, Modality]:
    """Return the modalities of the columns of `other` that have a namesake in `opened`."""
    modalities = {normalise_name(n): column.modality for n, column in opened.contents.items()}
    return {
        n: modalities[normalise_name(n)] for n in other.fields if normalise_name(n) in modalities
    }


def _infer_pairs(train: Table, test: Table) -> Iterator[tuple[Modality, str, str]]:
    """Pair the only image or embedding columns. Texts are compared across columns anyway."""
    for modality in _MODALITIES[1:]:
        names, test_names = train.get_columns(modality), test.get_columns(modality)
        if len(names) == len(test_names) == 1:
            yield modality, names[0], test_names[0]


def _rename_columns(table: Table, renames: Mapping[str, str]) -> Table:
    """Apply `renames`. A column that already has one of the new names gets a numbered name."""
    others = [name for name in table.fields if name not in renames]
    distinct = deduplicate_names([*renames.values(), *others])
    new_names = dict(zip([*renames, *others], distinct, strict=True))

    def rename_keys(mapping: Mapping[str, Value]) -> dict[str, Value]:
        return {new_names[name]: value for name, value in mapping.items()}

    return replace(
        table,
        fields=rename_keys(table.fields),
        contents=rename_keys(table.contents),
        unopened=rename_keys(table.unopened),
    )
