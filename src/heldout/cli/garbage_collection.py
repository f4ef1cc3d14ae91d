"""Garbage collector settings for a command whose process is heldout's own."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_PER_COLLECTION = 200_000


@contextmanager
def defer_garbage_collection() -> Iterator[None]:
    """Collect rarely: most objects are imported modules."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
