"""`heldout.decontaminate`."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import narwhals as nw

from heldout.auditing.preparation import PreparedAudit, prepare_audit
from heldout.auditing.request import AuditRequest
from heldout.checks.contents import describe_uncompared_columns
from heldout.checks.context import CheckContext, CheckResult
from heldout.checks.discovery import Discovery
from heldout.checks.registry import get_table_checks
from heldout.core.atomic import check_output_path
from heldout.core.errors import HeldoutError
from heldout.core.progress import report_progress
from heldout.core.report import Finding, Unchecked
from heldout.core.text import format_count
from heldout.keys.parsing import to_key_tuple
from heldout.keys.partitions import KEY
from heldout.rules.selection import build_rule_filter
from heldout.rules.text_contamination import TEXT_CONTAMINATION
from heldout.tables.content.pairing import DeclaredColumns
from heldout.tables.engines.base import Frame
from heldout.tables.io.datasets import check_output_format, write_dataset
from heldout.tables.loading import create_engine
from heldout.tables.table import ROW, ReadOptions, Table
from heldout.tables.to_native import take_rows

Names = str | Sequence[str]


class DecontaminationWarning(UserWarning):
    """Something was not compared, so copies may remain."""


@dataclass(frozen=True)
class DecontaminationSummary:
    """What `decontaminate` wrote. A row counts in `removed_by_rule` for its first rule only."""

    path: Path
    row_count: int
    removed_by_rule: Mapping[str, int]
    unchecked: tuple[Unchecked, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def removed_count(self) -> int:
        return sum(self.removed_by_rule.values())

    def __str__(self) -> str:
        total, kept = (
            format_count(self.row_count, "training row"),
            self.row_count - self.removed_count,
        )
        lines = [f"Removed {self.removed_count:,} of {total}."]
        lines += [f"  {rule}: {count:,}" for rule, count in self.removed_by_rule.items()]
        lines.append(f"Wrote {format_count(kept, 'row')} to {self.path}.")
        lines += [f"Not checked, {entry.rule}: {entry.reason}" for entry in self.unchecked]
        return "\n".join([*lines, *self.notes])


def decontaminate(
    train: Any,
    test: Any = None,
    out: str | os.PathLike[str] | None = None,
    *,
    target: str | None = None,
    split_column: str | None = None,
    drop: Names = (),
    text: Names = (),
    image: Names = (),
    embedding: Names = (),
    semantic: bool = False,
    semantic_model: str | os.PathLike[str] | None = None,
    select: Names = (),
    ignore: Names = (),
    encoding: str | None = None,
    header: bool | None = None,
    date_format: str | None = None,
    sheet: str | None = None,
    engine: str | None = None,
    master: str | None = None,
    memory_limit: str | None = None,
) -> Any:
    """Remove the training rows that duplicate or contain a test row.

    Parameters
    ----------
    train : path or table
        The training data: anything that `audit` reads. It is never changed.
    test : path or table, optional
        The test data. It may be omitted if `train` holds its own splits, or with `split_column`.
    out : path, optional
        A new file or directory for the remaining training rows, in the format of `train`.
    target : str, optional
        The target column. Rows match whatever their target, and a text target is compared too.
    split_column : str, optional
        A column of `train` with values such as "train" and "test".
    drop : str or list of str
        Columns that are not compared. They stay in the output.
    text, image, embedding, semantic, semantic_model, select, ignore : optional
        As in `audit`.
    encoding, header, date_format, sheet, engine, master, memory_limit : optional
        As in `audit`.

    Returns
    -------
    table or DecontaminationSummary
        Without `out`, the remaining rows, in the type of table given. With it, an object with
        `row_count`, `removed_count`, `removed_by_rule` and `unchecked`.

    Warns
    -----
    UserWarning
        Without `out`, if something was not compared.

    Examples
    --------
    >>> import heldout
    >>> question = "How many apples are left if Ann eats three of her twelve apples today?"
    >>> train = {"text": [f"Quiz. {question} Nine.", "The ferry leaves the harbour at noon."]}
    >>> heldout.decontaminate(train, {"question": [question]})["text"].tolist()
    ['The ferry leaves the harbour at noon.']
    """
    is_selected = build_rule_filter(select, ignore)
    if out is not None:
        if not isinstance(train, str | os.PathLike):
            raise HeldoutError("out needs train as a path. Omit out to get the table back.")
        if not os.path.isdir(out):
            check_output_path(out, [train, test])
        if os.path.lexists(out):
            raise HeldoutError(f"{out} exists, and is never overwritten: choose another --out.")
    request = AuditRequest(
        train, target, test, split_column, None, None, (), None, (), to_key_tuple(drop), None,
        None, ReadOptions(encoding, header, date_format, sheet),
        declared=DeclaredColumns.from_options(text, image, embedding), compares_only=True,
        semantic=semantic or semantic_model is not None,
        semantic_model=None if semantic_model is None else os.fspath(semantic_model),
    )  # fmt: skip
    report_progress("Reading the table")
    with create_engine(train, engine, master, memory_limit) as active_engine:
        prepared = prepare_audit(request, active_engine)
        context, table = prepared.context, prepared.sides[0]
        if not context.split:
            raise HeldoutError("Give the test data with --test, or its rows with --split-column.")
        if out is not None:
            check_output_format(table, Path(out))
        discovery = Discovery(
            context, (), None, True, finds_containment=is_selected(TEXT_CONTAMINATION.id)
        )
        checks = [c for c in get_table_checks("audit") if c.finds_copies and is_selected(c.rule.id)]
        if not checks:
            raise HeldoutError("--select and --ignore leave no rule that finds copies.")
        results = [result for check in checks for result in check.run(context, discovery)]
        gaps = [Unchecked(checks[0].rule.id, text) for text in describe_uncompared_columns(context)]
        unchecked = (*gaps, *(r.entry for r in results if isinstance(r.entry, Unchecked)))
        kept, row_count, removed_by_rule = _remove_matched_rows(context, results)
        if out is None:
            if unchecked:
                reasons = " ".join(entry.reason for entry in unchecked)
                warnings.warn(reasons, DecontaminationWarning, stacklevel=2)
            return take_rows(train, table, kept)
        report_progress(f"Writing {Path(out).name}")
        write_dataset(table, kept, Path(out))
    notes = (*_describe_moved_manifest(prepared, table, Path(out)), *table.read_notes)
    return DecontaminationSummary(Path(out), row_count, removed_by_rule, unchecked, notes)


def _remove_matched_rows(
    context: CheckContext, results: Sequence[CheckResult]
) -> tuple[Frame, int, dict[str, int]]:
    """Return ROW of the remaining training rows, their number before, and the removals by rule."""
    test_rows = context.select_test_rows().select(ROW)
    kept = context.table.frame.select(ROW).join(test_rows, on=ROW, how="anti")
    row_count = remaining_count = context.count_rows(kept)
    removed_by_rule: dict[str, int] = {}
    for result in results:
        entry, duplicates = result.entry, result.duplicates
        if not duplicates or (isinstance(entry, Finding) and entry.severity == "note"):
            continue
        test_clusters = duplicates.clusters.join(test_rows, on=ROW, how="semi").select(KEY)
        matched = [duplicates.clusters.join(test_clusters, on=KEY, how="semi").select(ROW)]
        if duplicates.pairs is not None:
            pairs = duplicates.pairs.join(test_rows, on=ROW, how="semi")
            matched.append(pairs.select(nw.col(KEY).alias(ROW)))
        kept = context.table.engine.cache(kept.join(nw.concat(matched), on=ROW, how="anti"))
        if count := remaining_count - context.count_rows(kept):
            removed_by_rule[entry.rule] = removed_by_rule.get(entry.rule, 0) + count
            remaining_count -= count
    return kept, row_count, removed_by_rule


def _describe_moved_manifest(prepared: PreparedAudit, table: Table, out: Path) -> list[str]:
    source, contents = table.source, prepared.full_table.contents
    assert source
    directory = source.directory
    names = (name for name, field in table.fields.items() if field not in source.nested_fields)
    has_paths = any(name in contents and contents[name].has_paths for name in names)
    if not (has_paths and directory) or directory.resolve() == out.resolve().parent:
        return []
    return [f"Paths are written as they were: a relative one still starts at {directory}."]
