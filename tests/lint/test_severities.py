import pytest

import heldout
from tests.lint.conftest import SCORING, SPLIT, get_unchecked_code

TABLE_LOADING = "table = pd.read_csv('a.csv')\nX, y = table[['a', 'b']], table.y\n"
FITTING = "model = LogisticRegression().fit(X_train, y_train)\n"
TRAINING_SCORE = "model.score(X_train, y_train)\n"
SCORE_ON_ALL_ROWS = "model = LogisticRegression().fit(X, y)\nmodel.score(X, y)\n"
PREDICT_NEW_TABLE = "model.predict(pd.read_csv('new.csv'))\n"
EXAMPLE_DATASET = "X, y = load_iris(return_X_y=True)\n"


@pytest.fixture
def lint_code(write_file):
    def get_findings(code):
        report = heldout.lint(write_file("a.py", TABLE_LOADING + code))
        assert not [item for item in get_unchecked_code(report) if "not proven" not in item.reason]
        return [(finding.rule, finding.severity) for finding in report.findings]

    return get_findings


TRAINING_SCORES = {
    "beside a test score": (SPLIT + FITTING + TRAINING_SCORE + "model.score(X_test, y_test)", None),
    "the test rows are never evaluated": (SPLIT + FITTING + TRAINING_SCORE, "suspect"),
    "the test rows are only predicted": (
        SPLIT + FITTING + TRAINING_SCORE + "model.predict(X_test)",
        "suspect",
    ),
    "called a test score": (
        SPLIT + FITTING + "model.predict(X_test)\nprint('test', model.score(X_train, y_train))",
        "suspect",
    ),
    "both sides are fitted": (
        SPLIT + "X_train = np.vstack([X_train, X_test])\n" + SCORING,
        "leak",
    ),
    "the test side is fitted and predicted": (
        SPLIT + "LogisticRegression().fit(X, y).predict(X_test)",
        "suspect",
    ),
    "the only score": (SCORE_ON_ALL_ROWS, "suspect"),
    "the only score of a model in use": (SCORE_ON_ALL_ROWS + PREDICT_NEW_TABLE, "suspect"),
    "named as training rows": ("X_train, y_train = X, y\n" + FITTING + TRAINING_SCORE, "note"),
    "named as training rows, and the model is in use": (
        "X_train, y_train = X, y\n" + FITTING + TRAINING_SCORE + PREDICT_NEW_TABLE,
        "suspect",
    ),
    "called a training score": (
        "model = Ridge().fit(X, y)\nprint('training fit', model.score(X, y))",
        "note",
    ),
    "method names are ignored": (
        "powers = PolynomialFeatures()\nmodel = Ridge().fit(powers.fit_transform(X), y)\n"
        "model.score(powers.fit_transform(X), y)",
        "suspect",
    ),
    "example data with plotted weights": (
        EXAMPLE_DATASET + SCORE_ON_ALL_ROWS + "plt.plot(model.coef_)",
        "note",
    ),
    "user data with plotted weights": (SCORE_ON_ALL_ROWS + "plt.plot(model.coef_)", "suspect"),
    "the same class was tested before": (SPLIT + SCORING + SCORE_ON_ALL_ROWS, None),
    "only another class was tested": (
        SPLIT + SCORING + "forest = RandomForestClassifier().fit(X, y)\nforest.score(X, y)",
        "suspect",
    ),
}


@pytest.mark.parametrize(("code", "severity"), TRAINING_SCORES.values(), ids=TRAINING_SCORES)
def test_training_score_severity(lint_code, code, severity):
    assert lint_code(code) == ([("scored-on-training-rows", severity)] if severity else [])


def format_two_model_loop(statement):
    fitted = "model = LogisticRegression(C=C).fit(X_train, y_train)"
    return f"{SPLIT}for C in (1, 10):\n    {fitted}\n    {statement}\n"


