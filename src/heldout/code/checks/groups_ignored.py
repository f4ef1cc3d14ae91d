"""`groups-ignored`: a splitter or an inner cross-validation ignored the groups passed to it."""

from collections.abc import Iterator

from heldout.code.checks.context import EvaluationIndex
from heldout.code.checks.messages import build_trace
from heldout.code.checks.suggestions import suggest_group_folds
from heldout.core.report import Finding
from heldout.rules.groups_ignored import GROUPS_IGNORED

PASS_MESSAGES = {GROUPS_IGNORED.id: "No splitter dropped the groups that it was given."}


def find_leaks(index: EvaluationIndex) -> Iterator[Finding]:
    # Without an evaluation, the folds affect no score.
    for site, splitter, is_inner in index.graph.ignored_groups if index.contexts else ():
        location = site.format_location()
        message = f"Groups are passed on {location}, but {splitter} ignores them"
        fix = "Use a splitter that keeps each group whole, such as GroupKFold or heldout.Folds."
        if is_inner:
            message = f"The outer folds on {location} are grouped, but the search uses {splitter}"
            fix = "Give the search a grouped splitter too, and pass the groups on to it."
        yield Finding(
            GROUPS_IGNORED.id,
            "leak",
            f"{message}, so one group can be on both sides of a fold.",
            fix,
            location=site.location,
            code=None if is_inner else suggest_group_folds(site),
            evidence=build_trace(("groups dropped here", site)),
        )
