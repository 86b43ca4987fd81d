import pytest

import lateo


@pytest.fixture
def client(service):
    with lateo.Client(service.url, service.key) as connected:
        yield connected
