"""A row is skipped only on proof, and every interface reports it."""

import pytest
from sklearn.dummy import DummyRegressor

import heldout

HEADER = "name,x,y\n"
ROWS = "".join(f"n{index},{index},{index % 2}\n" for index in range(20))
TOTAL = "Total,190,10\n"


@pytest.fixture
def write_csv(tmp_path):
    def write(text):
        (tmp_path / "data.csv").write_text(text)
        return tmp_path / "data.csv"

    return write


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROWS + "Total,17,1\n",
        HEADER + ROWS + "Total,17,10\n",
        HEADER + ROWS + "Total,,\n",
        HEADER + ROWS + "Ann\n",
        HEADER + ROWS + "Mary Ann van Dyke,,\n",
        HEADER + ROWS + "na,mex,y\n",
        HEADER + "Ann,unknown,unknown\n" + ROWS,
        HEADER + ",unknown,pending\n" + ROWS,
        ",x,y\nAnn,unknown,pending\n" + ROWS,
        "word\na\nb\nword\nc\n" + "".join(f"w{index}\n" for index in range(17)),
    ],
)
def test_a_data_row_is_kept(write_csv, text):
    assert len(heldout.read(write_csv(text))) == 21


def test_a_sparse_first_row_of_a_file_without_a_header_is_kept(write_csv):
    with pytest.warns(UserWarning, match="end early"):
        assert len(heldout.read(write_csv("Ann\n" + ROWS), header=False)) == 21


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROWS + TOTAL,
        HEADER + ROWS + 'Total,"$190.00",\n',
        HEADER + ROWS + "\nAll amounts are in thousands\nSee the appendix\n",
        HEADER + ROWS + "Source: shop,,\n",
        HEADER + ROWS + ",,\n",
        HEADER + ROWS + HEADER,
        HEADER + ",kg,m/s\n" + ROWS,
        "Sales\n" + HEADER + ROWS,
    ],
)
def test_read_warns_of_a_skipped_row(write_csv, text):
    with pytest.warns(UserWarning, match="skipped"):
        assert heldout.read(write_csv(text))["x"].tolist() == list(range(20))


@pytest.mark.parametrize(
    "call",
    [
        heldout.split,
        lambda path: heldout.evaluate(DummyRegressor(), path, target="x"),
        lambda path: heldout.features.event_count(path, group="y", time="x"),
        lambda path: heldout.save(
            DummyRegressor().fit([[0]], [0]), path.with_suffix(".heldout"), train=path
        ),
    ],
)
def test_functions_warn_of_a_skipped_row(write_csv, call):
    with pytest.warns(UserWarning, match="'Total' .* is skipped"):
        call(write_csv(HEADER + ROWS + TOTAL))


@pytest.mark.filterwarnings("error")
def test_reports_list_a_skipped_row(write_csv, cli, tmp_path):
    path = write_csv(HEADER + ROWS + TOTAL)
    assert any("'Total'" in fact for fact in heldout.audit(path, "y", score=False).facts)
    assert "'Total'" in cli("split", path, "--out", tmp_path / "parts").stdout
