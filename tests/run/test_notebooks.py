import json

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel

pytestmark = pytest.mark.slow

SET_UP = """
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
raw, y = make_classification(200, random_state=0)
"""
SCALE = "X = StandardScaler().fit_transform(raw)"
SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)"
FIT = "model = LogisticRegression().fit(X_train, y_train)"
SCORE = "model.score(X_test, y_test)"


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    manager, client = start_new_kernel(cwd=tmp_path_factory.mktemp("kernel"))
    yield client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture
def run_cells(kernel):
    """Run cells in a real kernel, and return the output text of each."""

    def run_cell(code):
        outputs = []

        def record_output(message):
            content = message["content"]
            outputs.append(content.get("text") or content.get("data", {}).get("text/plain", ""))

        reply = kernel.execute_interactive(code, output_hook=record_output, timeout=120)
        assert reply["content"]["status"] == "ok", reply["content"]
        return " ".join("".join(outputs).split())

    run_cell("%reload_ext heldout")
    run_cell(SET_UP)
    return lambda *codes: [run_cell(code) for code in codes]


def test_a_finding_is_shown_once_under_the_cell_that_completes_it(run_cells):
    *earlier, completing, repeated, later = run_cells(
        SCALE, SPLIT, FIT, SCORE, SCORE, SCORE + " + 0"
    )
    assert earlier == ["", "", ""]
    assert "fit-before-split" in completing
    assert "50 of the 50 rows" in completing
    assert float(repeated) == float(later)
    assert "fit-before-split" not in "".join(run_cells(SCALE, SPLIT, FIT, SCORE))


def test_execution_order_determines_the_finding(run_cells):
    assert "LEAK" not in "".join(run_cells("X = raw", SPLIT, SCALE, FIT, SCORE))
    assert "fit-before-split" in run_cells(SPLIT, FIT, SCORE)[-1]


def test_reexecuted_cell_replaces_its_events(run_cells):
    assert "fit-before-split" in run_cells(SCALE, SPLIT, FIT, SCORE, "%heldout")[-1]
    assert "No leak found" in run_cells("X = raw", SPLIT, FIT, SCORE, "%heldout")[-1]


def test_training_score_finding_is_deferred_until_the_test_score(run_cells):
    outputs = run_cells("X = raw", SPLIT, FIT, "model.score(X_train, y_train)", SCORE)
    assert "scored-on-training-rows" not in "".join(outputs)


@pytest.mark.parametrize("cell", ["\n\n" + SCALE, "%%time\n\n" + SCALE, "0\n0\n%time " + SCALE])
def test_line_numbers_are_relative_to_the_cell(run_cells, cell):
    assert "StandardScaler on line 3 of cell" in run_cells(cell, SPLIT, FIT, SCORE)[-1]


def test_unload_stops_tracing(run_cells):
    assert "LEAK" not in "".join(run_cells("%unload_ext heldout", SCALE, SPLIT, FIT, SCORE))


def test_notebook_file_runs_in_its_directory_with_magics(process, tmp_path):
    codes = [
        "%matplotlib inline\n" + SET_UP,
        "%%writefile own.py\nNAME = 'own'",
        "%%capture\nimport own\n" + SCALE,
        f"{SPLIT}\n{FIT}\nprint(own.NAME, {SCORE})",
        "1 / 0",
    ]
    cells = [nbformat.v4.new_markdown_cell("# Title"), *map(nbformat.v4.new_code_cell, codes)]
    (tmp_path / "study").mkdir()
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "study/a.ipynb")
    result = process("-m", "heldout", "run", "--format=json", "--output=r.json", "study/a.ipynb")
    (finding,) = json.loads((tmp_path / "r.json").read_text())["findings"]
    assert finding["location"] == {"path": "study/a.ipynb", "line": 3, "cell": 4}
    assert "own 0." in result.stdout
    assert (result.returncode, result.stderr.split()[-4]) == (2, "ZeroDivisionError:")
