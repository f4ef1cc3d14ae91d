import json

import pytest

import heldout
from tests.lint.conftest import PREAMBLE, SCORING, SPLIT, get_unchecked_code

BASELINE = PREAMBLE + SPLIT + SCORING  # 9 lines
UNKNOWN_CALLS = {
    "unknown model": ("import vendor\nvendor.fitted(X).predict(X_test)", 11, "model is unknown"),
    "unknown trainer": ("import vendor\ntrainer = vendor.Runner(X)\ntrainer.test()", 12, "unknown"),
    "no training": ("import vendor\nmodel = Ridge()\nmodel.score(X, y)", 12, "no training call"),
    "unknown rows": ("import vendor\nRidge().fit(X, y).score(vendor.rows(), y)", 11, "not proven"),
    "two filters": ("Ridge().fit(X[y > 0], y).score(X[X[:, 0] > 0], y)", 10, "not proven"),
    "nested directories": (
        "from keras.utils import image_dataset_from_directory as load\n"
        "Ridge().fit(load('images')).evaluate(load('images/test'))",
        11,
        "not proven",
    ),
    "aliased metric": (
        "from sklearn.metrics import max_error as worst\nimport vendor\nworst(y, vendor.guess(X))",
        12,
        "predictions",
    ),
    "exception handler": (
        "try:\n    pass\nexcept OSError:\n    model.score(X, y)",
        13,
        "did not reach",
    ),
    "unknown predictions": ("import vendor\naccuracy_score(y, vendor.guess(X))", 11, "predictions"),
    "forward pass": ("import vendor\nnet = vendor.build()\nnet.eval()\nnet(X)", 13, "evaluation"),
}


@pytest.mark.parametrize(("code", "line", "reason"), UNKNOWN_CALLS.values(), ids=UNKNOWN_CALLS)
def test_unknown_evaluation_blocks_pass_beside_baseline(write_file, code, line, reason):
    report = heldout.lint(write_file("a.py", BASELINE + code))
    (unchecked,) = get_unchecked_code(report)
    assert (unchecked.location.line, reason in unchecked.reason) == (line, True)
    assert (report.evaluations.followed, report.evaluations.total) == (1, 2)
    assert "scored-on-training-rows" not in {item.rule for item in report.passed}


def test_unknown_evaluation_blocks_pass_of_directory(write_file):
    write_file("project/a.py", BASELINE)
    assert heldout.lint("project").passed
    write_file("project/b.py", "import vendor\nvendor.load().evaluate(vendor.rows())")
    assert not heldout.lint("project").passed


def test_helper_is_followed_through_its_importer(write_file):
    write_file("project/scoring.py", "def score(model, X, y):\n    return model.score(X, y)")
    call = "from scoring import score\nscore(Ridge().fit(X_train, y_train), X_test, y_test)"
    write_file("project/train.py", PREAMBLE + SPLIT + call)
    counts = heldout.lint("project").evaluations
    assert (counts.disjoint, counts.total) == (1, 1)
    assert heldout.lint("project/scoring.py").evaluations.unknown == 1


def test_unknown_step_before_split_blocks_only_its_rules(write_file):
    code = PREAMBLE + "import vendor\nX = vendor.prepare(X)\n" + SPLIT + SCORING
    passed = {item.rule for item in heldout.lint(write_file("a.py", code)).passed}
    assert "fit-before-split" not in passed
    assert "scored-on-training-rows" in passed


def test_unparsed_statement_blocks_pass(write_file):
    assert not heldout.lint(write_file("a.py", BASELINE + "X = = 1\n")).passed


@pytest.mark.parametrize("output_format", ["text", "sarif", "github"])
def test_every_format_shows_followed_count(write_file, cli, output_format):
    path = write_file("a.py", BASELINE + UNKNOWN_CALLS["unknown model"][0])
    assert "followed 1 of 2 evaluations" in cli("lint", "--format", output_format, path).stdout


def test_json_counts_evaluations(write_file, cli):
    path = write_file("a.py", BASELINE + "train_score = Ridge().fit(X, y).score(X, y)")
    counts = json.loads(cli("lint", "--format", "json", path).stdout)["evaluations"]
    assert counts == {"disjoint": 1, "overlapping": 1, "unknown": 0, "followed": 2, "total": 2}


def test_fail_on_unchecked(write_file, cli):
    path = write_file("a.py", BASELINE + UNKNOWN_CALLS["unknown model"][0])
    options = ("--ignore", "group-overlap")
    assert cli("lint", path, *options).exit_code == 0
    assert cli("lint", path, *options, "--fail-on", "unchecked").exit_code == 1
    with pytest.raises(heldout.LeakError, match="model is unknown"):
        heldout.lint(path).raise_for_leaks(fail_on="unchecked")
    write_file("pyproject.toml", '[tool.heldout]\nfail-on = "unchecked"')
    assert cli("lint", path, *options).exit_code == 1
    assert cli("lint", write_file("b.py", BASELINE), *options).exit_code == 0


def test_worker_processes_give_same_report(write_file):
    for index in range(32):
        write_file(f"project/{index}.py", BASELINE + "model.score(X, y)" * (index % 2))
    assert heldout.lint("project", jobs=2) == heldout.lint("project")
