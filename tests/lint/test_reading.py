import pytest

import heldout
from tests.lint.conftest import (
    LEAKY_SCRIPT,
    PREAMBLE,
    SCALING,
    SCORING,
    SPLIT,
    get_finding_locations,
    get_unchecked_code,
    make_notebook,
)

LEAK = "fit-before-split"


@pytest.mark.parametrize(
    "content",
    [
        LEAKY_SCRIPT.encode("utf-8-sig"),
        LEAKY_SCRIPT.replace("\n", "\r\n").encode(),
        LEAKY_SCRIPT.replace("\n", "\r").encode(),
        LEAKY_SCRIPT.replace("np\n", "np  # \x0c \u2028\n").encode(),
        LEAKY_SCRIPT.replace("import numpy as np", "# coding: latin-1")
        .replace(" pd", " pd  # é")
        .encode("latin-1"),
    ],
)
def test_script_encodings_and_line_endings(write_file, content):
    assert get_finding_locations(heldout.lint(write_file("train.py", content))) == [(LEAK, None, 8)]


@pytest.mark.parametrize(
    "line",
    [
        "%matplotlib inline",
        "!pip install something",
        "files = !ls",
        "StandardScaler?",
        "pip install something",
        "print 'rows:', len(X),",
        "print >>log, X",
        "get_ipython().run_line_magic('matplotlib', 'inline')",
        "from somewhere import *",
        "undefined(names)",
    ],
)
def test_magics_and_python2_syntax_are_parsed(write_file, line):
    report = heldout.lint(write_file("train.py", f"{line}\n{LEAKY_SCRIPT}"))
    assert get_finding_locations(report) == [(LEAK, None, 9)]
    assert not get_unchecked_code(report)


@pytest.mark.parametrize(
    ("cell", "line"),
    [
        (SCALING, 1),
        (f"\n\n%%time\n{SCALING}", 4),
        (f"%time {SCALING}", 1),
        (f"!echo one \\\n  two\n{SCALING}", 3),
        (f"  {SCALING}", 1),
        (f"get_ipython().run_cell_magic('time', '', {SCALING!r})", 1),
    ],
)
def test_notebook_location_has_cell_and_line_number(write_file, cell, line):
    cells = make_notebook("md: Title", PREAMBLE, "%%bash\nX=1 ls -l", cell, SPLIT, SCORING)
    report = heldout.lint(write_file("model.ipynb", cells))
    assert get_finding_locations(report) == [(LEAK, 4, line)]
    assert not get_unchecked_code(report)


def test_cell_with_syntax_error_is_unchecked(write_file):
    report = heldout.lint(
        write_file("a.ipynb", make_notebook(PREAMBLE, "1\nfor in", SCALING, SPLIT, SCORING))
    )
    assert get_finding_locations(report) == [(LEAK, 3, 1)]
    assert [
        (unchecked.location.cell, unchecked.location.line)
        for unchecked in get_unchecked_code(report)
    ] == [(2, 2)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("bad.py", b"def (:\n", "cannot be parsed"),
        ("bad.py", b"\n\nx = 1\0", "null bytes"),
        ("bad.py", b"x = 1\n\n\n'\xff\xfe'", "UTF-8"),
        ("bad.py", b"#" * 1_000_001, "larger than 1 MB"),
        ("bad.py", b"x = " + b"-" * 20_000 + b"x", "nested too deeply"),
        ("bad.py", b"fitted = x" + b".a()" * 900, "nested too deeply"),
        ("bad.ipynb", b"", "not valid JSON"),
        ("bad.ipynb", b"[1]", "not a Jupyter notebook"),
        ("bad.ipynb", b'{"cells": [], "metadata": {"kernelspec": {"language": "R"}}}', "is R"),
    ],
    ids=lambda value: value[:20],
)
def test_unreadable_file_does_not_stop_analysis(write_file, name, content, cause):
    write_file(name, content)
    write_file("good.py", LEAKY_SCRIPT)
    report = heldout.lint(".")
    assert get_finding_locations(report) == [(LEAK, None, 8)]
    (unchecked,) = get_unchecked_code(report)
    assert unchecked.location.path == name
    assert cause in unchecked.reason


def test_exponential_calls_exceed_step_budget(write_file):
    chain = "".join(
        f"def f{n}(x):\n    return f{n + 1}(x) + f{n + 1}(x) + f{n + 1}(x)\n" for n in range(30)
    )
    report = heldout.lint(write_file("a.py", f"{LEAKY_SCRIPT}{chain}f0(X)\n"))
    assert get_finding_locations(report) == [(LEAK, None, 8)]
    assert any("too many steps" in unchecked.reason for unchecked in get_unchecked_code(report))


def test_recursion_and_circular_imports_terminate(write_file):
    write_file("one.py", "from two import again\ndef first(x):\n    return again(x)\n")
    write_file("two.py", "from one import first\ndef again(x):\n    return first(x)\n")
    report = heldout.lint(write_file("a.py", f"from one import first\nfirst([])\n{LEAKY_SCRIPT}"))
    assert get_finding_locations(report) == [(LEAK, None, 10)]
    assert not get_unchecked_code(report)


@pytest.mark.parametrize(
    "import_statement",
    [
        "from shop.steps import scaled",
        "from shop import scaled",
        "from shop.steps import *",
        "import shop.steps\nscaled = shop.steps.scaled",
        "from shop import steps as own\nscaled = own.scaled",
    ],
)
def test_project_modules_are_analyzed_but_not_executed(write_file, tmp_path, import_statement):
    write_file("pyproject.toml", "")
    write_file("src/shop/__init__.py", "from .steps import scaled\nopen('ran', 'w')")
    write_file(
        "src/shop/steps.py",
        "import sklearn\ndef scaled(a):\n    return sklearn.preprocessing.scale(a)",
    )
    script = write_file(
        "jobs/train.py", f"{import_statement}\n{PREAMBLE}X = scaled(X)\n{SPLIT}{SCORING}"
    )
    (finding,) = heldout.lint(script).findings
    assert (finding.location.path, finding.location.line) == ("src/shop/steps.py", 3)
    assert not (tmp_path / "ran").exists()


def test_gitignore_applies_to_directories_but_not_explicit_files(write_file):
    write_file(".git/HEAD", "")
    write_file(".gitignore", "old/\n*_copy.py\n!\n")
    write_file("work/.gitignore", "!kept_copy.py\n")
    write_file("work/env/pyvenv.cfg", "")
    for name in ("a", "a_copy", "kept_copy", "old/a", "env/a", ".ipynb_checkpoints/a", "skip/a"):
        write_file(f"work/{name}.py", LEAKY_SCRIPT)

    def get_flagged_paths(*paths, **options):
        return [item.location.path for item in heldout.lint(paths, **options).findings]

    assert get_flagged_paths("work", "work/a.py", exclude="skip/") == [
        "work/a.py",
        "work/kept_copy.py",
    ]
    assert get_flagged_paths("work/old/a.py") == ["work/old/a.py"]


def test_missing_path_raises(write_file):
    write_file("train.py", "")
    with pytest.raises(heldout.HeldoutError, match=r"Did you mean 'train\.py'"):
        heldout.lint("trian.py")


def test_code_without_a_model_does_not_pass(write_file):
    report = heldout.lint(write_file("a.py", PREAMBLE + SCALING))
    assert report.verdict == "Nothing could be checked"
