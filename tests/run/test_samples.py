"""Samples that a loop builds, beyond the number of passes that are traced."""

import pytest

PRELUDE = """
import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
rng = np.random.default_rng(0)
def score(X, y, is_test):
    X = X.reshape(len(X), -1)
    return Ridge().fit(X[~is_test], y[~is_test]).score(X[is_test], y[is_test])
"""
CODE_RULES = [
    "--select=look-ahead",
    "--select=time-overlap",
    "--select=resample-before-split",
    "--select=fit-before-split",
    "--select=refit-on-test",
    "--select=scored-on-training-rows",
]

COPIES = """
images, rows = rng.normal(size=(500, 3, 3)), []
def add_noise(image):
    return image + rng.normal(0, 0.01, image.shape)
for {header}:
    rows.append({row})
    for _ in range({copy_count}):
        rows.append(add_noise({row}))
positions = np.arange(len(rows))
score(np.array(rows), rng.normal(size=len(rows)), {is_test})
"""


@pytest.mark.parametrize(
    ("header", "row"), [("image in images", "image"), ("index in range(500)", "images[index]")]
)
@pytest.mark.parametrize(
    ("copy_count", "is_test", "expected"),
    [
        (0, "positions % 5 == 0", []),
        (4, "positions >= 2000", []),
        (1, "(positions % 4 == 0) | (positions >= 900)", [("resample-before-split", 275)]),
    ],
    ids=["no copies", "copies on one side", "copies on both sides"],
)
def test_appended_copies(trace_findings, header, row, copy_count, is_test, expected):
    code = COPIES.format(header=header, row=row, copy_count=copy_count, is_test=is_test)
    assert trace_findings(PRELUDE + code, *CODE_RULES) == expected


WINDOWS = """
series, inputs, targets = rng.normal(size=1000).cumsum(), [], []
for start in range(980):
    window = series[start : start + 20]
    inputs.append({features})
    targets.append(window[15:].mean())
positions = np.arange(980)
score(np.array(inputs), np.array(targets), {is_test})
"""


@pytest.mark.parametrize(
    ("features", "is_test", "expected"),
    [
        ("window[:15]", "positions >= 800", []),
        ("window[:15] - window[:15].mean()", "positions >= 800", []),
        ("[window[:15].min(), window[:15].std()]", "positions >= 800", []),
        ("(window - window.mean())[:15]", "positions >= 800", [("look-ahead", None)]),
        ("window[:15]", "positions % 10 == 0", [("time-overlap", 98)]),
    ],
)
def test_windows_of_one_series(trace_findings, features, is_test, expected):
    code = WINDOWS.format(features=features, is_test=is_test)
    assert trace_findings(PRELUDE + code, *CODE_RULES) == expected


@pytest.mark.parametrize(
    ("is_test", "expected"),
    [
        ("positions >= 600", []),
        ("positions % 100 >= 80", []),
        ("positions % 4 == 0", [("time-overlap", 200)]),
    ],
    ids=["by trial", "by time in each trial", "interleaved"],
)
def test_windows_of_several_signals(trace_findings, is_test, expected):
    code = f"""
features = []
for number, signal in enumerate(rng.normal(size=(8, 216))):
    for start in range(0, 200, 2):
        features.append(np.abs(np.fft.rfft(signal[start : start + 16])))
positions = np.arange(800)
score(np.array(features), rng.normal(size=800), {is_test})
"""
    assert trace_findings(PRELUDE + code, *CODE_RULES) == expected


def test_irregular_loop_is_unchecked_after_the_pass_limit(run):
    code = """
rows = [row * 2 for row in rng.normal(size=(2000, 3)) if rng.random() < 0.5]
score(np.array(rows), rng.normal(size=len(rows)), np.arange(len(rows)) > 700)
"""
    report = run(PRELUDE + code, *CODE_RULES)
    assert report["passed"] == []
