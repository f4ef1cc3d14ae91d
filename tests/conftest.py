import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from heldout.cli import main
from tests.engines import engine, engine_name, spark  # noqa: F401

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

REAL_TABLES = Path(os.environ.get("HELDOUT_TABLES", Path(__file__).parents[2] / "shared/tables"))


@pytest.fixture(autouse=True, scope="session")
def terminal_width():
    """Reports wrap to COLUMNS, which pytest-xdist sets in its workers."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("COLUMNS", "100")
        yield


@pytest.fixture
def real_tables():
    if not REAL_TABLES.is_dir():
        pytest.skip("the directory of real tables is absent (set HELDOUT_TABLES)")
    return REAL_TABLES


@pytest.fixture
def cli():
    """Run the command in this process. An internal error fails the test."""

    def invoke(*args):
        result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
        assert "internal error in heldout" not in result.stderr, result.stderr
        return result

    return invoke


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Spark tests are slow too, so one marker expression leaves both out."""
    for item in items:
        if item.get_closest_marker("spark"):
            item.add_marker(pytest.mark.slow)
