"""User-facing exceptions."""

from collections.abc import Iterable


class HeldoutError(ValueError):
    """Invalid input. The message names the cause and how to fix it."""


class LeakError(AssertionError):
    """Raised by `Report.raise_for_leaks`."""


def suggest_name(name: str, candidates: Iterable[str]) -> str:
    """Return " Did you mean ...?" with the closest candidate, or "" if none is close."""
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in candidates}
    # A shared file extension alone would make any two short names close.
    cutoff = 0.75 if "." in name[-9:] else 0.5
    matches = get_close_matches(name.casefold(), by_folded, n=1, cutoff=cutoff)
    return f" Did you mean {by_folded[matches[0]]!r}?" if matches else ""
