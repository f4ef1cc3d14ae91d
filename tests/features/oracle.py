"""Row-by-row reference implementations of the builders, in exact arithmetic."""

import statistics
from fractions import Fraction


def select_window(rows, row, key_columns, window, delay, candidates=None):
    """Return the rows in the window of `row`, or None if it lacks a key."""
    if any(row[key] is None for key in [*key_columns, "t"]):
        return None
    end = row["t"] - delay
    return [
        other
        for other in (rows if candidates is None else candidates)
        if other["t"] is not None
        and other["t"] < end
        and (window is None or other["t"] >= end - window)
        and all(other[key] == row[key] for key in key_columns)
    ]


def compute_statistic(history, stat):
    values = [Fraction(other["x"]) for other in history if other["x"] is not None]
    min_count = {"count": 0, "sum": 0, "std": 2}.get(stat, 1)
    function = {"count": len, "sum": sum, "min": min, "max": max}.get(stat)
    function = function or {"mean": statistics.mean, "std": statistics.stdev}[stat]
    return float(function(values)) if len(values) >= min_count else None


def compute_frequency(history, row, window, delay):
    if window is not None:
        return len(history) / window
    return (
        len(history) / (row["t"] - delay - min(other["t"] for other in history))
        if history
        else None
    )


def compute_time_since_last(history, row):
    return row["t"] - max(other["t"] for other in history) if history else None


def compute_share(history, row):
    if not history or row["kind"] is None:
        return None
    return sum(other["kind"] == row["kind"] for other in history) / len(history)


def compute_peer_mean(history, row):
    if row["id"] is None:
        return None
    return compute_statistic(
        [other for other in history if other["id"] not in (None, row["id"])], "mean"
    )


def get_latest_x(history):
    return sorted(history, key=lambda other: other["t"])[-1]["x"] if history else None
