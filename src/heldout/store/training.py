"""The summary and the fingerprints of the training table."""

import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np

from heldout.core.errors import HeldoutError
from heldout.keys.horizon import resolve_horizon
from heldout.keys.normalization import normalize_text_columns
from heldout.keys.time import TimeKey, add_time_column, resolve_time_key
from heldout.profiling.column_names import is_id_name
from heldout.profiling.embedded_ids import resolve_group_key
from heldout.profiling.sample import draw_sample
from heldout.profiling.significance import compute_information_shares
from heldout.profiling.thresholds import DUPLICATE_FALSE_DISCOVERY_RATE, MIN_GROUPS_UNSUPPORTED
from heldout.similarity.coincidence import select_informative_columns
from heldout.store import fingerprints as encoding
from heldout.store.archive import Fingerprints
from heldout.store.record import SavedFeature, TrainingSummary
from heldout.tables.engines.base import Array
from heldout.tables.inference.time_column import parse_time_column
from heldout.tables.table import Table

# A row this rare has no chance duplicate in any table, so further columns are not evaluated.
_MAX_RARITY_BITS = 120


class TrainingTable:
    def __init__(
        self,
        table: Table,
        target: str | None,
        groups: Sequence[str],
        time: str | None,
        gap: Any = None,
        label_end: str | None = None,
    ) -> None:
        table = normalize_text_columns(table)
        self.target = None if target is None else table.find_column(target)
        self.groups = [resolve_group_key(table, name) for name in groups]
        self.time_key = None if time is None else resolve_time_key(table, time)
        self.time_columns = self.time_key.columns if self.time_key else ()
        if len(self.time_columns) == 1:
            table = parse_time_column(table, self.time_columns[0])
        table, self.horizon = resolve_horizon(table, self.time_columns, gap, label_end)
        self.table, self.kinds = table, encoding.get_column_kinds(table)
        self.keys = [*(name for key in self.groups for name in key.columns), *self.time_columns]
        self.keys += self.horizon.columns
        self.row_count = table.engine.count_rows(table.frame)
        if not self.row_count:
            raise HeldoutError(f"{table.source_name} has no rows.")
        self.sample = draw_sample(table, self.row_count)

    def is_identifier(self, name: str) -> bool:
        # One part of a composite key, such as a region, is no identifier by itself.
        if any(key.columns == (name,) for key in self.groups):
            return True
        column = self.sample[name]
        has_id_name = is_id_name(name) and (column.is_text or column.is_integer)
        is_entity_id = has_id_name and column.distinct_count >= MIN_GROUPS_UNSUPPORTED
        return (column.is_identifier or is_entity_id) and name not in (
            *self.time_columns,
            *self.horizon.columns,
        )

    def summarize(self, features: Sequence[str]) -> tuple[TrainingSummary, Fingerprints]:
        """Row fingerprints include the keys only if `features` alone would match by chance."""
        names = list(features if features and {*features} <= {*self.kinds} else self.kinds)
        names = [n for n in names if n not in (self.target, self.horizon.label_end)] or names
        compared = [n for n in names if n not in self.keys and not self.sample[n].is_identifier]
        codes, rarity = self._encode_rows(compared := compared or names)
        min_rarity = np.log2(self.row_count**2 / DUPLICATE_FALSE_DISCOVERY_RATE)
        # A test table may lack the label end, as it may lack the target.
        keys = [key for key in self.keys if key not in (*compared, self.horizon.label_end)]
        if np.median(rarity) < min_rarity and keys:
            codes, rarity = self._encode_rows(compared := [*compared, *keys])
        salt = np.frombuffer(secrets.token_bytes(16), np.uint8)
        # Sorted by hash, so that their order reveals nothing about the table's.
        hashes = encoding.hash_with_salt(codes, salt)
        rows, first, counts = np.unique(hashes, return_index=True, return_counts=True)
        fingerprints = {"salt": salt, "rows": rows, "rarity": rarity[first]}
        for index, key in enumerate(self.groups):
            ids = encoding.encode_group_ids(self.table, key, self.row_count)
            hashes = encoding.hash_with_salt(ids[ids != encoding.MISSING], salt)
            fingerprints[f"group{index}"] = np.unique(hashes)
        summary = TrainingSummary(
            rows=self.row_count,
            target=self.target,
            groups=[key.name for key in self.groups],
            cuts={key.name: list(key.strip_patterns) for key in self.groups if key.strip_patterns},
            time=self.time_key.name if self.time_key else None,
            time_weights=list(self.time_key.weights) if self.time_key else [],
            period=self._get_period(self.time_key),
            gap=self.horizon.gap,
            label_end=self.horizon.label_end,
            last_label_end=self._get_last_label_end(),
            scaled=self._find_standardized_columns(names),
            compared=[SavedFeature(name, self.kinds[name]) for name in compared],
            twin_share=float(counts[counts > 1].sum() / self.row_count),
        )
        return summary, fingerprints

    def _encode_rows(self, names: Sequence[str]) -> tuple[Array, Array]:
        """Return each row's code, and -log2 of the probability that another row equals it."""
        profiles = select_informative_columns(self.sample.drop_duplicates(names).get_columns(names))
        shares = compute_information_shares(profiles)
        weights = {column.name: share for column, share in zip(profiles, shares, strict=True)}
        row_codes, bits = np.zeros(self.row_count, np.uint64), np.zeros(self.row_count)
        is_blank = np.ones(self.row_count, bool)
        columns = encoding.encode_columns(self.table, names, self.row_count, rounded=True)
        for name, codes in zip(names, columns, strict=True):
            row_codes = encoding.combine_codes(row_codes, codes)
            if name in weights and (is_blank.any() or bits.min() < _MAX_RARITY_BITS):
                bits += weights[name] * _compute_surprisal(codes)
                is_blank &= (codes == encoding.MISSING) | (codes == 0)
        # Empty rows are equal for one reason, however many columns they have.
        return row_codes, np.where(is_blank, 0, np.minimum(bits, _MAX_RARITY_BITS)).astype(np.uint8)

    def _get_last_label_end(self) -> Any:
        table, name = self.table, self.horizon.label_end
        if name is None or table.engine.count_rows(table.frame.filter(table.col(name).is_null())):
            return None
        period = self._get_period(TimeKey((name,)))
        return period and period[1]

    def _get_period(self, key: TimeKey | None) -> list[Any] | None:
        if key is None:
            return None
        table, name = add_time_column(self.table, key), key.name
        time, kind = table.col(name), encoding.get_column_kinds(table)[name]
        frame = table.frame.filter(time.is_finite()) if kind == "float" else table.frame
        (bounds,) = table.engine.fetch_rows(frame.select(first=time.min(), last=time.max()))
        if bounds[0] is None:
            return None
        return [bound.isoformat(" ") if kind == "time" else bound for bound in bounds]

    def _find_standardized_columns(self, names: Sequence[str]) -> list[str]:
        """Return the columns with mean 0 and standard deviation 1 on exactly these rows."""
        floats = [self.sample[name] for name in names if self.kinds[name] == "float"]
        candidates = [column.name for column in floats if _is_near_zero(column.finite_values)]
        if not candidates or self.row_count < 10:
            return []
        aggregates = {
            f"{statistic}{index}": getattr(self.table.col(name), statistic)()
            for index, name in enumerate(candidates)
            for statistic in ("mean", "std")
        }
        (values,) = self.table.engine.fetch_rows(self.table.frame.select(**aggregates))
        moments = zip(candidates, values[::2], values[1::2], strict=True)
        tolerance = 1 / self.row_count + 1e-6
        return [n for n, mean, std in moments if abs(mean) < 1e-6 and abs(std - 1) < tolerance]


def _is_near_zero(values: Array) -> bool:
    return len(values) > 1 and bool(np.abs(values).max() < 1e4 and abs(values.mean()) < 0.1)


def _compute_surprisal(codes: Array) -> Array:
    """Return -log2 of each value's frequency among the other rows, by Good-Turing if it is 0."""
    _, inverse, counts = np.unique(codes, return_inverse=True, return_counts=True)
    singletons, doubletons = (int(np.count_nonzero(counts == count)) for count in (1, 2))
    unseen_count = min(1.0, (2 * doubletons + 1) / max(singletons, 1))
    return -np.log2(np.maximum(counts - 1, unseen_count) / len(codes))[inverse]
