import json
from textwrap import dedent

import pytest

PREAMBLE = """\
import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.preprocessing import StandardScaler
X, y = make_classification(100, 6, random_state=0)
"""
SCALING = "X = StandardScaler().fit_transform(X)\n"
SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)\n"
SCORING = "print(LogisticRegression().fit(X_train, y_train).score(X_test, y_test))\n"
LEAKY_SCRIPT = PREAMBLE + SCALING + SPLIT + SCORING  # the leak is on line 8


@pytest.fixture
def write_file(tmp_path, monkeypatch):
    """Return a function that writes a file in a new working directory and returns its name."""
    monkeypatch.chdir(tmp_path)

    def write_content(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return name

    return write_content


def make_notebook(*cells, **layout):
    """Return notebook JSON. A cell that starts with "md:" is Markdown."""
    cell_objects = [
        {"cell_type": "markdown", "metadata": {}, "source": [text]}
        if text.startswith("md:")
        else {
            "cell_type": "code",
            "execution_count": 1,
            "metadata": {"source": "elsewhere"},
            "outputs": [{"name": "stdout", "output_type": "stream", "text": ['"source": [é\n']}],
            "source": text.splitlines(keepends=True),
        }
        for text in cells
    ]
    document = {"cells": cell_objects, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(document, **({"indent": 1, "ensure_ascii": False} | layout)).encode()


def get_finding_locations(report):
    return [
        (item.rule, item.location.cell, item.location.line)
        for item in report.get_failing_findings()
    ]


def get_unchecked_code(report):
    return [item for item in report.unchecked if item.rule == "code"]
