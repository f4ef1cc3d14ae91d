"""The effect test, against planted effects and its null distribution."""

import numpy as np
import pytest

from heldout.profiling.column import ColumnProfile
from heldout.profiling.effect import measure_column_effect, measure_key_effect
from heldout.profiling.surrogate import RidgeSurrogate
from heldout.profiling.target import TargetProfile


def fit_surrogate(target, **features):
    columns = [ColumnProfile.from_values(name, values) for name, values in features.items()]
    profile = TargetProfile(ColumnProfile.from_values("y", target), "regression")
    return RidgeSurrogate(profile, columns)


def test_respecting_a_key_costs_its_share_of_the_variance():
    random, groups = np.random.default_rng(0), np.arange(4000) % 200
    x, noise, levels = random.normal(size=(3, 4000))
    surrogate = fit_surrogate(x + noise + levels[groups], x=x)
    effect = measure_key_effect(surrogate, groups)
    assert (effect.score, effect.honest_score) == pytest.approx((2 / 3, 1 / 3), abs=0.05)
    assert effect.p_value < 1e-9
    assert measure_key_effect(surrogate, groups, excluded_codes=groups).drop == 0


def test_withholding_a_column_costs_its_share_of_the_variance():
    x, z, unrelated, noise = np.random.default_rng(0).normal(size=(4, 4000))
    surrogate = fit_surrogate(x + z + noise, x=x, z=z, unrelated=unrelated)
    effect = measure_column_effect(surrogate, ["z"])
    assert (effect.score, effect.honest_score) == pytest.approx((2 / 3, 1 / 3), abs=0.04)
    assert effect.p_value < 1e-9
    assert measure_column_effect(surrogate, ["unrelated"]).p_value > 0.05


def test_a_key_without_an_effect_is_rarely_significant():
    p_values = []
    for seed in range(400):
        x, noise = np.random.default_rng(seed).normal(size=(2, 200))
        surrogate = fit_surrogate(x + noise, x=x)
        p_values.append(measure_key_effect(surrogate, np.arange(200) // 25).p_value)
    assert np.mean(np.array(p_values) < 0.05) <= 0.09
