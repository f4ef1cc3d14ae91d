"""Fixtures for both engines. Spark runs on real executor processes, started once."""

import shutil

import pytest

from heldout.tables.loading import create_engine

on_spark = pytest.mark.spark


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """The active session, which `--engine spark` and `engine="spark"` then use too."""
    pytest.importorskip("pyspark")
    if not shutil.which("java"):
        pytest.skip("Spark needs Java")
    from heldout.tables.engines.spark_session import start_session

    session = start_session("local-cluster[2,1,1024]", None, tmp_path_factory.mktemp("spark"))
    # No result may depend on these, which a user's session is free to set.
    session.conf.set("spark.sql.session.timeZone", "America/New_York")
    session.conf.set("spark.sql.files.maxPartitionBytes", "32k")
    yield session
    session.stop()


@pytest.fixture(params=["duckdb", pytest.param("spark", marks=on_spark)])
def engine_name(request):
    if request.param == "spark":
        request.getfixturevalue("spark")
    return request.param


@pytest.fixture
def engine(engine_name):
    with create_engine(None, engine_name) as engine:
        yield engine
