"""docker-compose.yml, with its commands run as plain processes."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.service.deployment import Deployment
from tests.service.jobs import LONG
from tests.service.servers import DRILL

SERVICES = yaml.safe_load((Path(__file__).parents[2] / "docker-compose.yml").read_text())["services"]


def test_only_the_api_is_published_and_no_password_has_a_default():
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["api"]
    assert SERVICES["api"]["ports"][0].startswith("${LATEO_BIND:-127.0.0.1}:")
    passwords = re.findall(r"\$\{\w+_PASSWORD(..)", str(SERVICES))
    assert set(passwords) == {":?"}


@pytest.mark.parametrize("lateo", ["production"], indirect=True)
def test_its_commands_and_health_checks_make_a_working_service(lateo, tmp_path):
    def healthy(name):
        _, _, *arguments = (
            word.replace("8000", str(composed.port)) for word in SERVICES[name]["healthcheck"]["test"]
        )
        return subprocess.run([sys.executable, *arguments], env=composed.environment).returncode == 0

    urls = {
        "database_url": lateo.postgres.new_database("composed"),
        "broker_url": lateo.redis.url()[:-1] + "2",
    }
    with Deployment(tmp_path, DRILL | {"no_proxy": "*"}, warm=False, short_workers=1, **urls) as composed:
        assert composed.command(*SERVICES["migrate"]["command"]).returncode == 0
        assert not healthy("long-worker")
        for name in ("api", "short-worker", "long-worker", "long-worker"):
            composed.start(*(word.replace("0.0.0.0", "127.0.0.1") for word in SERVICES[name]["command"]))
        composed.wait_until_ready(check=lambda ready: ready["workers"] == {"short": 1, "long": 2})
        assert healthy("api")
        assert healthy("long-worker")
        assert composed.http.get("/v1/jobs").status_code == 401
        for seconds in (0, LONG):
            composed.new_project().run("drill", {}, seconds=seconds)
