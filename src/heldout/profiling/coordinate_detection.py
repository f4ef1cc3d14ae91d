"""Detection of column pairs that hold a latitude and a longitude."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from heldout.keys.coordinates import CoordinateKey, find_valid_degrees
from heldout.profiling.column import ColumnProfile
from heldout.profiling.column_names import split_words

# The words for the north axis and for the east axis. Only the first pair implies degrees.
_GEOGRAPHIC_WORDS = (
    re.compile(r"\w*latt?itude?|(?:dec|gps|geo|x)?lat(?:dd|deg)?"),
    re.compile(r"\w*longt?itude?|(?:dec|gps|geo|x)?(?:lon|long|lng)(?:dd|deg)?"),
)
_PLANAR_WORDS = (re.compile(r"y|ycoord"), re.compile(r"x|xcoord"))
_PROJECTED_WORDS = (re.compile(r"northings?"), re.compile(r"eastings?"))
_POSITION_PATTERN = re.compile(r"coord|utm|geo|gps|wgs")
_MIN_VALID_SHARE = 0.95
_MIN_DISTINCT_VALUES = 3


def find_coordinate_candidates(
    columns: Sequence[ColumnProfile],
) -> tuple[list[CoordinateKey], list[CoordinateKey]]:
    """Return the pairs in degrees, and those that are named as coordinates but hold other units."""
    usable = [c for c in columns if not c.is_date and c.distinct_count >= _MIN_DISTINCT_VALUES]
    in_degrees: list[CoordinateKey] = []
    others: list[CoordinateKey] = []
    for north, east in _pair_by_stem(usable, _GEOGRAPHIC_WORDS):
        keys = in_degrees if _are_degrees(north, east) else others
        keys.append(CoordinateKey((north.name, east.name)))
    for north, east in _pair_by_stem(usable, _PLANAR_WORDS):
        if _are_degrees(north, east) and _are_regional_degrees(north, east):
            in_degrees.append(CoordinateKey((north.name, east.name)))
        elif _POSITION_PATTERN.search(north.name.lower()):
            others.append(CoordinateKey((north.name, east.name)))
    others += (CoordinateKey((n.name, e.name)) for n, e in _pair_by_stem(usable, _PROJECTED_WORDS))
    return in_degrees, others


def _pair_by_stem(
    columns: Sequence[ColumnProfile], patterns: Sequence[re.Pattern[str]]
) -> Iterator[tuple[ColumnProfile, ColumnProfile]]:
    """Pair pickup_lat with pickup_lon, and lat2 with lon2."""
    by_stem: dict[tuple[str, ...], dict[int, ColumnProfile]] = {}
    for column in columns:
        words = split_words(column.name)
        for axis, pattern in enumerate(patterns):
            if len(stem := [word for word in words if not pattern.fullmatch(word)]) < len(words):
                key = (*stem, *re.findall(r"\d+", column.name))
                by_stem.setdefault(key, {}).setdefault(axis, column)
    for axes in by_stem.values():
        if len(axes) == 2 and axes[0] is not axes[1]:
            yield axes[0], axes[1]


def _are_degrees(north: ColumnProfile, east: ColumnProfile) -> bool:
    is_present = ~(north.missing | east.missing)
    if not (north.is_number and east.is_number and is_present.any()):
        return False
    return bool(
        find_valid_degrees(north.numbers, east.numbers)[is_present].mean() > _MIN_VALID_SHARE
    )


def _are_regional_degrees(north: ColumnProfile, east: ColumnProfile) -> bool:
    """Tell degrees from other numbers named x and y: they are precise, and far from (0, 0)."""
    pair = north.finite_values, east.finite_values
    is_precise = all(np.mean(values.round(3) != values) > 0.5 for values in pair)
    spread = max(np.subtract(*np.percentile(values, [90, 10])) for values in pair)
    return bool(is_precise and np.hypot(*map(np.median, pair)) > max(10, 5 * spread))
