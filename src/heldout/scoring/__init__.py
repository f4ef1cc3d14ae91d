"""Honest scores: `evaluate`, the audit's ablation, their intervals, and the overlap curve."""
