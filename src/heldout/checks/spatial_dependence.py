"""Whether neighbouring rows are alike: the effect test, on spatial blocks of two sizes."""

from dataclasses import dataclass

import numpy as np

from heldout.checks.context import CheckContext
from heldout.keys.components import find_components
from heldout.keys.coordinates import CoordinateKey, encode_locations, find_valid_degrees
from heldout.keys.distances import LocationIndex, find_neighbours
from heldout.keys.factorize import MISSING, Array, factorize_sorted
from heldout.profiling.autocorrelation import LocationSample, estimate_autocorrelation_range
from heldout.profiling.effect import Effect, measure_key_effect
from heldout.profiling.significance import is_significant
from heldout.splitting.blocks import assign_blocks

# A weaker correlation between the errors of neighbours does not move a score.
_MIN_CORRELATION = 0.05
_MIN_LOCATIONS = 10
_BLOCK_SIZE_COUNT = 2


@dataclass(frozen=True)
class SpatialDependence:
    """`locations` are the sample's. `effect` is None if there are too few of them to test."""

    key: CoordinateKey
    locations: Array
    effect: Effect | None = None
    is_significant: bool = False

    def estimate_range(self, context: CheckContext) -> float:
        """Return the range of the target's autocorrelation in metres."""
        sample = LocationSample.from_locations(self.locations)
        targets = context.sample.get_columns(filter(None, [context.target]))
        means = [mean for target in targets for mean in sample.average_by_location(target.values)]
        return estimate_autocorrelation_range(sample, means)


def measure_spatial_dependence(
    context: CheckContext, key: CoordinateKey, groups: Array | None, key_count: int
) -> SpatialDependence:
    """Pairs of rows within one of `groups` are excluded: their similarity is group leakage."""
    locations = _encode_sample(context, key)
    is_located = locations != MISSING
    index = LocationIndex(locations[is_located])
    if len(index.locations) < _MIN_LOCATIONS or context.target is None:
        return SpatialDependence(key, locations)
    neighbourhoods = np.full(len(locations), MISSING)
    neighbourhoods[is_located] = _link_nearest_neighbours(index.points)[index.codes]
    blocks = assign_blocks(locations, None, LocationSample.from_locations(locations), 0, None, 5)
    effects = [
        measure_key_effect(context.surrogate, codes, groups, withheld=key.columns)
        for codes in (neighbourhoods, blocks.codes)
    ]
    significant = [
        effect
        for effect in effects
        if is_significant(effect.p_value, _BLOCK_SIZE_COUNT * key_count)
        and effect.correlation >= _MIN_CORRELATION
    ]
    strongest = max(significant or effects, key=lambda effect: effect.correlation)
    return SpatialDependence(key, locations, strongest, bool(significant))


def _encode_sample(context: CheckContext, key: CoordinateKey) -> Array:
    degrees = [column.numbers for column in context.sample.get_columns(key.columns)]
    if not (is_valid := find_valid_degrees(*degrees)).any():
        return np.full(len(is_valid), MISSING)
    return encode_locations([np.where(is_valid, values, np.nan) for values in degrees], key.columns)


def _link_nearest_neighbours(points: Array) -> Array:
    """Return the components of the nearest-neighbour graph, which have about three points each."""
    _, nearest = find_neighbours(points, points, 2)
    return factorize_sorted(find_components(len(nearest), np.arange(len(nearest)), nearest))
