"""Every public name is exported, and its docstring example runs."""

import doctest
import inspect
import re
from collections import Counter
from pathlib import Path

import pytest

import heldout
from docs.generate_api import format_reference

PUBLIC_OBJECTS = [getattr(heldout, name) for name in heldout.__all__]
PUBLIC_OBJECTS += [getattr(heldout.features, name) for name in heldout.features.__all__]
FUNCTIONS = [item for item in PUBLIC_OBJECTS if inspect.isfunction(item)]
DOCUMENTED = [
    *(function for function in FUNCTIONS if "ipython" not in function.__name__),
    heldout.DropKeys,
    heldout.Folds,
    heldout.TargetEncoder,
]


@pytest.mark.parametrize("item", DOCUMENTED, ids=lambda item: item.__name__)
def test_docstring_names_every_parameter(item):
    parameter_section = inspect.getdoc(item).partition("Parameters\n----------")[2]
    assert [
        name for name in inspect.signature(item).parameters if name not in parameter_section
    ] == []


@pytest.mark.parametrize("item", DOCUMENTED, ids=lambda item: item.__name__)
def test_docstring_example_runs(item, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"heldout": heldout, item.__name__: item}
    example = doctest.DocTestParser().get_doctest(item.__doc__, namespace, item.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert attempted
    assert not failed


def test_the_api_reference_is_current():
    page = (Path(__file__).parents[1] / "docs/api.md").read_text(encoding="utf-8")
    assert page == format_reference() + "\n", "Run python docs/generate_api.py > docs/api.md"


def test_class_names_are_unique():
    sources = (path.read_text("utf-8") for path in Path(heldout.__file__).parent.rglob("*.py"))
    names = Counter(name for source in sources for name in re.findall(r"(?m)^class (\w+)", source))
    assert [name for name, count in names.items() if count > 1] == []
