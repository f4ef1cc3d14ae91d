"""Data sets loaded by name and split, as in `load_dataset("imdb", split="train[:80%]")`."""

import re
from collections.abc import Callable
from functools import partial

from heldout.code.catalogue import CatalogueEntry
from heldout.code.graph.lineage import Lineage
from heldout.code.static import datasets
from heldout.code.static.calls import CallContext
from heldout.code.static.dataset_methods import DatasetDictValue
from heldout.code.static.origins import get_path_text
from heldout.code.static.rows import PathSource, SymbolicRows
from heldout.code.static.values import ConstantValue, ContainerValue, DataValue, Value

_SPLIT_PATTERN = re.compile(r"(?P<name>[^\[]+)\[(?P<start>[^:]*):(?P<stop>[^:]*)\]")
_BOUND_PATTERN = re.compile(r"(-?\d[\d_]*)(%?)")
# Percentages become row numbers of a data set of a nominal size, which keeps their order.
_ROWS_PER_PERCENT = 10**7


def load_hub_dataset(call: CallContext, entry: CatalogueEntry) -> Value:
    bound = call.bind(entry)
    if (directory := bound.get("directory")) and (
        saved := call.interpreter.written_tables.get(get_path_text(directory).rstrip("/"))
    ):
        return datasets.make_dataset(saved, entry)
    splits = DatasetDictValue(load_split=partial(_load_split, call, entry))
    requested = bound.get("split")
    result: Value = splits
    if isinstance(requested, ContainerValue):
        parts = [_select_split(call, splits, item) for item in requested.values]
        result = ContainerValue(parts, requested.is_exact, requested.keys)
    elif requested:
        result = _select_split(call, splits, requested)
    return ContainerValue([result, DataValue()]) if bound.get_constant("info") else result


def make_dataset_dict(call: CallContext, entry: CatalogueEntry) -> Value:
    splits, first = DatasetDictValue(dict(call.keywords)), call.get_argument(0)
    if isinstance(first, ContainerValue) and first.keys is not None:
        splits.splits |= zip(map(get_path_text, first.keys), first.values, strict=True)
    return first if isinstance(first, DatasetDictValue) else splits


def _load_split(call: CallContext, entry: CatalogueEntry, name: str) -> Value:
    bound = call.bind(entry)
    files = bound.get("files")
    if isinstance(files, ContainerValue) and files.keys is not None:
        index = files.find_index(ConstantValue(name))
        files = None if index is None else files.values[index]
    elif isinstance(files, DataValue) and name != "train":  # It may be a dict of files by split.
        files = None
    if files:
        paths = files.values if isinstance(files, ContainerValue) else [files]
        path_text = " ".join(map(get_path_text, paths))
        if saved := call.interpreter.written_tables.get(path_text):
            return datasets.make_dataset(saved, entry)
        source: object = path_text
    else:
        parts = filter(None, (bound.get("path"), bound.get("part")))
        source = PathSource("/".join(map(get_path_text, parts)), name)
    return datasets.make_dataset(Lineage(SymbolicRows.from_source(source)), entry)


def _select_split(call: CallContext, splits: DatasetDictValue, expression: Value) -> Value:
    parts: list[Value] = []
    for text in get_path_text(expression).split("+"):
        match = _SPLIT_PATTERN.fullmatch(text.strip())
        dataset = datasets.to_dataset(
            splits.get_item(ConstantValue(match["name"] if match else text.strip()))
        )
        if match:
            start, stop = map(_parse_bound, match.group("start", "stop"))
            dataset = datasets.slice_dataset(call, dataset, start, stop)
        parts.append(dataset)
    return parts[0] if len(parts) == 1 else datasets.stack_datasets(call, parts)


def _parse_bound(text: str) -> Value | None:
    if not (match := _BOUND_PATTERN.fullmatch(text.strip())):
        return ConstantValue(text) if text.strip() else None
    number = int(match[1].replace("_", ""))
    if match[2]:
        return ConstantValue((number if number >= 0 else 100 + number) * _ROWS_PER_PERCENT)
    return ConstantValue(number)


HANDLERS_BY_ROLE: dict[str, Callable[[CallContext, CatalogueEntry], Value]] = {
    "hub-source": load_hub_dataset,
    "dataset-dict": make_dataset_dict,
}
