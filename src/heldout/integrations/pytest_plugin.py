"""`pytest --heldout` and `@pytest.mark.heldout`: fail a test whose training code leaks.

Every pytest run imports this module, so the tracing code is imported only when a test needs it.
"""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--heldout", action="store_true", help="Fail tests whose training code leaks.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "heldout(group=(), time=None, allow=(), select=(), ignore=(), fail_on='suspect'): "
        "fail this test if its training code leaks",
    )


def pytest_collection_finish(session: pytest.Session) -> None:
    config = session.config
    if config.getoption("heldout") or any(
        item.get_closest_marker("heldout") for item in session.items
    ):
        from heldout.integrations.pytest_tracing import TracingPlugin

        config.pluginmanager.register(TracingPlugin(config))
