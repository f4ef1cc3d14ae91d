"""Automatic fixes for `heldout lint --fix`."""
