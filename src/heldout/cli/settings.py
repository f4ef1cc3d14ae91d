"""Option defaults from `[tool.heldout]` in the nearest `pyproject.toml`."""

import os
import tomllib
from pathlib import Path
from typing import Any

import click

from heldout.core.errors import HeldoutError, suggest_name
from heldout.core.patterns import AnchoredPattern

_CALLS = "calls"


def load_command_defaults(name: str, commands: click.Group) -> dict[str, Any]:
    """Return the shared settings, overridden by `[tool.heldout.<name>]`, by parameter name."""
    path, settings = find_settings()
    if not path:
        return {}
    context = click.get_current_context()
    command_names = commands.list_commands(context)
    specific = settings.get(name, {})
    shared = {key: value for key, value in settings.items() if key not in (*command_names, _CALLS)}
    options = _get_options(commands.get_command(context, name))
    known_keys = set(options)
    if shared.keys() - known_keys:  # Only then are the other commands imported.
        for other in command_names:
            known_keys.update(_get_options(commands.get_command(context, other)))
    for key in (shared.keys() - known_keys) | (specific.keys() - options.keys()):
        suggestion = suggest_name(key, known_keys)
        raise HeldoutError(f"{path}: [tool.heldout] has no setting {key!r}.{suggestion}")
    return {
        str(option.name): _convert_setting(option, value, path)
        for key, value in (shared | specific).items()
        if (option := options.get(key))
    }


def _convert_setting(option: click.Option, value: Any, settings_path: Path) -> Any:
    """Return the option's default, with paths and patterns relative to the settings file."""
    directory = settings_path.parent
    if option.metavar == "PATTERN:RULE":
        if not isinstance(value, dict):
            raise HeldoutError(f"{settings_path}: per-file-ignores must map patterns to rules.")
        return [
            (AnchoredPattern(pattern, directory), str(rule_id))
            for pattern, rule_ids in value.items()
            for rule_id in (rule_ids if isinstance(rule_ids, list) else [rule_ids])
        ]
    values = value if option.multiple and isinstance(value, list) else [value]
    if option.metavar == "PATTERN":
        values = [AnchoredPattern(str(item), directory) for item in values]
    elif isinstance(option.type, click.Path) or option.metavar in ("FILE", "DIR", "PATH"):
        values = [_resolve_path(str(item), directory) for item in values]
    return values if option.multiple else values[0]


def _resolve_path(path: str, directory: Path) -> str:
    if path.startswith("~") or "://" in path or directory == Path.cwd():
        return path
    return os.path.join(os.path.relpath(directory), path)


def use_declared_calls() -> None:
    """Add `[[tool.heldout.calls]]` to the catalogue until the current command ends."""
    from heldout.code.catalogue import use_entries
    from heldout.code.catalogue.user_entries import parse_user_entries

    path, settings = find_settings()
    calls = settings.get(_CALLS, [])
    try:
        entries = parse_user_entries(calls if isinstance(calls, list) else [calls])
    except HeldoutError as error:
        raise HeldoutError(f"{path}: {error}") from error
    click.get_current_context().with_resource(use_entries(entries))


def find_settings() -> tuple[Path | None, dict[str, Any]]:
    """Return the nearest `pyproject.toml` that has a `[tool.heldout]` table, and that table."""
    for directory in (Path.cwd(), *Path.cwd().parents):
        path = directory / "pyproject.toml"
        if path.is_file():
            try:
                document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            except ValueError as error:
                raise HeldoutError(f"{path} is not valid TOML: {error}.") from error
            if settings := document.get("tool", {}).get("heldout"):
                return path, settings
    return None, {}


def _get_options(command: click.Command | None) -> dict[str, click.Option]:
    return {
        flag.removeprefix("--"): option
        for option in (command.params if command else ())
        if isinstance(option, click.Option)
        for flag in option.opts
    }
