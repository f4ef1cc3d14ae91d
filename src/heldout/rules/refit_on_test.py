from heldout.rules import Rule

REFIT_ON_TEST = Rule(
    id="refit-on-test",
    title="A preprocessing step was refitted on test rows",
    commands=("lint", "run"),
    meaning=(
        "A scaler, imputer or encoder was fitted again on the test rows, or on live traffic. The "
        "same raw value then maps to different values in training and in production, and a "
        "prediction depends on the rest of its batch. Call `transform` on the step that was fitted "
        "in training."
    ),
    setup="""
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

X, y = make_classification(n_samples=300, flip_y=0.2, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
scaler = StandardScaler()
model = LogisticRegression().fit(scaler.fit_transform(X_train), y_train)
""",
    wrong="""
print(model.score(scaler.fit_transform(X_test), y_test))
""",
    right="""
print(model.score(scaler.transform(X_test), y_test))
""",
    bias=(
        "Of either sign. It is small for a large test set that resembles the training rows. It is "
        "severe for small batches (a single row scales to all zeros), under distribution shift, "
        "and for encoders, whose codes can be permuted."
    ),
    lesson="preparation",
)
