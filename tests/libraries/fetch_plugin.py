"""A pytest plugin for another library's suite. It writes down each test's outcome, and can run each inside a fetch."""

import contextlib
import json
import random
import sys
from pathlib import Path

import numpy as np
import pytest


def pytest_addoption(parser):
    parser.addoption("--outcomes", type=Path, required=True, help="the JSON file to write at the end")
    parser.addoption("--in-fetch", action="store_true", help="run every test and fixture inside a fetch")


def pytest_configure(config):
    config.pluginmanager.register(Recorder(config.getoption("outcomes"), config.getoption("in_fetch")))


def seed():
    """Both runs then draw the same test names and inputs."""
    random.seed(0)
    np.random.seed(0)
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(0)


def new_scope():
    from stoker._fetch.scope import Scope

    if "torch" not in sys.modules:
        return Scope()
    from stoker._torch.transport.collating import BatchScope

    return BatchScope()


class Recorder:
    def __init__(self, file, in_fetch):
        self.file, self.in_fetch = file, in_fetch
        self.outcomes, self.native, self.fallbacks = {}, {}, {}

    @contextlib.contextmanager
    def fetch(self):
        if not self.in_fetch:
            yield
            return
        scope = new_scope()
        try:
            with scope:
                yield
        finally:
            for call, times in scope.counts.native.items():
                self.native[call] = self.native.get(call, 0) + times
            for fallback, times in scope.counts.fallbacks.items():
                self.fallbacks[fallback.call] = self.fallbacks.get(fallback.call, 0) + times

    def pytest_collectstart(self):
        seed()

    def pytest_collectreport(self, report):
        if not report.passed:
            self.outcomes[report.nodeid] = "error" if report.failed else "skipped"

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self):
        seed()
        with self.fetch():
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self):
        with self.fetch():
            return (yield)

    def pytest_runtest_logreport(self, report):
        if hasattr(report, "wasxfail"):
            self.outcomes[report.nodeid] = "xpassed" if report.passed else "xfailed"
        elif report.when == "call" or report.skipped:
            self.outcomes[report.nodeid] = report.outcome
        elif report.failed:
            self.outcomes[report.nodeid] = "error"

    def pytest_sessionfinish(self, exitstatus):
        # A run that was cut short must not pass for a whole one.
        if exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            partial = self.file.with_suffix(".partial")
            partial.write_text(
                json.dumps({"outcomes": self.outcomes, "native": self.native, "fallbacks": self.fallbacks})
            )
            partial.replace(self.file)
