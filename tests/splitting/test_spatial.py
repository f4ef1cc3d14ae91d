"""Spatial blocks and buffers in `Folds`, `split` and `evaluate`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import StackingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor

import heldout
from heldout import Folds, HeldoutError
from tests.splitting.spatial_data import compute_distances_km, make_field

pytestmark = pytest.mark.filterwarnings("ignore::heldout.splitting.request.SplitWarning")


def make_region(name):
    data = make_field(origin=(-5, 175))
    if name == "date line":
        data["lon"] = (data["lon"] + 180) % 360 - 180
    elif name == "pole":
        data["lat"], data["lon"] = 85 + data["lat"], (data["lon"] - 175) * 36
    return data


def list_folds(cv, X, y=None):
    return [(train.tolist(), test.tolist()) for train, test in cv.split(X, y)]


@pytest.mark.parametrize("region", ["0 to 360", "date line", "pole"])
def test_buffer_removes_exactly_the_training_rows_near_test_rows(region):
    data = make_region(region)
    folds = list(Folds(4, coordinates="lat,lon", buffer="40km").split(data, data["y"]))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(data)))
    for train, test in folds:
        is_far = compute_distances_km(data, data.iloc[test]).min(axis=1) > 40
        assert train.tolist() == np.flatnonzero(is_far).tolist()
        assert len(train) + len(test) < len(data)
        assert 110 < len(test) < 190


def test_longitude_convention_and_row_order_do_not_change_the_folds():
    cv = Folds(4, coordinates=("lat", "lon"))
    data, wrapped = make_region("0 to 360"), make_region("date line")
    assert list_folds(cv, data) == list_folds(cv, wrapped)
    shuffled = data.sample(frac=1, random_state=0)
    expected = [test for _, test in list_folds(cv, data)]
    assert [sorted(shuffled.index[test]) for _, test in cv.split(shuffled)] == expected


def test_block_size_follows_the_autocorrelation_range():
    tables = [make_field(6000, range_degrees) for range_degrees in (0.2, 1.0)]
    short, long = (Folds(coordinates="lat,lon").plan(data, data["y"]).blocks for data in tables)
    assert 30e3 < short.autocorrelation_range < 90e3
    assert 130e3 < long.autocorrelation_range < 400e3
    assert long.width > 2 * short.width
    noise = Folds(coordinates="lat,lon").plan(tables[0], tables[0]["x"]).blocks
    assert noise.autocorrelation_range == 0


def test_compact_clusters_stay_whole():
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(8), 60)
    points = rng.uniform(0, 20, (8, 2))[site] + rng.normal(0, 0.02, (480, 2))
    for train, test in Folds(4, coordinates=(0, 1)).split(points, rng.normal(size=8)[site]):
        assert set(site[train]).isdisjoint(site[test])


@pytest.mark.parametrize("is_mobile", [False, True])
@pytest.mark.parametrize("time", [None, "day"])
def test_coordinates_compose_with_group_time_and_stratify(is_mobile, time):
    data, rng = make_field(1500), np.random.default_rng(1)
    cell = (data["lat"] * 3 // 1) * 100 + data["lon"] * 3 // 1
    data["id"] = rng.integers(300, size=1500) if is_mobile else cell
    data["day"], data["label"] = rng.integers(100, size=1500), data["x"] > 1
    cv = Folds(3, group="id", time=time, coordinates="lat,lon", buffer="10km", stratify="label")
    plan = cv.plan(data)
    for train, test in plan.splits():
        assert set(plan.blocks.codes[train]).isdisjoint(plan.blocks.codes[test])
        train, test = data.iloc[train], data.iloc[test]
        assert min(len(train), len(test)) > 25
        assert set(train["id"]).isdisjoint(test["id"])
        assert compute_distances_km(train, test).min() > 10
        assert time is None or train["day"].max() < test["day"].min()


def test_rows_without_a_coordinate_are_left_out():
    data = make_field()
    data.loc[:199, "lat"] = np.nan
    with pytest.warns(UserWarning, match="A coordinate is missing in 200 rows"):
        train, test = heldout.split(data, coordinates="lat,lon")
    assert sorted([*train.index, *test.index]) == list(range(200, 600))
    assert 60 <= len(test) <= 100


def test_command_agrees_with_folds_on_every_engine(cli, tmp_path, engine_name):
    data = make_region("date line")
    data.to_parquet(tmp_path / "data.parquet")
    options = f"--coordinates LAT,lon --buffer 25km --folds 2 --engine {engine_name}".split()
    result = cli("split", str(tmp_path / "data.parquet"), "--out", str(tmp_path / "out"), *options)
    assert "passed no test row is within 25km of a training row" in result.stdout
    for number, fold in enumerate(Folds(2, coordinates="lat,lon", buffer="25km").split(data), 1):
        for side, rows in zip(("train", "test"), fold, strict=True):
            written = pd.read_parquet(tmp_path / "out" / f"fold{number}-{side}.parquet")
            assert written["y"].tolist() == data["y"][rows].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"coordinates": "lon,lat"}, "The latitude 'lon' runs from 175"),
        ({"coordinates": "lat"}, "must name two columns"),
        ({"coordinates": "lat,lat"}, "must name two columns"),
        ({"coordinates": "lat,name"}, "The longitude 'name' must hold numbers"),
        ({"coordinates": "lat,empty"}, "'empty' is missing in every row"),
        ({"coordinates": "lat,lon", "buffer": 10}, "distance with a unit"),
        ({"coordinates": "lat,lon", "buffer": "5000km"}, "the buffer of 5000km leaves none"),
        ({"coordinates": "lat,lon", "group": "lat"}, "both a coordinate and another key"),
        ({"buffer": "1km"}, "buffer needs coordinates"),
    ],
)
def test_invalid_options_are_errors(options, message):
    data = make_region("0 to 360").assign(name="a", empty=np.nan)
    with pytest.raises(HeldoutError, match=message):
        heldout.split(data, **options)
    with pytest.raises(HeldoutError, match=message):
        Folds(**options).split(data)


def test_evaluate_scores_on_blocks_and_withholds_the_coordinates():
    data = make_field(range_degrees=0.4).drop(columns="x")
    data["north"], data["east"] = data["lat"], data["lon"]
    model = KNeighborsRegressor(2)
    assert heldout.evaluate(model, data, "y").value > 0.4
    score = heldout.evaluate(model, data, "y", coordinates="lat,lon", buffer="60km")
    assert score.value < 0
    assert "new spatial blocks of lat,lon" in repr(score)
    cv = Folds(coordinates="lat,lon", buffer="60km", stratify=True)
    assert heldout.evaluate(model, data, "y", cv=cv).value == score.value
    with pytest.raises(HeldoutError, match="No column is left"):
        heldout.evaluate(model, data[["lat", "lon", "y"]], "y", coordinates=data[["lat", "lon"]])


class DistanceRecorder(RegressorMixin, BaseEstimator):
    distances = []  # noqa: RUF012

    def fit(self, X, y):
        self.train_ = pd.DataFrame(np.asarray(X), columns=["lat", "lon"])
        return self

    def predict(self, X):
        test = pd.DataFrame(np.asarray(X), columns=["lat", "lon"])
        self.distances.append(compute_distances_km(self.train_, test).min())
        return np.zeros(len(X))


@pytest.mark.parametrize(
    "model",
    [GridSearchCV(DistanceRecorder(), {}, cv=3), StackingRegressor([("a", DistanceRecorder())])],
)
def test_inner_folds_respect_the_buffer(model):
    data = make_field()
    DistanceRecorder.distances.clear()
    coordinates = data[["lat", "lon"]].to_numpy()
    heldout.evaluate(model, coordinates, data["y"], coordinates=coordinates, buffer="30km", cv=3)
    assert len(DistanceRecorder.distances) >= 12
    assert min(DistanceRecorder.distances) > 30


def test_inner_splitter_keeps_its_own_coordinates():
    data = make_field().drop(columns="x").assign(customer=np.arange(600) % 100)
    DistanceRecorder.distances.clear()
    cv = Folds(3, coordinates="lat,lon", buffer="30km")
    heldout.evaluate(GridSearchCV(DistanceRecorder(), {}, cv=cv), data, "y", "customer", cv=2)
    assert [distance > 30 for distance in DistanceRecorder.distances] == [
        True,
        True,
        True,
        False,
    ] * 2


def test_evaluate_checks_a_user_splitter_against_the_coordinates():
    data = make_field().sort_values("lat")
    assert heldout.evaluate(Ridge(), data, "y", coordinates="lat,lon", cv=KFold(3)).value < 0.1
    with pytest.raises(HeldoutError, match="within the buffer"):
        heldout.evaluate(Ridge(), data, "y", coordinates="lat,lon", buffer="50km", cv=KFold(3))
    with pytest.raises(HeldoutError, match="nearest neighbour"):
        heldout.evaluate(Ridge(), data, "y", coordinates="lat,lon", cv=KFold(3, shuffle=True))
