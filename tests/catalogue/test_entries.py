import ast
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from sklearn.experimental import enable_halving_search_cv, enable_iterative_imputer  # noqa: F401

import heldout
from heldout.code.catalogue import (
    LIBRARIES_BY_PACKAGE,
    UNKNOWN,
    BoundArguments,
    lookup_entry,
    lookup_method,
    lookup_table_method,
)
from heldout.code.catalogue.binding import parse_signature
from heldout.code.catalogue.entries import EFFECTS_BY_ROLE, declare
from heldout.code.catalogue.registry import iter_entries
from heldout.code.static import libraries
from tests.catalogue.signatures import (
    list_library_errors,
    list_signature_errors,
    list_table_method_errors,
)

CODE_DIRECTORY = Path(heldout.__file__).parent / "code"


@pytest.mark.parametrize("package", ["sklearn", "pandas", "polars", "numpy", "scipy", "heldout"])
def test_entries_match_installed_signatures(package):
    assert list_library_errors(LIBRARIES_BY_PACKAGE[package]) == []


def test_table_methods_match_installed_signatures():
    assert list_table_method_errors(LIBRARIES_BY_PACKAGE["pandas"], [pd.DataFrame]) == []
    assert list_table_method_errors(LIBRARIES_BY_PACKAGE["polars"], [pl.Expr, pl.DataFrame]) == []


def test_signature_comparison_detects_swapped_and_missing_parameters():
    entry = declare("train", "train", "labels, data", features="data", eval_set="valid")[0]
    assert list_signature_errors(entry, lambda data, labels: None) == [
        "parameter 0 is data, not labels",
        "parameter 1 is labels, not data",
        "none of ('valid',) is a parameter",
    ]


def test_every_entry_has_a_known_role_and_a_valid_signature():
    entries = list(iter_entries())
    assert {entry.role for entry in entries} <= EFFECTS_BY_ROLE.keys()
    assert all(parse_signature(entry.signature) for entry in entries)


def test_lint_has_a_handler_for_the_role_of_every_function_and_class():
    groups = (group for library in LIBRARIES_BY_PACKAGE.values() for group in library.entries)
    entries = [entry for group in groups for entry in group]
    roles = {item.role for entry in entries for item in (entry, *entry.conditions) if item.role}
    assert roles - libraries._HANDLERS_BY_ROLE.keys() == set()


def test_arguments_bind_by_position_or_name():
    entry, data, evals = lookup_entry("xgboost", "train"), object(), [object()]
    for args, keywords in (([{}, data, 5, evals], {}), ([{}], {"dtrain": data, "evals": evals})):
        arguments = BoundArguments(entry, args, keywords)
        assert (arguments.get("features"), arguments.get("eval_set")) == (data, evals)


def test_constant_is_the_argument_or_the_default_or_unknown():
    entry = lookup_table_method("shift", package="pandas")
    constants = [
        BoundArguments(entry, args, {}).get_constant("periods") for args in ([], [-2], [[]])
    ]
    assert constants == [1, -2, UNKNOWN]


def test_argument_values_change_the_effect():
    imputer = lookup_entry("sklearn.impute", "SimpleImputer")
    assert BoundArguments(imputer, (), {}).entry.effect == "fit"
    assert BoundArguments(imputer, (), {"strategy": "constant"}).entry.effect == "map"
    booster = lookup_entry("lightgbm", "train")
    assert BoundArguments(booster, [{"early_stopping_round": 5}], {}).has_trait("early-stopping")
    assert not BoundArguments(booster, [{"early_stopping_round": 0}], {}).has_trait(
        "early-stopping"
    )


def test_method_arguments_override_the_constructor():
    fit = lookup_method(lookup_entry("catboost", "CatBoostRegressor"), "fit")
    assert BoundArguments(fit, (), {}).has_trait("early-stopping")
    assert not BoundArguments(fit, (), {"use_best_model": False}).has_trait("early-stopping")


@pytest.mark.parametrize("directory", ["static", "graph"])
def test_library_names_stay_in_the_catalogue(directory):
    # Generated fixes, in `static/fixes`, must spell out the imports that they add.
    packages = LIBRARIES_BY_PACKAGE.keys() - sys.stdlib_module_names - {"heldout"}
    mentions = [
        f"{path.name}:{node.lineno} {node.value}"
        for path in (CODE_DIRECTORY / directory).glob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and str(node.value).partition(".")[0] in packages
    ]
    # `transformers` is also a parameter of `ColumnTransformer`.
    assert [mention for mention in mentions if not mention.endswith(" transformers")] == []
