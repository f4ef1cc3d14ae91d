"""Detection of group ids embedded in unique strings, such as "scan-17" in "scan-17-3.png"."""

import narwhals as nw
import numpy as np

from heldout.keys.factorize import MISSING, Array, factorize_sorted
from heldout.keys.group import GroupKey
from heldout.keys.parsing import resolve_key_columns
from heldout.profiling.column import ColumnProfile
from heldout.profiling.group_candidates import generate_embedded_id_keys
from heldout.tables.table import ROW, Table

_SAMPLE_SIZE = 2_000


def resolve_group_key(table: Table, name: str) -> GroupKey:
    """Resolve `name`. If all its values are unique, group by the id that they embed, if any."""
    key = GroupKey(resolve_key_columns(table, name))
    field = table.fields[key.columns[0]]
    if len(key.columns) > 1 or table.frame.collect_schema()[field] != nw.String:
        return key
    sample = table.engine.to_numpy(table.frame.filter(nw.col(ROW) < _SAMPLE_SIZE).select(field))
    if (embedded_key := _detect_embedded_key(key.name, sample[field])) is None:
        return key
    counts = table.frame.drop_nulls(field).select(nw.len(), nw.col(field).n_unique())
    ((row_count, unique_count),) = table.engine.fetch_rows(counts)
    return embedded_key if row_count == unique_count else key


def extract_embedded_ids(name: str, values: Array, sample: list[str]) -> Array:
    """The in-memory equivalent of `resolve_group_key`. `sample` has the first strings."""
    key = _detect_embedded_key(name, np.array(sample, dtype=object))
    if key is None or np.bincount((codes := factorize_sorted(values)) + 1)[1:].max() > 1:
        return values
    ids = [key.extract_id(str(text)) for text in np.asarray(values).tolist()]
    return np.ma.MaskedArray(np.array(ids, dtype=object), codes == MISSING)


def _detect_embedded_key(name: str, sample: Array) -> GroupKey | None:
    """Return the first candidate whose remainders repeat across ids, as counters do."""
    column = ColumnProfile.from_values(name, sample)
    if column.missing.all() or column.distinct_count < (~column.missing).sum():
        return None
    for key in generate_embedded_id_keys(column):
        remainders = {text.replace(key.extract_id(text), "", 1) for text in column.example_texts}
        if len(remainders) <= len(column.example_texts) / 2:
            return key
    return None
