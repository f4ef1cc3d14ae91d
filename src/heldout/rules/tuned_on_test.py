from heldout.rules import Rule

TUNED_ON_TEST = Rule(
    id="tuned-on-test",
    title="Hyperparameters were tuned on the test set",
    commands=("lint", "run"),
    meaning=(
        "Hyperparameter tuning on the test set: hyperparameters, a threshold, an early-stopping "
        "point or the model itself were selected by their score on the test rows, and that score "
        "is reported. The best candidate's score is partly chance. Select within the training "
        "rows, by nested cross-validation or a validation set, and score the test set once."
    ),
    setup="""
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KNeighborsClassifier

X, y = make_classification(n_samples=300, flip_y=0.2, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
""",
    wrong="""
best_score, best_model = 0, None
for k in range(1, 20):
    model = KNeighborsClassifier(k).fit(X_train, y_train)
    score = model.score(X_test, y_test)
    if score > best_score:
        best_score, best_model = score, model
print(best_model.score(X_test, y_test))
""",
    right="""
search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": range(1, 20)})
search.fit(X_train, y_train)
print(search.score(X_test, y_test))
""",
    bias=(
        "Up to two or three standard errors of the test score, which is what the best of many "
        "equally good candidates gains by chance. That is several points on a hundred test rows, "
        "and negligible on a million. It grows slowly with the number of candidates."
    ),
    lesson="selection",
)
