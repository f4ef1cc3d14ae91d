"""Coordinate keys. A location is one int64 code for a latitude and a longitude, to about 1 cm."""

import re
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np

from heldout.core.errors import HeldoutError
from heldout.keys.factorize import MISSING, Array, is_missing
from heldout.keys.frames import select_key_columns
from heldout.keys.partitions import KEY
from heldout.tables.engines.base import Frame
from heldout.tables.table import PART, ROW, Table

_STEPS_PER_DEGREE = 10**7
_LONGITUDE_STEPS = 360 * _STEPS_PER_DEGREE
_BOUNDS = {"latitude": (-90, 90), "longitude": (-180, 360)}
_METRES_PER_UNIT = {"m": 1.0, "km": 1_000.0, "mi": 1_609.344}


@dataclass(frozen=True)
class CoordinateKey:
    """A latitude column and a longitude column in degrees, and a `buffer` such as "10km"."""

    columns: tuple[str, ...]
    buffer: str | None = None

    @property
    def name(self) -> str:
        """The key in the syntax of `--coordinates`."""
        return ",".join(self.columns)

    def to_frame(self, table: Table) -> Frame:
        """Return ROW, PART and KEY of every row."""
        table = select_key_columns(table, self.columns)
        return table.frame.select(ROW, PART, self.to_expression(table).alias(KEY))

    def to_expression(self, table: Table) -> nw.Expr:
        """Return the codes of `encode_locations`, with MISSING for degrees out of bounds."""
        is_valid = find_valid_degrees(*map(table.col, self.columns))
        latitude, longitude = (
            ((table.col(name).cast(nw.Float64) + offset) * _STEPS_PER_DEGREE + 0.5)
            .floor()
            .cast(nw.Int64)
            for name, offset in zip(self.columns, (90, 360), strict=True)
        )
        code = latitude * _LONGITUDE_STEPS + longitude % _LONGITUDE_STEPS
        return nw.when(is_valid).then(code).fill_null(MISSING)


def parse_coordinates(value: Any) -> tuple[Any, ...]:
    """Normalize None, "lat,lon" or a pair of column names or positions to a tuple."""
    if value is None:
        return ()
    keys = [name.strip() for name in value.split(",")] if isinstance(value, str) else value
    is_pair = isinstance(keys, list | tuple) and len(keys) == 2
    if not (is_pair and all(isinstance(key, str | Integral) for key in keys) and len({*keys}) == 2):
        given = repr(value) if is_pair or isinstance(value, str) else f"a {type(value).__name__}"
        raise HeldoutError(
            "coordinates must name two columns, latitude and then longitude, as in 'lat,lon', "
            f"not {given}."
        )
    return tuple(keys)


def parse_buffer(value: Any, has_coordinates: bool = True) -> float | None:
    """Return a distance such as "10km" in metres, or None if `value` is None."""
    if value is None:
        return None
    if not has_coordinates:
        raise HeldoutError("buffer needs coordinates, as in coordinates='lat,lon'.")
    match = re.fullmatch(r"(\d*\.?\d+) *(m|km|mi)|0", str(value).strip().lower())
    if not match:
        raise HeldoutError(
            f"Cannot read the buffer {value!r}. Give a distance with a unit: 500m, 10km or 5mi."
        )
    return float(match[1]) * _METRES_PER_UNIT[match[2]] if match[1] else 0.0


def resolve_coordinate_key(table: Table, coordinates: Any, buffer: Any = None) -> CoordinateKey:
    """Find the columns, and check that they hold degrees."""
    columns = tuple(table.find_column(name) for name in parse_coordinates(coordinates))
    schema = table.frame.collect_schema()
    for name, role in zip(columns, _BOUNDS, strict=True):
        column = table.col(name)
        query = table.frame.select(low=column.min(), high=column.max())
        ((low, high),) = table.engine.fetch_rows(query)
        if low is not None and not schema[table.fields[name]].is_numeric():
            raise HeldoutError(f"The {role} {name!r} must hold numbers, not {str(high)[:40]!r}.")
        _check_bounds(name, role, low, high)
    return CoordinateKey(columns, buffer)


def find_valid_degrees(latitude: Any, longitude: Any) -> Any:
    """Test two arrays or expressions for degrees that are both within their bounds."""
    (south, north), (west, east) = _BOUNDS.values()
    return (latitude >= south) & (latitude <= north) & (longitude >= west) & (longitude <= east)


def encode_locations(columns: list[Array], names: tuple[Any, ...]) -> Array:
    """Return each row's location code, or MISSING. `columns` are latitudes and longitudes."""
    steps, lacks_location = [], np.zeros(len(columns[0]), dtype=bool)
    for values, name, role, offset in zip(columns, names, _BOUNDS, (90, 360), strict=True):
        try:
            if values.dtype.kind in "mM":
                raise TypeError("it holds times")
            degrees = np.ma.filled(values.astype(np.float64, copy=False), np.nan)
        except (TypeError, ValueError) as error:
            raise HeldoutError(f"The {role} {name!r} must hold numbers: {error}.") from error
        mask = is_missing(degrees)
        present = degrees[~mask] if mask.any() else degrees
        _check_bounds(
            name, role, *((present.min(), present.max()) if len(present) else (None,) * 2)
        )
        lacks_location |= mask
        degrees = np.where(mask, 0, degrees) if mask.any() else degrees
        steps.append(((degrees + offset) * _STEPS_PER_DEGREE + 0.5).astype(np.int64))
    codes = steps[0] * _LONGITUDE_STEPS + steps[1] % _LONGITUDE_STEPS
    codes[lacks_location] = MISSING
    return codes


def decode_locations(locations: Array) -> tuple[Array, Array]:
    """Return latitudes, and longitudes from 0 to 360."""
    latitude_steps = locations // _LONGITUDE_STEPS
    longitude_steps = locations - latitude_steps * _LONGITUDE_STEPS
    return latitude_steps / _STEPS_PER_DEGREE - 90, longitude_steps / _STEPS_PER_DEGREE


def _check_bounds(name: Any, role: str, low: float | None, high: float | None) -> None:
    if low is None or high is None:
        raise HeldoutError(f"The {role} {name!r} is missing in every row.")
    minimum, maximum = _BOUNDS[role]
    if not (minimum <= low and high <= maximum):
        raise HeldoutError(
            f"The {role} {name!r} runs from {low:g} to {high:g}, outside {minimum} to {maximum}. "
            "Give latitude first and longitude second, both in degrees."
        )
