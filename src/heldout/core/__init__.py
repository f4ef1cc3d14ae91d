"""Shared types and helpers. This package imports the standard library only."""
