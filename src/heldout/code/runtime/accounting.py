"""Accounts for each executed evaluation: disjoint from training, overlapping, or unknown."""

import ast
from collections import Counter
from collections.abc import Container, Iterable

from heldout.code.checks import PASS_MESSAGES
from heldout.code.checks.context import EvaluationContext
from heldout.code.graph.sites import Site
from heldout.code.reporting import UnknownCall
from heldout.code.runtime.calls import TracedCall
from heldout.core.report import EvaluationCounts

UNKNOWN_MODEL = "the model is unknown"
UNFITTED_MODEL = "no training call could be traced to its model"
UNKNOWN_ROWS = "the rows that it uses are unknown"
UNKNOWN_PREDICTIONS = "its predictions could not be traced to a model"

_RELATION_ORDER = ("disjoint", "overlapping", "unknown")


class EvaluationLedger:
    """The evaluation calls that were executed and recorded nothing, by syntax node."""

    def __init__(self) -> None:
        self._failures: dict[ast.AST | None, tuple[Site, str]] = {}
        self._unfitted_sites: dict[int, list[Site]] = {}

    def record_failure(self, call: TracedCall, reason: str) -> None:
        call.is_accounted = True
        self._failures.setdefault(call.site.node, (call.site, reason))

    def record_unfitted(self, call: TracedCall, model: object) -> None:
        """Record an evaluation of `model`, which is harmless if `model` is trained later."""
        call.is_accounted = True
        sites = self._unfitted_sites.setdefault(id(model), [])
        if call.site not in sites:
            sites.append(call.site)

    def record_training(self, model: object) -> None:
        self._unfitted_sites.pop(id(model), None)

    def clear(self) -> None:
        self._failures.clear()
        self._unfitted_sites.clear()

    def summarize(
        self, contexts: Iterable[EvaluationContext], untracked: Container[EvaluationContext]
    ) -> tuple[EvaluationCounts, list[UnknownCall]]:
        """Count each call by its worst outcome. The rows of `untracked` contexts are unknown."""
        unfitted = (site for sites in self._unfitted_sites.values() for site in sites)
        failures = {site.node: (site, UNFITTED_MODEL) for site in unfitted} | self._failures
        # The score of an unknown prediction is not a second evaluation.
        failures = {
            node: failure for node, failure in failures.items() if failure[1] != UNKNOWN_PREDICTIONS
        } or failures
        relations = dict.fromkeys(failures, "unknown")
        for context in contexts:
            relation = "overlapping" if context.overlap_rows else "disjoint"
            if context in untracked:
                relation = "unknown"
            node = context.prediction.site.node
            relations[node] = max(
                relation, relations.get(node, relation), key=_RELATION_ORDER.index
            )
        counts = Counter(relations.values())
        calls = [
            UnknownCall(
                "code",
                f"This evaluation was not followed: {reason}.",
                site.location,
                (*PASS_MESSAGES,),
            )
            for site, reason in failures.values()
        ]
        return EvaluationCounts(*(counts[relation] for relation in _RELATION_ORDER)), calls
