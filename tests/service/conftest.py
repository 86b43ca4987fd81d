import pytest

from tests.service.plugin import LIGHT
from tests.service.servers import SETUPS, on_demand

ORIGIN = "https://lims.example"


@pytest.fixture(scope="session")
def deployments(tmp_path_factory):
    settings = LIGHT | {"webhook_hosts": "127.0.0.1", "webhook_retry_seconds": 0.2, "cors_origins": ORIGIN}
    with on_demand(tmp_path_factory, **settings) as deployments:
        yield deployments


@pytest.fixture(params=SETUPS)
def lateo(request, deployments):
    """The service on SQLite, and again on PostgreSQL and Redis."""
    return deployments(request.param)


@pytest.fixture
def api(lateo):
    """A project of this test's own."""
    return lateo.new_project()


@pytest.fixture
def gate(tmp_path):
    """A file for drills to wait for. None is left waiting after the test."""
    path = tmp_path / "gate"
    yield path
    path.touch()
