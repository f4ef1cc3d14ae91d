"""`heldout run -m MODULE`."""

import pytest

PROBE = """
import sys
from . import NAME
print(__name__, __package__, __spec__.name, __file__, sys.argv, sys.path[0], NAME)
"""


@pytest.fixture
def package(tmp_path):
    directory = tmp_path / "project"
    directory.mkdir()
    (directory / "__init__.py").write_text("NAME = 'project'")
    return directory


@pytest.mark.parametrize(("name", "file"), [("project.train", "train"), ("project", "__main__")])
def test_module_runs_as_under_python(process, package, name, file):
    (package / f"{file}.py").write_text(PROBE)
    expected = process("-m", name, "--epochs", 3).stdout
    result = process("-m", "heldout", "run", "--output=report.txt", "-m", name, "--epochs", 3)
    assert (result.returncode, result.stdout) == (0, expected)
    assert expected.startswith("__main__ project")


def test_finding_has_the_path_of_the_module(run_file, package):
    (package / "train.py").write_text(
        "import numpy as np\nfrom sklearn.linear_model import Ridge\n"
        "X, y = np.random.rand(60, 2), np.random.rand(60)\nX = X - X.mean(axis=0)\n"
        "Ridge().fit(X[:40], y[:40]).score(X[40:], y[40:])"
    )
    (finding,) = run_file("project.train", "--select=fit-before-split", "-m")["findings"]
    assert finding["location"] == {"path": "project/train.py", "line": 4, "cell": None}


@pytest.mark.parametrize("name", ["missing", "missing.train", "project.missing", "./train.py"])
def test_missing_module_is_an_error(process, package, name):
    result = process("-m", "heldout", "run", "-m", name)
    assert (result.returncode, result.stdout) == (2, "")
    assert "There is no module" in result.stderr
