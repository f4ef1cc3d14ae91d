"""One module per rule: its id, its explanation and examples, and the commands that report it."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import NamedTuple

from heldout.core.errors import HeldoutError, suggest_name

_COMMANDS = ("audit", "lint", "run", "check", "check_lookahead")


class Rule(NamedTuple):
    """`setup` followed by `wrong`, or by `right`, is a whole program. `lesson` names a demo."""

    id: str
    title: str
    commands: tuple[str, ...]
    meaning: str
    setup: str
    wrong: str
    right: str
    bias: str
    lesson: str

    def to_markdown(self) -> str:
        def format_block(heading: str, code: str) -> str:
            return f"{heading}:\n\n```python\n{code.strip()}\n```"

        return "\n\n".join(
            [
                f"**{self.title}.** {self.meaning}",
                format_block("Given", self.setup),
                format_block("Wrong", self.wrong),
                format_block("Right", self.right),
                f"**How large is the bias?** {self.bias}",
            ]
        )


@cache
def get_rules(command: str | None = None) -> tuple[Rule, ...]:
    """Return the rules of this package, or only those that `command` reports.

    They are sorted by the first command that reports them, then by id.
    """
    modules = (import_module(f"{__name__}.{info.name}") for info in iter_modules(__path__))
    rules = {item for module in modules for item in vars(module).values() if isinstance(item, Rule)}
    selected = (item for item in rules if command is None or command in item.commands)
    return tuple(sorted(selected, key=lambda item: (_COMMANDS.index(item.commands[0]), item.id)))


def get_rule_ids() -> list[str]:
    return [item.id for item in get_rules()]


def get_rule(rule_id: str) -> Rule:
    for item in get_rules():
        if item.id == rule_id:
            return item
    raise HeldoutError(f"There is no rule {rule_id!r}.{suggest_name(rule_id, get_rule_ids())}")
