import re
from pathlib import Path

import pytest

import heldout
from tests.lint.conftest import get_unchecked_code

PREAMBLE = """\
import torch
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset, Subset, random_split
from torchvision.datasets import MNIST, ImageFolder
net = torch.nn.Linear(4, 2)
def compute_loss(model, loader):
    total = 0.0
    with torch.no_grad():
        for x, y in loader:
            total += F.nll_loss(model(x), y).item()
    return total
"""
TRAINING_LOOP = "for x, y in DataLoader(train):\n    F.nll_loss(net(x), y).backward()\n"
TEXT = Path(__file__).with_name("deep_learning.txt").read_text().replace("TRAIN\n", TRAINING_LOOP)
SECTIONS = re.findall(r"^== (.*)\n((?:(?!>).*\n)*)((?:>.*\n)*)", TEXT, re.MULTILINE)
LEAKS = [
    pytest.param(code, rule, old, new, id=f"{name}: {old}")
    for name, code, edits in SECTIONS
    for rule, old, new in re.findall(r"> (\S+): (.*) => ?(.*)", edits)
]


@pytest.mark.parametrize("code", [pytest.param(code, id=name) for name, code, _ in SECTIONS])
def test_clean_program_is_followed_and_passes(write_file, code):
    report = heldout.lint(write_file("a.py", PREAMBLE + code))
    assert not report.get_failing_findings()
    assert not get_unchecked_code(report)
    assert "scored-on-training-rows" in {item.rule for item in report.passed}


@pytest.mark.parametrize(("code", "rule", "old", "new"), LEAKS)
def test_planted_leak_is_found(write_file, code, rule, old, new):
    leaky_code = code.replace(old.replace(r"\n", "\n"), new.replace(r"\n", "\n"))
    report = heldout.lint(write_file("a.py", PREAMBLE + leaky_code))
    assert rule in {finding.rule for finding in report.get_failing_findings()}


def test_project_module_named_datasets_hides_library(write_file):
    write_file("config.py", "ROOT = 'images'\nTRAIN = ROOT + '/train'\nTEST = f'{ROOT}/train'")
    write_file(
        "datasets.py",
        "import config\nfrom torchvision.datasets import ImageFolder\n"
        "def load():\n    return ImageFolder(config.TRAIN), ImageFolder(config.TEST)",
    )
    code = f"from datasets import load\ntrain, test = load()\n{TRAINING_LOOP}"
    path = write_file("a.py", f"{PREAMBLE}{code}test_loss = compute_loss(net, DataLoader(test))")
    assert [item.rule for item in heldout.lint(path).findings] == ["scored-on-training-rows"]


@pytest.mark.parametrize("path", ["other/run/checkpoint-5", "/content/rerun/checkpoint-5"])
def test_checkpoint_outside_output_directory_is_unknown(write_file, path):
    code = next(code for name, code, _ in SECTIONS if "absolute path" in name)
    code = code.replace("/content/run/checkpoint-500", path)
    report = heldout.lint(write_file("a.py", PREAMBLE + code))
    assert (report.evaluations.followed, report.evaluations.unknown) == (0, 1)
