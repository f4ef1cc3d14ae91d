"""Model persistence: `save`, `load` and the checklist."""

from heldout.store.unseen import unseen_rows

__all__ = ["unseen_rows"]
