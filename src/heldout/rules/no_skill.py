from heldout.rules import Rule

NO_SKILL = Rule(
    id="no-skill",
    title="The saved score does not beat the baseline",
    commands=("check",),
    meaning=(
        "The score that was saved with the model does not beat its baseline, which always predicts "
        "the majority class or the mean. This is often what remains when a leak is removed. Look "
        "for features that describe behaviour, or for other data, before the model is used."
    ),
    setup="""
import numpy as np
from sklearn.linear_model import LinearRegression
import heldout

rng = np.random.default_rng(0)
y = rng.normal(size=200)
noise = rng.normal(size=(200, 20))

def save_and_check(X):
    score = heldout.evaluate(LinearRegression(), X, target=y)
    heldout.save(LinearRegression().fit(X, y), "model.heldout", score=score)
    return heldout.check("model.heldout")
""",
    wrong="""
print(save_and_check(noise))
""",
    right="""
informative = y[:, None] + noise[:, :2]
print(save_and_check(informative))
""",
    bias=(
        "None: this score is valid. But a figure can look good and show no skill, as an accuracy "
        "of 0.95 does where 95% of the rows are of one class. Always compare a score with its "
        "baseline."
    ),
    lesson="soundness",
)
