import re

import pytest

pytestmark = pytest.mark.slow

TRAINING = """
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

def train(rows_to_scale_by):
    X, y = make_classification(200, random_state=0)
    X = StandardScaler().fit(X[:rows_to_scale_by]).transform(X)
    return LogisticRegression().fit(X[:150], y[:150]).score(X[150:], y[150:])
"""

TESTS = """
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from training import train

@pytest.fixture
def score():
    return train(200)

@pytest.mark.heldout
def test_marked():
    assert train(200) > 0.5

@pytest.mark.heldout
def test_clean():
    assert train(150) > 0.5

def test_unmarked():
    assert train(200) > 0.5

@pytest.mark.heldout
def test_fixture(score):
    assert score > 0.5

@pytest.mark.heldout(ignore=["fit-before-split"])
def test_ignored():
    assert train(200) > 0.5

class TestInline:
    @pytest.mark.heldout
    def test_inline(self):
        X, y = make_classification(200, random_state=0)
        assert LogisticRegression().fit(X[:150], y[:150]).score(X[140:], y[140:]) > 0.5

@pytest.mark.heldout
def test_own_failure():
    assert len("abc") == 4
"""


@pytest.mark.parametrize("flag", [False, True])
def test_leaking_tests_fail(process, tmp_path, flag):
    (tmp_path / "training.py").write_text(TRAINING)
    (tmp_path / "test_model.py").write_text(TESTS)
    stdout = process("-m", "pytest", "--strict-markers", *["--heldout"] * flag).stdout
    leaking = {"test_marked", "test_fixture", "test_inline", *["test_unmarked"] * flag}
    assert set(re.findall(r"FAILED \S+::(\w+)", stdout)) == {*leaking, "test_own_failure"}
    assert "fit-before-split training.py:8" in stdout
    assert "assert 3 == 4" in stdout


def test_disabled_plugin_imports_no_tracing_code(process, tmp_path):
    (tmp_path / "test_off.py").write_text(
        "import sys\ndef test_off():\n"
        "    assert all('integrations' in m for m in sys.modules if 'heldout.' in m)"
    )
    assert process("-m", "pytest").returncode == 0
