"""The running service that tests in any folder may use."""

import pytest

from tests.service.deployment import Deployment

LIGHT = {"short_workers": 1, "long_workers": 1, "warm": False}
"""Few processes, which compile only what a test needs."""


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """`lateo serve` on SQLite, which may send webhooks to this machine."""
    with Deployment(tmp_path_factory.mktemp("service"), webhook_hosts="127.0.0.1", **LIGHT) as deployment:
        yield deployment.serve()
