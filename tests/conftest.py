import os

import pytest
from hypothesis import settings

from tests.reference import REFERENCE

pytest_plugins = ["tests.service.plugin"]

settings.register_profile("lateo", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("lateo")


@pytest.fixture(scope="session")
def reference():
    if not REFERENCE.is_dir():
        pytest.skip("set LATEO_REFERENCE_DIR to the reference data")
    return REFERENCE


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has everything installed, so a skip there hides a fault."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report
