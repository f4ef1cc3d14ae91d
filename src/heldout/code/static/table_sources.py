"""Functions that load or generate tables."""

from heldout.code.catalogue import CatalogueEntry
from heldout.code.graph.lineage import Lineage
from heldout.code.static import (
    containers,
    datasets,
)
from heldout.code.static.calls import CallContext
from heldout.code.static.origins import get_path_text, may_vary
from heldout.code.static.rows import AnonymousSource, PathSource, SymbolicRows
from heldout.code.static.values import (
    ContainerValue,
    DataValue,
    Value,
    get_string,
    get_strings,
)


def load_source(call: CallContext, entry: CatalogueEntry) -> Value:
    """Model a data loader. Reading the same path twice gives the same rows."""
    path_argument = call.bind(entry).get("path")
    # In a loop, one unknown value represents many paths.
    path = (
        get_path_text(path_argument)
        if isinstance(path_argument, DataValue)
        and not (call.interpreter.loop_depth and may_vary(path_argument))
        else get_string(path_argument)
    )
    is_reader, is_example = "reader" in entry.traits, "example" in entry.traits
    is_whole_file = is_reader and path and "filters-rows" not in entry.traits and len(call.args) < 2
    rows = SymbolicRows.from_source(path if is_whole_file else AnonymousSource(example=is_example))
    if part := get_string(call.bind(entry).get("part")):
        rows = SymbolicRows.from_source(PathSource(entry.name, part.lower()))
    if "returns-train-and-test" in entry.traits:
        return datasets.make_predefined_splits(rows)
    if "returns-two-tables" in entry.traits:
        parts = datasets.make_predefined_splits(rows).values
        return ContainerValue([containers.get_parts(part)[0] for part in parts])
    if "returns-target" in entry.traits:
        return datasets.make_features_and_labels(rows)
    has_all_columns = is_reader and "usecols" not in call.keywords
    table = Lineage(rows, other_columns="all" if has_all_columns else "some")
    return DataValue(table.drop_columns(get_strings(call.get_argument(None, "index_col")) or ()))


def load_array_file(call: CallContext, entry: CatalogueEntry) -> Value:
    """Model a loader of one array, of one row in a loop, or of an archive with unknown members."""
    if call.interpreter.loop_depth and may_vary(call.get_or_unknown(0)):
        return DataValue(kind="row")
    path = get_string(call.bind(entry).get("path")) or ""
    return (
        DataValue(Lineage(SymbolicRows.from_source(path))) if path.endswith(".npy") else DataValue()
    )
