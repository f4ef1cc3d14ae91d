"""Splits that keep groups together and time in order."""
