"""A plugin: with BP5_TEST_FORBID_SKIPS=1, a test that lacks a package or a program fails.

What no installation can supply still skips: the tests marked `gpu`, and those whose reason begins
with "only on", such as "only on x86-64".
"""

import os

import pytest


def fail_if_forbidden(report):
    if os.getenv("BP5_TEST_FORBID_SKIPS") != "1" or hasattr(report, "wasxfail"):
        return
    if report.skipped:
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if not reason.startswith("only on "):
            report.outcome = "failed"
            report.longrepr = f"BP5_TEST_FORBID_SKIPS forbids this skip: {reason}"


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    if not item.get_closest_marker("gpu"):
        fail_if_forbidden(report)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    fail_if_forbidden(report := (yield))
    return report
