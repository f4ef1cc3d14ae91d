"""The checklist items that compare a test table with the saved fingerprints and period."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from functools import reduce
from typing import Any

import numpy as np

from heldout.checks import overlap
from heldout.core.atomic import StrPath
from heldout.core.errors import HeldoutError
from heldout.core.report import Answer, Finding
from heldout.core.text import format_names, format_percent
from heldout.keys.factorize import factorize_sorted
from heldout.keys.group import GroupKey
from heldout.keys.horizon import LabelHorizon
from heldout.keys.normalization import normalize_text_columns
from heldout.keys.parsing import match_key
from heldout.keys.partitions import KEY, PartitionFolds
from heldout.keys.time import TimeKey, add_time_column
from heldout.profiling.sample import draw_sample
from heldout.profiling.significance import is_significant, select_significant_matches
from heldout.profiling.thresholds import CONCLUSIVE_EXPECTED_MATCHES, MIN_DUPLICATE_SHARE_AMONG_TIES
from heldout.rules.duplicate_rows import DUPLICATE_ROWS
from heldout.rules.group_overlap import GROUP_OVERLAP
from heldout.rules.time_overlap import TIME_OVERLAP
from heldout.similarity.coincidence import MAX_TESTED_ROWS, CoincidenceModel
from heldout.store import fingerprints as encoding
from heldout.store.archive import Fingerprints, ModelArchive, read_fingerprints
from heldout.store.horizon import get_gap_length
from heldout.store.record import TrainingSummary
from heldout.store.results import ChecklistResult, mark_failed, mark_passed, mark_unknown
from heldout.tables.engines.base import Array, Frame
from heldout.tables.inference.time_column import parse_time_column
from heldout.tables.loading import create_engine, open_table
from heldout.tables.table import PART, ROW, ReadOptions, Table

_MAX_EXAMPLE_ROWS = 5
# Below this many distinct rows, the test table says too little about value frequencies.
_MIN_PROFILED_ROWS = 10


@contextmanager
def open_comparison(
    archive: ModelArchive,
    test: Any,
    fingerprint_path: StrPath | None,
    read_options: dict[str, Any],
    warning_category: type[Warning] | None = None,
) -> Iterator["TrainingComparison"]:
    """Open `test`. Unusable fingerprints are an error only if `fingerprint_path` names them."""
    if archive.record.training is None:
        raise HeldoutError(f"{archive.path} has no fingerprints: it was saved without train=.")
    fingerprints: Fingerprints | str
    try:
        fingerprints = read_fingerprints(archive, fingerprint_path)
    except HeldoutError as error:
        if fingerprint_path is not None:
            raise
        fingerprints = str(error)
    source = repr(os.fspath(test)) if isinstance(test, str | os.PathLike) else "test"
    keywords = {"fingerprints": fingerprint_path and os.fspath(fingerprint_path), **read_options}
    keywords["gap"] = archive.record.training.gap
    source += "".join(f", {key}={value!r}" for key, value in keywords.items() if value is not None)
    fix = f"from heldout.store import unseen_rows\ntest = unseen_rows({archive.path!r}, {source})"
    options = ReadOptions(**read_options)
    with create_engine(test) as engine:
        table = open_table(
            test, options, engine, source_name="the test table", warning_category=warning_category
        )
        fix_code = None if isinstance(fingerprints, str) else fix
        yield TrainingComparison(archive.record.training, fingerprints, table, options, fix_code)


def _get_last_label_time(training: TrainingSummary, last_time: Any) -> Any:
    """Return the datetime or number by which every training label is known."""
    ends = [end for end in (last_time, training.last_label_end) if end is not None]
    gap = get_gap_length(training, training.gap)
    if isinstance(last_time, str):
        return max(map(datetime.fromisoformat, ends)) + timedelta(microseconds=gap)
    return max(ends) + gap


class TrainingComparison:
    """`fingerprints` may be the reason why they are unavailable."""

    def __init__(
        self,
        training: TrainingSummary,
        fingerprints: Fingerprints | str,
        test: Table,
        options: ReadOptions,
        fix_code: str | None,
    ) -> None:
        self.test = normalize_text_columns(test)
        self._training, self._fingerprints = training, fingerprints
        self._options, self._fix_code = options, fix_code
        self._row_count = test.engine.count_rows(test.frame)
        if not self._row_count:
            raise HeldoutError(f"{test.source_name} has no rows.")
        self._folds = PartitionFolds([(np.array([0]), np.array([1]))], test.engine)
        self._is_overlapping = np.zeros(self._row_count, bool)
        self._checks = {
            GROUP_OVERLAP.id: self._check_groups,
            DUPLICATE_ROWS.id: self._check_duplicates,
            TIME_OVERLAP.id: self._check_time,
        }

    def check_rule(self, rule_id: str) -> ChecklistResult:
        """A rule that nothing saved can answer gets the audit's check on the test table alone."""
        if rule_id in self._checks:
            return self._checks[rule_id]()
        target = self._training.target
        if not (target and match_key(target, self.test.fields)):
            return mark_unknown("This needs a saved target that the test table holds.")
        from heldout.auditing.api import audit

        report = audit(self.test, target, select=[rule_id], score=False)
        if failing := report.get_failing_findings():
            return mark_failed(*failing)
        if report.unchecked:
            return mark_unknown(report.unchecked[0].reason)
        details = [*(item.detail for item in report.passed), *(f.message for f in report.findings)]
        return mark_passed(" ".join(details), *report.findings)

    def find_unseen_rows(self) -> Array:
        """Return the indices of the test rows that no overlap check reports."""
        if isinstance(self._fingerprints, str):
            raise HeldoutError(self._fingerprints)
        for run_check in self._checks.values():
            run_check()
        if self._is_overlapping.all():
            raise HeldoutError(f"All {self._row_count:,} test rows overlap training: get new rows.")
        return np.flatnonzero(~self._is_overlapping)

    def _check_groups(self) -> ChecklistResult:
        if not self._training.groups:
            return mark_unknown("No group was saved. Pass `group=` to `heldout.save`.")
        if isinstance(fingerprints := self._fingerprints, str):
            return mark_unknown(fingerprints)
        findings, details, absent = [], [], []
        for index, name in enumerate(self._training.groups):
            columns = match_key(name, self.test.fields)
            key = GroupKey(columns, tuple(self._training.cuts.get(name, ())))
            ids = encoding.encode_group_ids(self.test, key, self._row_count) if columns else None
            if ids is None or (ids == encoding.MISSING).all():
                absent.append(name)
                continue
            hashes = encoding.hash_with_salt(ids, fingerprints["salt"])
            saved = fingerprints[f"group{index}"]
            rows = self._find_overlap(self._folds.find_key_overlap, saved, hashes)
            if len(rows):
                counts = len(rows), self._row_count, len(np.unique(ids[rows]))
                findings.append(self._add_rows(overlap.describe_group_overlap(key, *counts), rows))
            details.append(overlap.describe_disjoint_groups(key).detail)
        if findings:
            return mark_failed(*findings)
        if absent:
            return mark_unknown(f"The test table has no values of {format_names(absent)}.")
        return mark_passed(" ".join(details))

    def _check_time(self) -> ChecklistResult:
        name, period = self._training.time, self._training.period
        if not (name and period):
            return mark_unknown("No training period was saved. Pass `time=` to `heldout.save`.")
        columns = match_key(name, self.test.fields)
        if not columns or not all(map(self._has_values, columns)):
            return mark_unknown(f"The test table has no values of {name}.")
        key = TimeKey(columns, tuple(self._training.time_weights) or (1,))
        table = parse_time_column(add_time_column(self.test, key), key.name, self._options)
        is_datetime = isinstance(period[1], str)
        if is_datetime != (encoding.get_column_kinds(table)[key.name] == "time"):
            return mark_unknown(f"{name} holds dates in one table and plain numbers in the other.")
        arrays = table.engine.to_numpy(table.frame.select(ROW, time=table.col(key.name)))
        times = arrays["time"][np.argsort(arrays[ROW])]
        horizon = LabelHorizon(self._training.gap, self._training.label_end)
        end = _get_last_label_time(self._training, period[1])
        end_text = str(end).removesuffix(" 00:00:00")
        saved = np.array([end], "M8[us]" if is_datetime else None)
        rows = self._find_overlap(self._folds.find_time_overlap, saved, times)
        if len(rows):
            finding = overlap.describe_time_overlap(columns, len(rows), self._row_count)
            if horizon:
                finding = overlap.describe_horizon_overlap(
                    name, horizon, len(rows), self._row_count
                )
            fix = f"Test only on rows whose {name} is after {end_text}."
            return mark_failed(self._add_rows(replace(finding, fix=fix), rows))
        if missing_count := int(np.isnan(times).sum()):
            subject = self._format_share(missing_count, "has", "have")
            return mark_unknown(f"{subject} no {name}; the others are after {end_text}.")
        if horizon.label_end and self._training.last_label_end is None:
            return mark_unknown(
                f"The last {horizon.label_end} of training was not saved. Pass `label_end=` to "
                "`heldout.save`, with a value in every row."
            )
        if horizon:
            return mark_passed(overlap.describe_respected_horizon(name, horizon).detail)
        return mark_passed(overlap.describe_forward_split(columns).detail)

    def _check_duplicates(self) -> ChecklistResult:
        if isinstance(fingerprints := self._fingerprints, str):
            return mark_unknown(fingerprints)
        table, kinds = self.test, encoding.get_column_kinds(self.test)
        resolved = {item: match_key(item.name, table.fields) for item in self._training.compared}
        if absent := [item.name for item, columns in resolved.items() if len(columns) != 1]:
            return mark_unknown(f"The test table lacks the compared {format_names(absent)}.")
        for item, (name,) in resolved.items():
            if item.kind == "time" and kinds[name] == "text":
                table = parse_time_column(table, name, self._options)
            elif (item.kind == "time") != (kinds[name] == "time") and self._has_values(name):
                return mark_unknown(f"{item.name} holds dates in only one of the two tables.")
        names = [name for (name,) in resolved.values()]
        codes = encoding.encode_columns(table, names, self._row_count, rounded=True)
        row_codes = reduce(encoding.combine_codes, codes, np.zeros(self._row_count, np.uint64))
        hashes = encoding.hash_with_salt(row_codes, fingerprints["salt"])
        rows = self._find_overlap(self._folds.find_key_overlap, fingerprints["rows"], hashes)
        if not len(rows):
            nested_fields = table.source.nested_fields if table.source else ()
            nested = [name for name in names if table.fields[name] in nested_fields]
            if nested and self._training.salt:
                return mark_unknown(
                    f"Format 1 hashed the nested values of {format_names(nested)} in another text "
                    "form. Save the model again, with `train=`."
                )
            return mark_passed("No test row is identical to a training row.")

        matched, first, counts = np.unique(hashes[rows], return_index=True, return_counts=True)
        rarity = fingerprints["rarity"][np.searchsorted(fingerprints["rows"], matched)]
        probabilities = 2.0 ** -rarity.astype(float)
        if (distinct_count := len(np.unique(hashes))) >= _MIN_PROFILED_ROWS:
            # The saved rarity falls as a cluster grows, and treats a long text as a single value.
            sample, head = draw_sample(table, self._row_count), slice(MAX_TESTED_ROWS)
            model = CoincidenceModel(table, sample, names, rows[first[head]])
            deduplicated = model.estimate_after_deduplication(
                self._training.rows * self._row_count, len(fingerprints["rows"]) * distinct_count
            )
            probabilities[head] = np.minimum(probabilities[head], deduplicated)
        return self._assess_duplicates(rows, probabilities, counts)

    def _assess_duplicates(
        self, rows: Array, probabilities: Array, counts: Array
    ) -> ChecklistResult:
        """`probabilities` and `counts` have an entry for each distinct value among `rows`."""
        training, pair_count = self._training, self._training.rows * self._row_count
        message = f"{self._format_share(len(rows), 'is', 'are')} identical to a training row"
        fix = "Remove these rows from the test table, and score again."
        significant_count = counts[select_significant_matches(probabilities, pair_count)].sum()
        min_count = min(len(rows) / 2, MIN_DUPLICATE_SHARE_AMONG_TIES * self._row_count + 5)
        is_conclusive = probabilities.min() * pair_count < CONCLUSIVE_EXPECTED_MATCHES
        if significant_count >= min_count or is_conclusive:
            message += ", which chance does not explain."
            finding = Finding(DUPLICATE_ROWS.id, "leak", message, fix)
        elif self._exceeds_training_rate(len(rows) / self._row_count):
            finding = Finding(
                DUPLICATE_ROWS.id,
                "suspect",
                f"{message}, where chance explains {format_percent(training.twin_share)}.",
                fix,
                question="Are these duplicates, and not distinct cases with equal values?",
                answers=(Answer("No", f"--ignore {DUPLICATE_ROWS.id}"),),
            )
        elif training.twin_share > 0.5:
            return mark_unknown("The columns have too few values to tell a duplicate from chance.")
        else:
            return mark_passed(f"{message}, which chance explains.")
        return mark_failed(self._add_rows(finding, rows))

    def _exceeds_training_rate(self, rate: float) -> bool:
        """Test whether test rows match training rows more often than these match each other."""
        expected, train_count = self._training.twin_share, self._training.rows
        pooled = (rate * self._row_count + expected * train_count) / (self._row_count + train_count)
        # Duplicates come in pairs, which doubles the variance.
        variance = 2 * pooled * (1 - pooled) * (1 / self._row_count + 1 / train_count)
        return rate - expected > MIN_DUPLICATE_SHARE_AMONG_TIES and is_significant(
            math.erfc((rate - expected) / math.sqrt(2 * variance)) / 2, 1
        )

    def _find_overlap(self, find: Callable[[Frame], Frame], saved: Array, keys: Array) -> Array:
        """Apply `find` to the `saved` training keys and the test `keys`, and return test rows."""
        codes = factorize_sorted(np.concatenate([saved, keys]))
        rows = np.arange(-len(saved), len(keys))
        columns = {ROW: rows, PART: (rows >= 0).astype(np.int64), KEY: codes}
        engine = self.test.engine
        frame = engine.from_numpy({name: values[codes >= 0] for name, values in columns.items()})
        return np.sort(engine.to_numpy(find(frame).select(ROW))[ROW])

    def _add_rows(self, finding: Finding, rows: Array) -> Finding:
        self._is_overlapping[rows] = True
        numbers = format_names([f"{row + 1:,}" for row in rows[:_MAX_EXAMPLE_ROWS]])
        message = f"{finding.message} See row{'s' * (len(rows) > 1)} {numbers}."
        code = self._fix_code if len(rows) < self._row_count else None
        return replace(finding, message=message, rows=len(rows), code=code)

    def _format_share(self, count: int, singular: str, plural: str) -> str:
        return overlap.format_row_share(count, self._row_count, "test rows", singular, plural)

    def _has_values(self, name: str) -> bool:
        return bool(self.test.engine.count_rows(self.test.frame.drop_nulls(self.test.fields[name])))
