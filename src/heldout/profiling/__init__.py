"""Samples, column profiles, and the detection of ids and times."""
