import json
import runpy
from pathlib import Path

import pytest

import heldout
from tests.lint.conftest import LEAKY_SCRIPT, PREAMBLE, SCALING, SCORING, SPLIT, make_notebook
from tests.programs.suite import PROGRAMS_DIRECTORY

FIT_AFTER_SPLIT = "X_train = scaler.fit_transform(X_train)\nX_test = scaler.transform(X_test)\n"
SCALER_DEFINITION = "scaler = StandardScaler()\n"
CROSS_VALIDATION = "print(cross_val_score(LogisticRegression(), Z, y, cv=3))\n"


@pytest.mark.parametrize(
    ("original", "expected"),
    [
        (
            f"{SCALER_DEFINITION}X = scaler.fit_transform(X)\n{SPLIT}",
            SCALER_DEFINITION + SPLIT + FIT_AFTER_SPLIT,
        ),
        (
            f"{SCALER_DEFINITION}scaler.fit(X)\nX = scaler.transform(X)\n{SPLIT}",
            SCALER_DEFINITION + SPLIT + FIT_AFTER_SPLIT,
        ),
        (
            f"scaler = StandardScaler().fit(X)\nX = scaler.transform(X)\n{SPLIT}",
            SCALER_DEFINITION + SPLIT + FIT_AFTER_SPLIT,
        ),
        (
            f"X = StandardScaler().fit(X).transform(X)\n{SPLIT}",
            (SCALER_DEFINITION + SPLIT + FIT_AFTER_SPLIT).replace("scaler", "transformer"),
        ),
        (
            SCALER_DEFINITION
            + SPLIT
            + FIT_AFTER_SPLIT.replace(".transform(X_test", ".fit_transform(X_test, y_test"),
            SCALER_DEFINITION + SPLIT + FIT_AFTER_SPLIT,
        ),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_fix_preserves_encoding_and_line_endings(write_file, cli, original, expected, ending):
    def serialize(body):
        return f"# café\n{PREAMBLE}{body}{SCORING}".replace("\n", ending).encode("utf-8-sig")

    assert cli("lint", write_file("a.py", serialize(original)), "--fix").exit_code == 0
    assert Path("a.py").read_bytes() == serialize(expected)


@pytest.mark.parametrize(
    "code",
    [
        f"{PREAMBLE}Z = StandardScaler().fit_transform(X)\n{CROSS_VALIDATION}{CROSS_VALIDATION}",
        f"{PREAMBLE}from imblearn.over_sampling import SMOTE\n"
        f"Z, y = SMOTE().fit_resample(X, y)\n{CROSS_VALIDATION}",
        f"{PREAMBLE}from sklearn.decomposition import PCA\n"
        f"{SCALING}X = PCA(2).fit_transform(X)\n{SPLIT}{SCORING}",
        PREAMBLE + CROSS_VALIDATION.replace("Z", "StandardScaler().fit_transform(X)"),
        PREAMBLE + SPLIT.replace("(X,", "(StandardScaler().fit_transform(X),") + SCORING,
        f"{PREAMBLE}Z = StandardScaler().fit_transform(X)\n"
        + CROSS_VALIDATION.replace("Z, y", "y=y, X=Z"),
        f"{PREAMBLE}def main(X):\n\t{SCALING}\t{SPLIT}\t{SCORING}main(X)",
        *(
            (PROGRAMS_DIRECTORY / f"{name}.py").read_text()
            for name in (
                "scaler_before_split",
                "selection_before_folds",
                "second_fit_on_held_out_rows",
                "oversampled_before_split",
                "words_counted_before_split",
            )
        ),
    ],
    ids=lambda code: str(len(code)),
)
def test_fixed_code_runs_and_is_clean(write_file, cli, code):
    assert heldout.lint(write_file("a.py", code.encode())).get_failing_findings()
    cli("lint", "--fix")
    report = heldout.lint("a.py")
    assert report.passed
    assert not report.get_failing_findings()
    runpy.run_path("a.py")


@pytest.mark.parametrize(
    "body",
    [
        f"{SCALING}{SPLIT}print(X.mean())\n",
        f"def show():\n    print(X)\n{SCALING}{SPLIT}show()\n",
        f"{SCALING}{SPLIT}%timeit X.sum()\n",
        f"{SCALING}X = X[:, :2]\n{SPLIT}",
        f"{SCALER_DEFINITION}X = scaler.fit_transform(X)\nprint(scaler.mean_)\n{SPLIT}",
        f"{SCALING[:-1]}; n = 1\n{SPLIT}",
        f"from sklearn.manifold import TSNE\nX = TSNE().fit_transform(X)\n{SPLIT}",
        f"X = Unknown().fit_transform(X)\n{SPLIT}",
        f"{SCALING}{SPLIT}broken (:\n",
        f"{SCALER_DEFINITION}{SPLIT}X_train = scaler.fit_transform(X_train)\n"
        "other = scaler.fit_transform(X_train[:20])\nX_test = scaler.fit_transform(X_test)\n",
        f"{SPLIT}X_train = StandardScaler().fit_transform(X_train)\n"
        "X_test = StandardScaler().fit_transform(X_test)\n",
        f"{SCALER_DEFINITION}{SPLIT}X_train = scaler.fit_transform(X_train)\n"
        "scaler.fit(y_train)\nX_test = scaler.fit_transform(X_test)\n",
    ],
)
def test_unsafe_fix_is_not_applied(write_file, cli, body):
    code = (PREAMBLE + body + SCORING).encode()
    assert cli("lint", write_file("a.py", code), "--fix").exit_code == 1
    assert Path("a.py").read_bytes() == code


@pytest.mark.parametrize("layout", [{}, {"indent": None}, {"indent": 4, "ensure_ascii": True}])
def test_fix_preserves_notebook_outputs_and_layout(write_file, cli, layout):
    def serialize(scaling, splitting):
        return make_notebook(
            "md: Title", f"%matplotlib inline\n{PREAMBLE}", scaling, splitting, SCORING, **layout
        )

    write_file(
        "a.ipynb", serialize(f"# é\n{SCALER_DEFINITION}X = scaler.fit_transform(X)", SPLIT[:-1])
    )
    result = cli("lint", "--fix", "--format", "json")
    assert json.loads(result.stdout)["findings"] == []
    assert Path("a.ipynb").read_bytes() == serialize(
        f"# é\n{SCALER_DEFINITION}", SPLIT + FIT_AFTER_SPLIT[:-1]
    )


def test_diff_writes_nothing(write_file, cli):
    result = cli("lint", write_file("a.py", LEAKY_SCRIPT), "--diff")
    assert result.exit_code == 1
    assert [line for line in result.stdout.splitlines()[2:] if line[0] in "+-"] == [
        "-X = StandardScaler().fit_transform(X)",
        "+transformer = StandardScaler()",
        "+X_train = transformer.fit_transform(X_train)",
        "+X_test = transformer.transform(X_test)",
    ]
    assert Path("a.py").read_text() == LEAKY_SCRIPT


def test_ignored_rule_is_not_fixed(write_file, cli):
    cli("lint", write_file("a.py", LEAKY_SCRIPT), "--fix", "--ignore", "fit-before-split")
    assert Path("a.py").read_text() == LEAKY_SCRIPT
