"""The rule spatial-overlap."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

import heldout
from tests.splitting.spatial_data import compute_distances_km, make_field

RULE = "spatial-overlap"
pytestmark = pytest.mark.filterwarnings("ignore::heldout.splitting.request.SplitWarning")


def audit_rule(data, test=None, **options):
    return heldout.audit(data, "y", test, **{"score": False, "select": RULE, **options})


@pytest.mark.parametrize(
    "names",
    [
        ("lat", "lon"),
        ("pickup_latitude", "pickup_longitude"),
        ("decimalLatitude", "decimalLongitude"),
        ("LAT_DD", "LONG_DD"),
        ("Y_COORD", "X_COORD"),
    ],
)
def test_coordinates_are_discovered(names):
    data = make_field(origin=(45, -120)).rename(columns={"lat": names[0], "lon": names[1]})
    (finding,) = audit_rule(data).findings
    assert (finding.severity, finding.columns, finding.rows) == ("suspect", names, 600)


def test_other_units_are_named_and_not_passed():
    data = make_field().eval("northing = lat * 1e5\neasting = lon * 1e5")
    report = audit_rule(data.drop(columns=["lat", "lon"]))
    assert not report.passed
    assert "northing and easting may be coordinates" in report.unchecked[0].reason


def test_features_named_x_and_y_are_not_coordinates():
    data = make_field(origin=(-5, -5)).rename(columns={"lat": "pos_y", "lon": "pos_x"})
    assert audit_rule(data).unchecked[0].reason == "No coordinates were given or found."


@pytest.mark.parametrize("coordinates", [None, "lat,lon"])
def test_coordinates_without_dependence_raise_nothing(coordinates):
    data = make_field()
    data["y"] = data["x"] + np.random.default_rng(1).normal(size=len(data))
    report = audit_rule(*train_test_split(data, random_state=0), coordinates=coordinates)
    assert not report.findings
    assert [(item.rule, item.basis) for item in report.passed] == [(RULE, "search")]


def test_buffer_violations_are_counted_exactly(tmp_path, engine_name):
    train, test = train_test_split(make_field(origin=(60, 175)), random_state=0)
    path = tmp_path / "rows.csv"
    options = {"coordinates": "lat,lon", "buffer": "15km", "engine": engine_name}
    (finding,) = audit_rule(train, test, rows_out=path, **options).findings
    is_close = compute_distances_km(test, train).min(axis=1) <= 15
    assert (finding.severity, finding.rows) == ("leak", is_close.sum())
    assert sorted(pd.read_csv(path)["y"]) == pytest.approx(sorted(test["y"][is_close]))


@pytest.mark.parametrize("layout", ["scattered", "grid", "stations"])
def test_printed_fix_cures_a_shuffled_split(layout):
    data = make_field(1000)
    if layout != "scattered":
        step = 1 / 3 if layout == "grid" else 1
        data[["lat", "lon"]] = (data[["lat", "lon"]] / step).round() * step
    (finding,) = audit_rule(*train_test_split(data, random_state=0), select=()).findings
    namespace = {"data": data[:800], "test": data[800:]}
    exec(finding.code, namespace)
    for coordinates in (None, "lat,lon"):
        report = audit_rule(
            namespace["train"], namespace["test"], coordinates=coordinates, select=()
        )
        assert not report.findings
        assert RULE in [item.rule for item in report.passed]


def test_buffered_split_is_verified():
    options = {"coordinates": "lat,lon", "buffer": "30km"}
    report = audit_rule(*heldout.split(make_field(), **options), **options)
    assert [(item.rule, item.basis) for item in report.passed] == [(RULE, "exact")]


def test_forward_split_at_known_locations_is_a_note():
    data = make_field().assign(day=range(600))
    (finding,) = audit_rule(data[:450], data[450:], time="day").findings
    assert finding.severity == "note"


def test_allowed_coordinates_raise_nothing():
    assert not audit_rule(make_field(), allow=["lat", "lon"]).findings


@pytest.mark.slow
def test_report_has_the_score_on_blocks_and_a_map(tmp_path):
    data = make_field(range_degrees=0.8, origin=(0, 175))
    data["lon"] = (data["lon"] + 180) % 360 - 180
    data["north"], data["customer"] = data["lat"] * 2, np.arange(600) % 100
    data.loc[:9, "lat"] = np.nan
    options = {"coordinates": "lat,lon", "buffer": "20km", "group": "customer", "select": ()}
    report = audit_rule(data, score=True, **options)
    as_given, _, on_blocks = report.scores.steps
    assert on_blocks.name.startswith("spatial blocks")
    assert on_blocks.value < as_given.value - 0.3
    report.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Map of 590 rows under spatial blocks" in page
    assert all(f">{longitude}</text>" in page for longitude in (176, 180, 184))
