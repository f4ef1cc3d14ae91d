"""Preserves row identity across reads and writes of the same file."""

import os
from collections.abc import Hashable
from typing import Any

from heldout.code import catalogue
from heldout.code.graph.lineage import OriginTaint, drop_origins
from heldout.code.runtime.calls import TracedCall
from heldout.code.runtime.tracker import LineageTracker
from heldout.code.runtime.value_state import ValueState
from heldout.code.runtime.values import get_column_names, get_shape, has_type

_WRITERS = catalogue.parse_names(
    """to_csv to_parquet to_pickle to_feather to_excel to_json write_csv write_parquet write_ipc
    write_ndjson save savetxt savez savez_compressed save_npz dump"""
)
_LOADERS = catalogue.parse_names("load load_npz")
_PICKLERS = catalogue.parse_names("joblib pickle _pickle dill cloudpickle json")
# Reader options that affect columns and types, but not rows.
_COLUMN_OPTIONS = catalogue.parse_names(
    """usecols columns dtype parse_dates index_col names na_values schema_overrides try_parse_dates
    low_memory engine encoding allow_pickle mmap_mode"""
)
_MAX_CONTAINER_ITEMS = 50


def is_reader(call: TracedCall) -> bool:
    entry = catalogue.lookup_entry(call.package, call.name)
    is_loader = call.name in _LOADERS and call.package in {"numpy", "scipy", "torch", *_PICKLERS}
    return is_loader or _is_npz_lookup(call) or bool(entry and entry.role == "source")


def is_writer(call: TracedCall) -> bool:
    has_writers = call.package in {"pandas", "polars", "numpy", "scipy", "torch", *_PICKLERS}
    return has_writers and call.name in _WRITERS


def _is_npz_lookup(call: TracedCall) -> bool:
    return call.name == "getitem" and has_type(call.args[0], "numpy", "NpzFile")


def _get_file_path(call: TracedCall) -> str | None:
    arguments = (
        [call.args[0].fid] if _is_npz_lookup(call) else [*call.args[:2], *call.kwargs.values()]
    )
    for value in arguments:
        path = getattr(value, "name", None) if type(value).__module__ == "_io" else value
        if isinstance(path, str | os.PathLike):
            stem = os.fspath(path)
            suffixes = ("", ".npy", ".npz") if call.package == "numpy" else ("",)
            files = filter(os.path.isfile, (stem + suffix for suffix in suffixes))
            return next(map(os.path.realpath, files), None)
    return None


def get_read_cache_key(call: TracedCall) -> str | None:
    """Return a key shared by all calls that read the same rows of a file or bundled data set."""
    if any(map(callable, call.kwargs.values())) and not call.kwargs.keys() <= _COLUMN_OPTIONS:
        return None
    if (path := _get_file_path(call)) is None:
        is_bundled = call.name.startswith("load_") and not call.args
        options = {k: v for k, v in call.kwargs.items() if k not in ("as_frame", "return_X_y")}
        return repr((call.name, options)) if is_bundled else None
    options = {name: value for name, value in call.kwargs.items() if name not in _COLUMN_OPTIONS}
    return repr((path, os.stat(path).st_mtime_ns, call.args[1:], options))


def record_write(tracker: LineageTracker, call: TracedCall, result: Any) -> None:
    if (path := _get_file_path(call)) is None:
        return
    tracker.written_files.pop(path, None)
    if call.has_keyword_value("mode", "a"):
        return
    value_index = int(call.package in ("numpy", "scipy"))
    value = (
        call.get_argument(value_index, "obj", "value", "arr") if call.owner is None else call.owner
    )
    value = call.kwargs if call.name.startswith("savez") else value
    if state := tracker.get_state(value, call.site):
        tracker.written_files[path] = state.with_lineage(state.lineage, fit=state.fit)
    else:
        parts = (
            (key, tracker.get_state(part, call.site)) for key, part in _get_container_items(value)
        )
        tracker.written_files[path] = {
            key: k.with_lineage(k.lineage, fit=k.fit) for key, k in parts if k
        }


def _get_container_items(value: Any) -> list[tuple[Hashable, Any]]:
    if type(value) not in (dict, list, tuple) or len(value) > _MAX_CONTAINER_ITEMS:
        return []
    return list(value.items() if type(value) is dict else enumerate(value))


def restore_written_state(tracker: LineageTracker, call: TracedCall, result: Any) -> None:
    """Give `result` the state of the value that the program wrote to the same file."""
    written = tracker.written_files and tracker.written_files.get(_get_file_path(call) or "")
    if isinstance(written, ValueState):
        _restore_state(tracker, result, written)
    elif written:
        items = [(call.args[1], result)] if _is_npz_lookup(call) else _get_container_items(result)
        for key, part in items:
            if key in written:
                _restore_state(tracker, part, written[key])


def _restore_state(tracker: LineageTracker, value: Any, state: ValueState) -> None:
    if state.rows is None or (state.axis == 0 and get_shape(value)[:1] == (state.ids.size,)):
        lineage, names = state.lineage, get_column_names(value)
        if names and (shared_names := lineage.column_taints.keys() & names):
            # Each column read from a file is an origin, even if the data was synthetic.
            files = lineage.files
            column_taints = {
                n: drop_origins(lineage.column_taints[n]) | {OriginTaint(n, files)}
                for n in shared_names
            }
            lineage = lineage._replace(column_taints=column_taints, other_columns="none")
        tracker.register(value, state.with_lineage(lineage, fit=state.fit, random=False))
