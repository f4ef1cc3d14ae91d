"""Each printed correction is pasted into its program, which must then run and be clean."""

import re
from pathlib import Path

import pytest

import heldout

PRELUDE = """\
import numpy as np, pandas as pd
from imblearn.over_sampling import SMOTE
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, precision_recall_curve
from sklearn.model_selection import KFold, cross_val_score, train_test_split
from sklearn.preprocessing import StandardScaler
table = pd.read_csv("table.csv")
data, labels, model = table[["a", "b"]], table["y"], LogisticRegression()
"""
SPLIT = "old, new, y_old, y_new = train_test_split(\n    data, labels, random_state=0\n)\n"
SCORE = "print(model.fit(old, y_old).score(new, y_new))\n"
FOLDS = "print(cross_val_score(model, data, labels).mean())\n"
BY_TIME = """
table = table.dropna()
train, test = table[table.day < 150], table[table.day >= 150]
print(Ridge().fit(train[["a", "f"]], train.v).score(test[["a", "f"]], test.v))
"""
CODE_RULES = """fit-before-split labels-before-split resample-before-split refit-on-test look-ahead
time-overlap groups-ignored scored-on-training-rows tuned-on-test target-leak""".split()  # noqa: SIM905

CORRECTED_PROGRAMS = {
    "scaler": "scaler = StandardScaler()\ndata = scaler.fit_transform(data)\n" + SPLIT + SCORE,
    "unnamed step": 'data = StandardScaler().fit_transform(table[["a", "b"]])\n' + SPLIT + SCORE,
    "selection": "data = SelectKBest(k=1).fit_transform(data, labels)\n" + SPLIT + SCORE,
    "selection in folds": "data = SelectKBest(k=1).fit_transform(data, labels)\n" + FOLDS,
    "oversampling": "data, labels = SMOTE().fit_resample(data, labels)\n" + SPLIT + SCORE,
    "oversampling in folds": "data, labels = SMOTE().fit_resample(data, labels)\n" + FOLDS,
    "function": "def main(data):\n    data = StandardScaler().fit_transform(data)\n"
    "    return cross_val_score(model, data, labels)\nprint(main(data))\n",
    "refit": SPLIT + "scaler = StandardScaler()\nold = scaler.fit_transform(old)\n"
    "new = StandardScaler().fit_transform(new)\n" + SCORE,
    "groups": "print(cross_val_score(model, data, labels, groups=table.g, cv=KFold(3)))\n",
    "shuffled lags": 'table["f"] = table.b.shift(1)\ntable = table.dropna()\n'
    'data, labels = table[["f"]], table["y"]\n' + SPLIT + SCORE,
    "lead": 'table["f"] = np.abs(\n    table.groupby("g").b.shift(-2)\n)' + BY_TIME,
    "difference": 'table["f"] = table.b.diff(-1)' + BY_TIME,
    "centred": 'table["f"] = table.b.rolling(5, center=True).mean()' + BY_TIME,
    "centred by position": 'table["f"] = table.b.rolling(5, 1, True).mean()' + BY_TIME,
    "backward fill": 'table["f"] = table.gaps.bfill()' + BY_TIME,
}
PROGRAMS_WITH_ADVICE = {
    "statistic": "data = data - data.mean()\n" + SPLIT + SCORE,
    "output used later": "data = StandardScaler().fit_transform(data)\n"
    + (SPLIT + SCORE + "print(data[:, 0].max())\n"),
    "nulls are kept": 'table["f"] = table.gaps.bfill().fillna(0)\n'
    "print(cross_val_score(Ridge(), table[['f']], table.v))\n",
    "inclusive window": 'table["f"] = table.groupby("g")["v"].transform(\n'
    "    lambda values: values.rolling(3, min_periods=1).mean()\n)" + BY_TIME,
    "merged target mean": 'means = table.groupby("g").agg(f=("v", "mean")).reset_index()\n'
    'table = table.merge(means, on="g")' + BY_TIME,
    "threshold": """
train, test = table[table.day < 150], table[table.day >= 150]
scores = model.fit(train[["a"]], train.y).predict_proba(test[["a"]])[:, 1]
precision, recall, thresholds = precision_recall_curve(test.y, scores)
threshold = thresholds[np.argmax(precision * recall)]
print(f1_score(test.y, scores >= threshold))
""",
}


@pytest.fixture(params=["lint", "run"])
def find_leaks(request, run):
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 4)), columns=["a", "b", "v", "gaps"])
    table = table.assign(y=(rng.random(200) < 0.3).astype(int), g=np.arange(200) % 10)
    table.assign(day=range(200)).to_csv("table.csv", index=False)
    pd.DataFrame({"day": range(0, 210, 5), "f": rng.normal(size=42)}).to_csv(
        "other.csv", index=False
    )

    def find(code):
        rules = [rule for rule in CODE_RULES if request.param == "run"]
        Path("train.py").write_text(code)
        if request.param == "lint":
            report = heldout.lint("train.py").to_dict()
        else:
            report = run(code, *(f"--select={rule}" for rule in rules))
        assert report["evaluations"]["unknown"] == 0
        return [item for item in report["findings"] if item["severity"] != "note"]

    return find


def paste_correction(code, correction):
    """Apply the edits as a reader would, from the last line to the first."""
    lines = code.split("\n")
    pattern = r"^# (Replace|Remove|Add after) lines? (\d+)(?: to (\d+))?.*((?:\n[^#].*)*)"
    for action, first, last, text in re.findall(pattern, correction, re.MULTILINE)[::-1]:
        end = int(last or first)
        indent = re.match(" *", lines[int(first) - 1])[0]
        start = end if action == "Add after" else int(first) - 1
        lines[start:end] = [indent + line for line in text.split("\n")[1:]]
    return "\n".join(lines)


@pytest.mark.filterwarnings("ignore:The groups parameter")
@pytest.mark.parametrize("name", CORRECTED_PROGRAMS)
def test_pasted_correction_runs_and_removes_the_leak(find_leaks, name):
    code = PRELUDE + CORRECTED_PROGRAMS[name]
    (finding,) = find_leaks(code)
    assert find_leaks(paste_correction(code, finding["code"])) == []


@pytest.mark.parametrize("find_leaks", ["run"], indirect=True)
def test_pasted_as_of_join(find_leaks):
    """`lint` gives advice here, because it cannot tell which table holds the target."""
    join = 'table = pd.merge_asof(table, pd.read_csv("other.csv"), on="day", direction="forward")'
    (finding,) = find_leaks(code := PRELUDE + join + BY_TIME)
    assert find_leaks(paste_correction(code, finding["code"])) == []


@pytest.mark.parametrize("name", PROGRAMS_WITH_ADVICE)
def test_advice_is_in_words_if_no_edit_is_safe(find_leaks, name):
    (finding,) = find_leaks(PRELUDE + PROGRAMS_WITH_ADVICE[name])
    assert finding["code"] is None
    assert not re.search("train_test_split|cross-validation|shuffle", finding["fix"])
