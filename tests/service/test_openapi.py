import json
import subprocess
import sys
from pathlib import Path

import pytest

from lateo.kinds import all_kinds
from lateo_service.app import create_routes
from tests.service.deployment import Deployment, eventually
from tests.service.jobs import CLARKE, accepted
from tests.service.plugin import LIGHT
from tests.service.servers import Postgres

COMMITTED = json.loads((Path(__file__).parents[2] / "openapi" / "openapi.json").read_text())
# Not positive_data_acceptance: a schema cannot say that a file must exist or that counts must not all be 0.
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance,"
    "response_schema_conformance,negative_data_rejection,ignored_auth"
)
# A batch's entries are checked as single jobs are, and trying every field of every kind is the slow part.
# Only values that fit the schema get past validation, so those are the ones tried in every field.
KINDS_COVERED_ONCE = """
[[operations]]
include-name = "POST /v1/batches"
phases.coverage.enabled = false

[[operations]]
include-name = "POST /v1/jobs"
generation.mode = "positive"
"""


def test_the_committed_document_is_current():
    current = json.loads(json.dumps(create_routes().openapi()))
    assert current == COMMITTED, "Run: .venv/bin/python -m lateo_service.openapi > openapi/openapi.json"


@pytest.mark.parametrize("kind", all_kinds())
def test_each_kinds_example_works(service, kind):
    examples = create_routes().openapi()["paths"]["/v1/jobs"]["post"]["requestBody"]["content"]
    request = examples["application/json"]["examples"][kind]["value"]
    [listed] = [each for each in service.get("/v1/kinds").json()["kinds"] if each["name"] == kind]
    assert listed["example"] == request
    job = accepted(service, request, wait=400)
    assert job["status"] == "succeeded", job["error"]
    assert job["result"]["tables"].keys() <= listed["tables"].keys()


def test_schemathesis_finds_nothing(tmp_path):
    def fuzz(*arguments):
        command = [Path(sys.executable).with_name("schemathesis"), *arguments, f"{lateo.url}/openapi.json"]
        options = [
            "--header",
            f"Authorization: Bearer {lateo.key}",
            "--checks",
            CHECKS,
            "--max-examples",
            "10",
        ]
        options += ["--generation-deterministic", "--suppress-health-check", "all", "--warnings", "off"]
        done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
        print(done.stdout)
        assert done.returncode == 0, done.stderr

    # PostgreSQL is the stricter database. No webhook host is listed, so a made-up URL is never called.
    with Postgres() as postgres, Deployment(tmp_path, database_url=postgres.url(), **LIGHT) as lateo:
        lateo.configure(max_wait_seconds=0.05)
        lateo.prepare()
        lateo.start("api")
        workers = lateo.start("worker")
        lateo.wait_until_ready()
        batch = accepted(lateo, {"jobs": [CLARKE]})
        eventually(lambda: lateo.job(batch["job_ids"][0])["result"], seconds=200)
        ids = f'job_id = "{batch["job_ids"][0]}"\nbatch_id = "{batch["id"]}"\nname = "frequencies"'
        (tmp_path / "known.toml").write_text(f"[parameters]\n{ids}\n")
        fuzz("--config-file", "known.toml", "run", "--include-method", "GET")
        lateo.stop(workers)
        # A job that never runs has an endless stream of events, and without workers nothing is ready.
        (tmp_path / "once.toml").write_text(KINDS_COVERED_ONCE)
        fuzz("--config-file", "once.toml", "run", "--exclude-path-regex", "/events$|/readyz")
