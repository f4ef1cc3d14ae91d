"""Formatting of names, counts and numbers in messages."""

import math
import re
from collections.abc import Sequence
from typing import TypeGuard

# Control characters, line separators, bidirectional controls, lone surrogates and noncharacters.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def format_names(names: Sequence[str], max_count: int = 8) -> str:
    """Join `names` as in "a, b and c", or "a, b and 3 more" beyond `max_count` names."""
    items = list(names[:max_count])
    if len(names) > max_count:
        items.append(f"{len(names) - max_count:,} more")
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def format_percent(share: float) -> str:
    """Format `share` as a percentage. A share below 1 is never rounded up to 100%."""
    return f"{min(share, 0.999):.1%}" if 0.99 < share < 1 else f"{share:.0%}"


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """Format a count with its noun, as in "1 row" and "1,200 rows"."""
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"


def format_number(value: float | None, reference: float = 0) -> str:
    """Format `value` with three decimals, or as "-" if it is not finite.

    A large value gets fewer decimals. If `value` and `reference` are both below 0.01, it gets more.
    """
    if not is_finite(value):
        return "-"
    magnitude = max(abs(value), min(1, abs(reference)) if is_finite(reference) else 0) or 1
    if not 1e-6 <= magnitude < 1e9:
        return f"{value:.2e}"
    if magnitude < 0.01:
        return f"{value:z.{1 - math.floor(math.log10(magnitude))}f}"
    return f"{value:z,.{0 if magnitude >= 1000 else 1 if magnitude >= 100 else 3}f}"


def is_finite(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[: max_length - 3] + "..."


def escape_unprintable(text: str) -> str:
    """Backslash-escape line breaks and every character that could control a display."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def format_distance(metres: float) -> str:
    """Format to two significant digits, in the syntax of `--buffer`."""
    rounded = float(f"{metres:.2g}")
    return f"{rounded / 1000:g}km" if rounded >= 1000 else f"{round(rounded, 2):g}m"
