"""Progress messages from long operations. The subscriber decides how to show them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_subscriber: ContextVar[Callable[[str], None] | None] = ContextVar("subscriber", default=None)


def report_progress(message: str) -> None:
    if subscriber := _subscriber.get():
        subscriber(message)


@contextmanager
def subscribe_to_progress(subscriber: Callable[[str], None]) -> Iterator[None]:
    token = _subscriber.set(subscriber)
    try:
        yield
    finally:
        _subscriber.reset(token)
