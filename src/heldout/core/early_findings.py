"""Findings that are known before a command's report is complete."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from heldout.core.report import Finding

FindingSubscriber = Callable[[Sequence[Finding]], None]

_subscriber: ContextVar[FindingSubscriber | None] = ContextVar("subscriber", default=None)


def publish_early_findings(findings: Sequence[Finding]) -> None:
    if findings and (subscriber := _subscriber.get()):
        subscriber(findings)


@contextmanager
def subscribe_to_early_findings(subscriber: FindingSubscriber) -> Iterator[None]:
    token = _subscriber.set(subscriber)
    try:
        yield
    finally:
        _subscriber.reset(token)
