from heldout.rules import Rule

TIME_OVERLAP = Rule(
    id="time-overlap",
    title="Training rows are later than test rows",
    commands=("audit", "lint", "run", "check"),
    meaning=(
        "Temporal leakage: the model is trained on rows from after the ones it is tested on. It "
        "interpolates between known dates, where in production it must extrapolate beyond the last "
        "one. Grouped folds do not fix this: one customer's future still informs the model about "
        "another's past."
    ),
    setup="""
import numpy as np
from sklearn.model_selection import KFold
import heldout

rng = np.random.default_rng(0)
level = rng.normal(size=600).cumsum()
data = {
    "day": np.datetime64("2023-01-01") + np.arange(600),
    "price_index": 100 + np.arange(600) / 20 + rng.normal(0, 0.5, 600),
    "sales": level + rng.normal(size=600),
}
""",
    wrong="""
cv = KFold(5, shuffle=True, random_state=0)
print(heldout.audit(data, "sales", time="day", cv=cv))
""",
    right="""
cv = heldout.Folds(5, time="day")
print(heldout.audit(data, "sales", time="day", cv=cv))
""",
    bias=(
        "None for stationary, independent rows; large under a trend, drift or autocorrelation, "
        "because rows close in time then have similar targets. A shuffled R2 near 1 can be below 0 "
        "on later dates."
    ),
    lesson="time",
)
