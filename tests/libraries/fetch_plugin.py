"""A pytest plugin for another library's suite. It writes down each test's outcome, and can run each inside a fetch."""

import contextlib
import gc
import json
import random
import sys
from collections import Counter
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
    from stoker._tensors.collating import BatchScope

    return BatchScope()


class Recorder:
    """It keeps a journal with a line for each test, from which a run that was cut short goes on."""

    def __init__(self, file, in_fetch):
        self.file, self.in_fetch, self.journal = file, in_fetch, file.with_suffix(".journal")
        self.journal.touch()
        self.outcome, self.native, self.fallbacks = None, Counter(), Counter()

    def entries(self):
        return [json.loads(line) for line in self.journal.read_text().splitlines()]

    def note(self, test):
        with self.journal.open("a") as journal:
            journal.write(json.dumps([test, self.outcome, self.native, self.fallbacks]) + "\n")
        self.outcome, self.native, self.fallbacks = None, Counter(), Counter()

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
            self.native.update(scope.counts.native)
            for fallback, times in scope.counts.fallbacks.items():
                self.fallbacks[f"{fallback.call}: {fallback.reason}"] += times

    def pytest_collectstart(self):
        seed()

    def pytest_collectreport(self, report):
        if not report.passed:
            self.outcome = "error" if report.failed else "skipped"
            self.note(report.nodeid)

    def pytest_collection_modifyitems(self, items):
        done = {test for test, *_ in self.entries()}
        items[:] = [item for item in items if item.nodeid not in done]

    def pytest_collection_finish(self):
        # Otherwise each full collection of garbage walks through tens of thousands of tests.
        gc.freeze()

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
            self.outcome = "xpassed" if report.passed else "xfailed"
        elif report.when == "call" or report.skipped:
            self.outcome = report.outcome
        elif report.failed:
            self.outcome = "error"
        if report.when == "teardown":
            self.note(report.nodeid)

    def pytest_sessionfinish(self, exitstatus):
        # A run that was cut short must not pass for a whole one.
        if exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            return
        outcomes, native, fallbacks = {}, Counter(), Counter()
        for test, outcome, ran, fell_back in self.entries():
            outcomes[test] = outcome
            native.update(ran)
            fallbacks.update(fell_back)
        self.journal.write_text(json.dumps({"outcomes": outcomes, "native": native, "fallbacks": fallbacks}))
        self.journal.replace(self.file)
