"""Fixtures and hooks for all tests."""

import signal

import pytest
from lit_runner import LitFile, is_lit_test
from toolchain import CLANGS


@pytest.fixture(params=CLANGS, ids=str)
def clang(request):
    """Each available clang in turn."""
    return request.param


# A shell starts background jobs with interrupts ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


def pytest_collect_file(file_path, parent):
    return LitFile.from_parent(parent, path=file_path) if is_lit_test(file_path) else None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and item.config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"--no-skips: {report.longrepr[2]}"
    return report
