from heldout.rules import Rule

GROUPS_IGNORED = Rule(
    id="groups-ignored",
    title="Groups were passed, and a splitter ignored them",
    commands=("lint", "run"),
    meaning=(
        "`groups=` was passed, but the splitter ignores it: `cv=5`, `KFold` and `TimeSeriesSplit` "
        "at most warn. The same happens to the inner folds of a hyperparameter search that is "
        "nested in grouped cross-validation. Use `GroupKFold`, or `heldout.Folds`, which stays "
        "grouped when nested."
    ),
    setup="""
import numpy as np
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

rng = np.random.default_rng(0)
patient = np.tile(np.arange(60), 10)
X = rng.normal(size=(60, 4))[patient] + rng.normal(0, 0.1, (600, 4))
y = rng.integers(0, 2, 60)[patient]
""",
    wrong="""
print(cross_val_score(KNeighborsClassifier(), X, y, groups=patient, cv=KFold(5)).mean())
""",
    right="""
print(cross_val_score(KNeighborsClassifier(), X, y, groups=patient, cv=GroupKFold(5)).mean())
""",
    bias=(
        "In the outer folds, that of any group leakage: up to the whole score. In inner folds "
        "alone the reported score stays valid, but the search favours hyperparameters that "
        "memorise, so the model is worse than it could be."
    ),
    lesson="identity",
)
