import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def visits():
    """Forty customers with ten visits each. `trait` tells who they are; `x` is honest signal."""
    rng = np.random.default_rng(0)
    customer = rng.permutation(np.repeat(np.arange(40), 10))
    x = rng.normal(size=400)
    amount = x + 2 * rng.normal(size=40)[customer] + 0.3 * rng.normal(size=400)
    return pd.DataFrame(
        {
            "customer": [f"c{number:02}" for number in customer],
            "day": np.datetime64("2024-01-01", "us") + rng.integers(90, size=400).astype("m8[D]"),
            "x": x,
            "trait": rng.normal(size=40)[customer],
            "amount": amount,
            "bought": (amount > 0).astype(int),
        }
    )


@pytest.fixture
def amounts(visits):
    return visits.drop(columns="bought")


@pytest.fixture
def purchases(visits):
    return visits.drop(columns=["amount", "day"])
