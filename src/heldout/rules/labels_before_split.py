from heldout.rules import Rule

LABELS_BEFORE_SPLIT = Rule(
    id="labels-before-split",
    title="A preprocessing step was fitted on test labels",
    commands=("lint", "run"),
    meaning=(
        "Feature selection, target encoding or another supervised step used the labels of rows "
        "that are later scored, so the features encode those labels. Fit the step inside each "
        "cross-validation fold, in a pipeline."
    ),
    setup="""
import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

rng = np.random.default_rng(0)
X, y = rng.normal(size=(100, 5000)), rng.integers(0, 2, 100)  # pure noise
""",
    wrong="""
best = SelectKBest(k=20).fit_transform(X, y)
print(cross_val_score(LogisticRegression(), best, y).mean())
""",
    right="""
model = make_pipeline(SelectKBest(k=20), LogisticRegression())
print(cross_val_score(model, X, y).mean())
""",
    bias=(
        "Often tens of points. Among many columns, or many rare categories, some match the test "
        "labels by chance, and the step keeps exactly those. It is worst with few rows and many "
        "candidates."
    ),
    lesson="selection",
)
