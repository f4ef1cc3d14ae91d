import re
import subprocess
import sys

import pytest

from heldout.demo import LESSONS

pytestmark = pytest.mark.slow

# As on a base install, with no network: the optional libraries cannot be imported.
BASE_INSTALL_PROGRAM = """
import sys
from importlib.machinery import PathFinder

class BaseInstall(PathFinder):
    @classmethod
    def find_spec(cls, name, *rest):
        if name not in ("pandas", "polars", "IPython"):
            return super().find_spec(name, *rest)

def forbid_network(event, args):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise RuntimeError("the demo used the network")

sys.meta_path[sys.meta_path.index(PathFinder)] = BaseInstall
sys.addaudithook(forbid_network)
from heldout.cli import main
main()
"""


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("demo")


@pytest.fixture(scope="module")
def outputs(output_directory):
    """Each lesson's text, from one run of the whole demo."""
    command = [sys.executable, "-c", BASE_INSTALL_PROGRAM, "demo", "--html", "lessons.html"]
    result = subprocess.run(command, cwd=output_directory, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Warning" not in result.stderr
    return dict(zip(LESSONS, re.split(r"\(heldout demo \w+\)", result.stdout)[1:], strict=True))


def get_printed_lines(text):
    return re.findall(r"^ +-> (.*)", text, re.MULTILINE)


def get_printed_numbers(text):
    return [
        float(number) for number in re.findall(r"-?\d+\.\d+", " ".join(get_printed_lines(text)))
    ]


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("identity", {"group-overlap"}),
        ("time", {"time-overlap"}),
        ("preparation", {"fit-before-split", "refit-on-test"}),
        ("pipeline", {"fit-before-split"}),
        ("selection", {"labels-before-split"}),
        ("overlap", {"group-overlap"}),
        ("hindsight", {"target-leak"}),
        ("soundness", {"group-overlap", "version-mismatch"}),
        ("contamination", {"text-contamination"}),
    ],
)
def test_a_lesson_goes_from_the_wrong_way_to_the_honest_score(outputs, name, rules):
    text = outputs[name]
    parts = ["The wrong way.", "The finding.", "The fix.", "The honest score."]
    assert sorted(parts, key=text.index) == parts
    before, after = text.split("The fix.")
    finding_pattern = re.compile(r"^(?:LEAK|SUSPECT) (\S+)", re.MULTILINE)
    assert set(finding_pattern.findall(before)) == rules
    assert finding_pattern.findall(after) == []


def test_the_reproducible_numbers_are_exact(outputs):
    scaled = get_printed_lines(outputs["preparation"])
    assert scaled[0] == "mean 267.0; 400 becomes 0.622"
    assert scaled[-1] == "mean 250.8; 400 becomes 0.828"
    assert get_printed_lines(outputs["pipeline"])[-1] == "0.875, 0.775, 0.95, 0.9, 0.875"
    assert get_printed_numbers(outputs["selection"]) == [0.85, 0.48]


def test_identity_falls_and_recovers(outputs):
    assert get_printed_numbers(outputs["identity"]) == pytest.approx([0.98, 0.64, 0.78], abs=0.04)


@pytest.mark.parametrize("name", ["time", "hindsight", "soundness"])
def test_the_wrong_way_inflates_the_score(outputs, name):
    wrong, honest = get_printed_numbers(outputs[name])
    assert wrong - 0.15 > honest > 0.3


def test_one_models_small_gap_hides_anothers_large_one(outputs):
    shuffled, grouped, leaky, honest = get_printed_numbers(outputs["overlap"])
    assert abs(shuffled - grouped) < 0.06
    assert leaky - honest > 0.5


@pytest.mark.usefixtures("outputs")
def test_the_page_is_the_only_file_written(output_directory):
    assert [path.name for path in output_directory.iterdir()] == ["lessons.html"]
    page = (output_directory / "lessons.html").read_text(encoding="utf-8")
    assert len(page.encode()) < 300_000
    for title in ("Score after each fix", "Rows of each customer", "Overlap curve", "By date"):
        assert f'aria-label="{title}' in page


def test_one_lesson_is_chosen_by_name_or_number(cli):
    text = cli("demo", "4").stdout
    assert text == cli("demo", "Pipeline").stdout
    assert re.findall(r"\(heldout demo (\w+)\)", text) == ["pipeline"]


@pytest.mark.parametrize(
    ("argument", "hint"), [("identty", "Did you mean 'identity'?"), ("99", "Choose from identity,")]
)
def test_an_unknown_lesson_gets_a_hint(cli, argument, hint):
    result = cli("demo", argument)
    assert result.exit_code == 2
    assert hint in result.stderr
