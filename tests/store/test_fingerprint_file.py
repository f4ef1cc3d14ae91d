"""The model file can be shipped: whatever identifies training rows is in a separate file."""

import os
import shutil
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import heldout
from heldout import HeldoutError
from heldout.store import unseen_rows
from tests.store.conftest import KEYS, fit_model


def get_overlap_statuses(report):
    return [item.status for item in report.checklist[-3:]]


def test_the_model_file_holds_no_id_fingerprint_or_salt(train, path):
    data = train.assign(customer="secret" + train["customer"].astype(str))
    encoder = heldout.TargetEncoder("plan", group="customer")
    pipeline = make_pipeline(heldout.DropKeys("day"), encoder, LogisticRegression())
    search = GridSearchCV(pipeline, {}, cv=heldout.Folds(2, group="customer"))
    score = heldout.evaluate(pipeline, data, "churned", "customer", cv=2)
    audit = heldout.audit(data, "churned", data[:50], group="customer", score=False)
    heldout.save(fit_model(search, data), path, data, **KEYS, score=score, audit=audit)
    with ZipFile(path) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    arrays = np.load(f"{path}.fingerprints")
    salt = arrays["salt"].tobytes()
    private = [
        salt,
        salt.hex().encode(),
        arrays["group0"][0].tobytes(),
        arrays["rows"][0].tobytes(),
    ]
    for value in (b"secret", "secret".encode("utf-32-le"), *private):
        assert value not in content


def test_a_shipped_model_loads_and_reports_why_items_are_unknown(saved_path, train, path):
    shutil.copy(saved_path, path)
    assert len(heldout.load(path)) == 2
    report = heldout.check(path, train)
    assert get_overlap_statuses(report) == ["unknown", "unknown", "failed"]
    assert all("model.heldout.fingerprints" in item.reason for item in report.unchecked)
    with pytest.raises(HeldoutError, match="fingerprint file"):
        unseen_rows(path, train)


def test_the_option_names_the_file_and_reaches_the_fix(saved_path, train, new_rows, path):
    private_path = path.with_name("private.npz")
    heldout.save(heldout.load(saved_path), path, train, **KEYS, fingerprints=private_path)
    assert sorted(os.listdir(path.parent)) == ["model.heldout", "private.npz"]
    namespace = {"test": pd.concat([new_rows, train[:7]])}
    report = heldout.check(path, namespace["test"], fingerprints=private_path)
    assert get_overlap_statuses(report) == ["failed"] * 3
    exec(report.findings[0].code, namespace)
    assert len(namespace["test"]) == len(new_rows)


def test_fingerprints_of_another_model_never_pass(saved_path, train, new_rows, path):
    heldout.save(heldout.load(saved_path), path, train, **KEYS)
    shutil.copy(f"{saved_path}.fingerprints", f"{path}.fingerprints")
    assert get_overlap_statuses(heldout.check(path, new_rows)) == ["unknown", "unknown", "passed"]
    with pytest.raises(HeldoutError, match="another model's"):
        heldout.check(path, new_rows, fingerprints=f"{path}.fingerprints")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_only_the_owner_can_read_new_or_replaced_fingerprints(saved_path, train, path):
    for _ in range(2):
        heldout.save(heldout.load(saved_path), path, train, **KEYS)
        assert os.stat(f"{path}.fingerprints").st_mode & 0o777 == 0o600
        os.chmod(f"{path}.fingerprints", 0o644)


def test_fingerprints_replace_neither_the_model_nor_the_data(saved_path, train, path):
    train.to_csv(data_path := path.with_name("train.csv"))
    for output in (path, data_path):
        with pytest.raises(HeldoutError, match="another file"):
            heldout.save(heldout.load(saved_path), path, data_path, fingerprints=output)
    assert os.listdir(path.parent) == ["train.csv"]
