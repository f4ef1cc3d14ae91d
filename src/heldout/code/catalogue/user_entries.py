"""Catalogue entries for the user's own functions and classes, from `[[tool.heldout.calls]]`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from heldout.code.catalogue.binding import parse_signature
from heldout.code.catalogue.entries import CatalogueEntry, Entries, Role, declare
from heldout.core.errors import HeldoutError, suggest_name

_FUNCTION_ROLES: dict[str, Role] = {
    "source": "source",
    "split": "split",
    "map": "conversion",
    "fit": "fit-transform",
    "train": "train",
    "evaluate": "model-metric",
    "metric": "metric",
    "choose": "optimizer",
}
_METHOD_ROLES: dict[str, Role] = {
    "map": "transform-method",
    "fit": "fit-method",
    "train": "fit-method",
    "predict": "predict-method",
    "evaluate": "score-method",
}
_SLOTS = ("features", "target", "groups", "eval_set", "model", "objective", "path", "seed")
_TRAITS_BY_FLAG = {"early_stopping": "early-stopping", "shuffles": "shuffles"}
_KEY_TYPES: dict[str, type] = {
    **dict.fromkeys(("name", "effect", "signature", *_SLOTS), str),
    **dict.fromkeys(_TRAITS_BY_FLAG, bool),
}
_REQUIRED_SLOTS: dict[Role, tuple[str, ...]] = {
    "source": (),
    "split": (),
    "metric": (),
    "optimizer": ("objective",),
    "model-metric": ("model", "features"),
}


def parse_user_entries(declarations: Iterable[Mapping[str, object]]) -> Entries:
    """Return one entry for each declared function, and for each class with declared methods."""
    entries: dict[str, CatalogueEntry] = {}
    for declaration in declarations:
        _check_keys(declaration)
        module, _, qualified_name = str(declaration["name"]).rpartition(":")
        class_name, _, name = qualified_name.rpartition(".")
        entry = _parse_entry(declaration, name, _METHOD_ROLES if class_name else _FUNCTION_ROLES)
        key = f"{module}.{class_name or name}".lstrip(".")
        if not class_name:
            entries[key] = entry.with_name(key)
            continue
        owner = entries.get(key) or CatalogueEntry(key, "model")
        role = "unsupervised" if declaration["effect"] == "fit" else owner.role
        entries[key] = replace(owner, role=role, methods={**owner.methods, name: entry})
    return tuple(entries.values())


def _check_keys(declaration: object) -> None:
    if not isinstance(declaration, Mapping) or not {"name", "effect"} <= declaration.keys():
        raise HeldoutError(
            f"Each of `calls` must be a table with `name` and `effect`: {declaration!r}."
        )
    for key, value in declaration.items():
        subject = f"The call {declaration['name']!r}"
        if key not in _KEY_TYPES:
            raise HeldoutError(f"{subject} has no key {key!r}.{suggest_name(key, _KEY_TYPES)}")
        if not isinstance(value, _KEY_TYPES[key]):
            raise HeldoutError(f"{subject} needs a {_KEY_TYPES[key].__name__} for {key!r}.")
    parts = declaration["name"].rpartition(":")[2].split(".")
    if len(parts) > 2 or not all(map(str.isidentifier, parts)):
        raise HeldoutError(
            f"The call name {declaration['name']!r} is not MODULE:FUNCTION or MODULE:CLASS.METHOD."
        )


def _parse_entry(
    declaration: Mapping[str, object], name: str, roles: Mapping[str, Role]
) -> CatalogueEntry:
    subject, effect = f"The call {declaration['name']!r}", str(declaration["effect"])
    if effect not in roles:
        raise HeldoutError(
            f"{subject} has the effect {effect!r}; expected one of {', '.join(roles)}."
        )
    signature = str(declaration.get("signature", ""))
    try:
        parsed = parse_signature(signature)
    except (SyntaxError, ValueError) as error:
        raise HeldoutError(
            f"{subject} has the signature {signature!r}; expected parameters with literal defaults."
        ) from error
    data = {slot: str(declaration[slot]) for slot in _SLOTS if slot in declaration}
    for slot in _REQUIRED_SLOTS.get(roles[effect], ("features",)):
        if slot not in data:
            raise HeldoutError(f"{subject} needs `{slot}`, the parameter that carries it.")
    for slot, parameter in data.items():
        if parameter not in parsed.positional + parsed.keyword_only:
            raise HeldoutError(f"{subject} has {slot} = {parameter!r}, which its signature lacks.")
    traits = [trait for flag, trait in _TRAITS_BY_FLAG.items() if declaration.get(flag)]
    traits += ["reader"] if "path" in data else []
    entry = declare(name, roles[effect], signature, traits=" ".join(traits))[0]
    return replace(entry, data={slot: (parameter,) for slot, parameter in data.items()})
