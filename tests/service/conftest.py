import pytest

from tests.service.plugin import LIGHT
from tests.service.servers import deployed

ORIGIN = "https://lims.example"


@pytest.fixture(scope="session", params=["embedded", "production"])
def lateo(request, tmp_path_factory):
    """The service on SQLite, and again on PostgreSQL and Redis."""
    settings = LIGHT | {"webhook_hosts": "127.0.0.1", "webhook_retry_seconds": 0.2, "cors_origins": ORIGIN}
    with deployed(request.param, tmp_path_factory.mktemp(request.param), **settings) as deployment:
        yield deployment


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
