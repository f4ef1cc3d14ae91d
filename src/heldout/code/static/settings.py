"""Command-line options. A string default names a path or a registry entry, but prunes no branch."""

from collections.abc import Sequence

from heldout.code.graph.role_names import parse_roles
from heldout.code.static.calls import CallContext
from heldout.code.static.origins import get_default_string
from heldout.code.static.values import ContainerValue, DataValue, Origin, Value, get_string

PARSER_METHODS = frozenset({"add_argument", "parse_args", "parse_known_args"})


def call_parser_method(call: CallContext, defaults: dict[str, str]) -> Value:
    """Model `argparse.ArgumentParser`. `defaults` collects the options of all parsers."""
    if call.name == "add_argument":
        flags = [flag for value in call.args if (flag := get_string(value))]
        flag = next((flag for flag in flags if flag.startswith("--")), flags[0] if flags else "")
        name = call.get_string(None, "dest") or flag.lstrip("-").replace("-", "_")
        if default := get_default_string(call.get_argument(None, "default")):
            defaults[name] = default
        return DataValue()
    members: dict[str, Value] = {
        name: DataValue(origin=Origin(default)) for name, default in defaults.items()
    }
    namespace = DataValue(members=members, origin=Origin("", ("options",)))
    return namespace if call.name == "parse_args" else ContainerValue([namespace, DataValue()])


def merge_constants(alternatives: Sequence[Value]) -> DataValue:
    """Return an unknown value. Alternative strings of one role are a setting with a default."""
    texts = [text for value in alternatives if (text := get_default_string(value))]
    is_setting = len(texts) == len(alternatives) and len({*map(parse_roles, texts)}) == 1
    return DataValue(origin=Origin(texts[0]) if is_setting else None)
