from heldout.rules import Rule

FIT_BEFORE_SPLIT = Rule(
    id="fit-before-split",
    title="A preprocessing step was fitted on test rows",
    commands=("lint", "run", "check"),
    meaning=(
        "Preprocessing leakage, a form of train-test contamination: a scaler, imputer, vectoriser "
        "or hand-written statistic was fitted on all rows, and the data was split afterwards. Test "
        "rows may be transformed, but never fitted on. A pipeline fits every step on the training "
        "rows alone. An encoder that learns only the list of categories is a note."
    ),
    setup="""
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

X, y = make_classification(n_samples=300, flip_y=0.2, random_state=0)
""",
    wrong="""
scaled = StandardScaler().fit_transform(X)
X_train, X_test, y_train, y_test = train_test_split(scaled, y, random_state=0)
model = LogisticRegression().fit(X_train, y_train)
print(model.score(X_test, y_test))
""",
    right="""
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X_train, y_train)
print(model.score(X_test, y_test))
""",
    bias=(
        "Usually small, and of either sign, because the step is unsupervised and a few extra rows "
        "hardly move a mean. It grows with few rows, many columns, outliers, or test rows that "
        "differ from the training rows."
    ),
    lesson="preparation",
)
