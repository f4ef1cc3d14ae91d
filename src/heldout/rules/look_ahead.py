from heldout.rules import Rule

LOOK_AHEAD = Rule(
    id="look-ahead",
    title="A feature depends on later rows",
    commands=("lint", "run", "check_lookahead"),
    meaning=(
        "Look-ahead bias: a feature for time t is computed from rows after t, as by a centred "
        "window, a backward fill or a negative shift. Those rows do not exist at prediction time, "
        "and a split by date does not help. Use trailing windows, or `heldout.features`. Shifting "
        "the target into the future is fine: that defines the forecast."
    ),
    setup="""
import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

days = pd.DataFrame({"price": np.random.default_rng(0).normal(size=400).cumsum()})
days["change"] = days["price"].diff()
days["next_change"] = days["change"].shift(-1)

def score(days):
    train, test = days.iloc[10:300], days.iloc[300:390]
    model = LinearRegression().fit(train[["trend"]], train["next_change"])
    return model.score(test[["trend"]], test["next_change"])
""",
    wrong="""
days["trend"] = days["change"].rolling(3, center=True).mean()
print(score(days))
""",
    right="""
days["trend"] = days["change"].rolling(3).mean()
print(score(days))
""",
    bias=(
        "Large when the window covers the forecast period, because the feature then contains part "
        "of the target: a random walk seems predictable. A backward fill of a few missing cells "
        "costs less, and is harder to notice."
    ),
    lesson="time",
)
