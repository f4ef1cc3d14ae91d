from heldout.rules import Rule

RESAMPLE_BEFORE_SPLIT = Rule(
    id="resample-before-split",
    title="Rows were oversampled before the split",
    commands=("lint", "run"),
    meaning=(
        "Rows were repeated, synthesised (as by SMOTE) or augmented before the split, so test rows "
        "have duplicates or near-duplicates in training. Split first, and resample the training "
        "rows only."
    ),
    setup="""
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.utils import resample

X, y = make_classification(n_samples=300, flip_y=0.2, random_state=0)
""",
    wrong="""
more_X, more_y = resample(X, y, n_samples=900, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(more_X, more_y, random_state=0)
model = RandomForestClassifier(random_state=0).fit(X_train, y_train)
print(model.score(X_test, y_test))
""",
    right="""
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
more_X, more_y = resample(X_train, y_train, n_samples=900, random_state=0)
model = RandomForestClassifier(random_state=0).fit(more_X, more_y)
print(model.score(X_test, y_test))
""",
    bias=(
        "Often tens of points, and most on the minority class, whose rows are duplicated most: a "
        "flexible model memorises them all. The test set also loses the true class balance, which "
        "inflates precision."
    ),
    lesson="overlap",
)