MODEL_COMPARISON = format_two_model_loop("model.score(X_test, y_test)")
IMAGE_LOADING = "images = np.array([cv2.imread(name) for name in names])\n"
DIRECTORY_TRAINING = """\
images = keras.preprocessing.image.ImageDataGenerator()
net = keras.Sequential()
net.fit(images.flow_from_directory("a"), validation_data=images.flow_from_directory("b"))
"""
TRAINING_LOOP = """\
import torch, torchvision
from torch.utils.data import DataLoader
net, loss = torchvision.models.resnet18().to("cpu"), torch.nn.CrossEntropyLoss()
fitted, held = DataLoader(Pictures("a")), DataLoader(Pictures("b"))
for epoch in range(10):
    for batch, labels in fitted:
        output = net(batch)
        loss(output, labels).backward()
        print((output.argmax(1) == labels).sum())
"""
VALIDATION_LOOP = """\
    for batch, labels in held:
        _, guessed = torch.max(net(batch), 1)
        print((guessed == labels).sum())
"""
TEST_SET_REUSED = {
    "scores": MODEL_COMPARISON,
    "a loss from elsewhere": format_two_model_loop("pinball(y_test, model.predict(X_test))"),
    "a metric that the catalogue lacks": "from sklearn import metrics\n"
    + format_two_model_loop("metrics.d2_tweedie_score(y_test, model.predict(X_test))"),
    "plots": format_two_model_loop("plt.scatter(y_test, model.predict(X_test))"),
    "tables": format_two_model_loop(
        "pd.DataFrame({'real': y_test, 'guess': model.predict(X_test)})"
    ),
    "then other data": MODEL_COMPARISON + "X, y = make_classification()\n" + SPLIT + SCORING,
    "then one image": MODEL_COMPARISON + "model.predict(cv2.imread('a.png'))",
    "then one row": MODEL_COMPARISON + "model.predict([[1, 2]])",
    "a directory of images": "import keras\n" + DIRECTORY_TRAINING,
    "one model, other settings": "model = Ridge()\ncross_val_score(model, X, y)\n"
    "cross_val_score(model.set_params(alpha=2), X, y)",
    "one model, other columns": "model = Ridge()\ncross_val_score(model, X, y)\n"
    "cross_val_score(model, X[['a']], y)",
    "epochs": TRAINING_LOOP + VALIDATION_LOOP,
}
TEST_SET_NOT_REUSED = {
    "one model, measured in two ways": SPLIT
    + FITTING
    + "model.score(X_test, y_test)\ncross_val_score(model, X, y)",
    "one model, two metrics": "model = Ridge()\ncross_val_score(model, X, y)\n"
    "cross_val_score(model, X, y, scoring='max_error')",
    "a baseline": SPLIT + SCORING + "DummyClassifier().fit(X_train, y_train).score(X_test, y_test)",
    "two targets": "cross_val_score(Ridge(), X, y)\ncross_val_score(Ridge(), X, table.z)",
    "then a new table": MODEL_COMPARISON + PREDICT_NEW_TABLE,
    "then predictions that are saved": MODEL_COMPARISON
    + IMAGE_LOADING
    + "pd.DataFrame({'guess': model.predict(images)}).to_csv('out.csv')",
    "then a third directory": f"import keras\n{DIRECTORY_TRAINING}"
    + "net.predict(images.flow_from_directory('c'))",
    "ids are not labels": "new = pd.read_csv('new.csv')\n"
    + format_two_model_loop("pd.DataFrame({'id': new.id, 'guess': model.predict(new)})"),
    "a test after the last epoch": TRAINING_LOOP + VALIDATION_LOOP.replace("    for", "for"),
}


@pytest.mark.parametrize("code", TEST_SET_REUSED.values(), ids=TEST_SET_REUSED)
def test_reused_test_set_gives_note(lint_code, code):
    assert lint_code("import cv2\n" + code) == [("tuned-on-test", "note")]


@pytest.mark.parametrize("code", TEST_SET_NOT_REUSED.values(), ids=TEST_SET_NOT_REUSED)
def test_unused_test_set_gives_no_note(lint_code, code):
    assert lint_code("import cv2\n" + code) == []


def test_target_only_statistic_gives_note(lint_code):
    assert lint_code("y = y / y.max()\n" + SPLIT + SCORING) == [("fit-before-split", "note")]


def test_ignored_groups_without_model_give_no_finding(write_file):
    code = "for fitted, held in KFold().split(X, y, table.shop):\n    plt.plot(held)"
    assert not heldout.lint(write_file("a.py", TABLE_LOADING + code)).findings
