from heldout.rules import Rule

SCORED_ON_TRAINING_ROWS = Rule(
    id="scored-on-training-rows",
    title="The model was scored on its training rows",
    commands=("lint", "run"),
    meaning=(
        "A score is presented as held out, but the model was fitted on some or all of those rows, "
        "so it measures memorisation. A training score that is printed beside a true test score is "
        "fine."
    ),
    setup="""
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

X, y = make_classification(n_samples=300, flip_y=0.2, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
""",
    wrong="""
model = RandomForestClassifier(random_state=0).fit(X, y)
print(model.score(X_test, y_test))
""",
    right="""
model = RandomForestClassifier(random_state=0).fit(X_train, y_train)
print(model.score(X_test, y_test))
""",
    bias=(
        "As large as the model's overfit. Forests and nearest neighbours score almost perfectly "
        "on their own training rows, even on noise. A small linear model on many rows gains "
        "little."
    ),
    lesson="pipeline",
)
