"""Traces tests, from fixture setup to the end of the test body."""

import ast
from collections.abc import Generator
from contextlib import ExitStack
from types import ModuleType
from typing import Any

import pytest
from _pytest.assertion.rewrite import AssertionRewritingHook, rewrite_asserts

from heldout.code.runtime.import_hooks import instrument_imports, instrument_loaded_functions
from heldout.code.runtime.observer import HookObserver
from heldout.code.runtime.reporting import RunOptions, build_run_report
from heldout.core.errors import HeldoutError
from heldout.render.terminal import render_text
from heldout.rules.fit_before_split import FIT_BEFORE_SPLIT


class TracingPlugin:
    def __init__(self, config: pytest.Config) -> None:
        self.config, self.observer = config, HookObserver()
        self.instrumentation: ExitStack | None = None

    def _is_traced(self, item: pytest.Item | None) -> bool:
        return bool(
            item and (self.config.getoption("heldout") or item.get_closest_marker("heldout"))
        )

    def _rewrite_asserts(self, tree: ast.Module, source: bytes, module: ModuleType) -> None:
        if isinstance(module.__loader__, AssertionRewritingHook):
            rewrite_asserts(tree, source, module.__file__, self.config)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None, Any, Any]:
        if not self._is_traced(item):
            return (yield)
        if self.instrumentation is None:
            self.instrumentation = ExitStack()
            self.instrumentation.enter_context(instrument_loaded_functions(self._rewrite_asserts))
            self.instrumentation.enter_context(instrument_imports())
        self.observer.reset_switches()
        self.observer.clear_events()
        try:
            with self.observer.activate():
                return (yield)
        finally:
            if not self._is_traced(nextitem):
                self.instrumentation.close()
                self.instrumentation = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, Any]:
        result = yield
        if self._is_traced(item) and (message := self._get_failure_message(item)):
            pytest.fail(message, pytrace=False)
        return result

    def _get_failure_message(self, item: pytest.Item) -> str | None:
        marker = item.get_closest_marker("heldout")
        marker_options = dict(marker.kwargs) if marker else {}
        fail_on = marker_options.pop("fail_on", "suspect")
        try:
            report = build_run_report(
                self.observer, item.nodeid, options := RunOptions(**marker_options)
            )
            options.require_declared_keys()
        except HeldoutError as error:
            return str(error)
        if report.should_fail(fail_on):
            return render_text(report)
        # Most tests fit no model, so only a marked test gets a warning about that.
        if marker or report.passed or self.observer.untracked:
            unchecked = (
                entry for entry in report.unchecked if entry.rule in ("code", FIT_BEFORE_SPLIT.id)
            )
            for entry in unchecked:
                location = (
                    f" ({entry.location.path}:{entry.location.line})" if entry.location else ""
                )
                item.warn(
                    pytest.PytestWarning(f"heldout could not check: {entry.reason}{location}")
                )
        return None
