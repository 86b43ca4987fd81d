import gzip
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.jobs import LONG, accepted, drill, held_at_gate, refusal, stored_files
from tests.service.plugin import LIGHT
from tests.service.servers import deployed

LIMITS = {
    "max_body_bytes": 10_000,
    "max_upload_bytes": 50_000,
    "max_decompressed_bytes": 2 << 20,
    "max_requests_per_second": 25,
    "max_queued_jobs": 3,
    "max_job_seconds": 4,
    "max_job_memory_bytes": 300 << 20,
}


@pytest.fixture(scope="module")
def lateo(tmp_path_factory):
    with deployed("embedded", tmp_path_factory.mktemp("limits"), **LIGHT, **LIMITS) as deployment:
        yield deployment


@pytest.fixture(autouse=True)
def _the_service_stays_up(lateo):
    yield
    lateo.new_project().run("drill", {})


def test_the_limits_are_stated(api):
    assert LIMITS.items() <= api.get("/v1/kinds").json()["limits"].items()


@pytest.mark.parametrize(
    ("path", "setting"), [("/v1/jobs", "max_body_bytes"), ("/v1/files", "max_upload_bytes")]
)
def test_a_body_over_its_limit_whether_declared_or_streamed(lateo, api, path, setting):
    before, body = stored_files(lateo), b" " * (LIMITS[setting] + 1)
    for content in (body, iter([body[:5000], body[5000:]])):
        assert setting.upper() in refusal(api.http.post(path, content=content), 413)["detail"]
    assert stored_files(lateo) == before
    assert list(lateo.store.files.scratch.iterdir()) == []
    assert api.http.post(path, content=body[1:]).status_code != 413


def test_neither_a_form_nor_nothing_is_mistaken_for_a_file(api):
    refusal(api.http.post("/v1/files"), 422)
    refusal(api.http.post("/v1/files", files={"file": b"A,B\n1,2\n"}), 415)


def test_a_file_that_inflates_past_its_limit(api):
    bomb = api.upload(gzip.compress(b"group\n" + b"A\n" * (4 << 20)), "bomb.csv.gz")
    job = accepted(api, api.request("abo", {"counts": bomb}), wait=60)
    assert (job["status"], job["error"]["code"]) == ("failed", "limit")


def test_too_many_requests_from_one_project(api):
    with ThreadPoolExecutor(8) as pool:
        responses = list(pool.map(lambda _: api.http.get("/v1/webhooks/secret"), range(400)))
    refused = next(response for response in responses if response.status_code != 200)
    assert (refusal(refused, 429)["code"], refused.headers["retry-after"]) == ("rate_limit", "1")


def test_a_full_queue(lateo, api, gate):
    assert refusal(api.submit({"jobs": [drill()] * 4}), 422)["code"] == "limit"
    held_at_gate(api, accepted(api, drill(gate=str(gate), seconds=LONG))["id"])
    accepted(api, {"jobs": [drill(seconds=LONG)] * 3})
    response = api.submit(drill())
    assert refusal(response, 429)["code"] == "queue_full"
    assert int(response.headers["retry-after"]) > 0
    accepted(lateo.new_project(), drill())


def test_a_job_past_its_time(api, gate):
    job = accepted(api, drill(gate=str(gate)), wait=60)
    assert (job["status"], job["error"]["code"], job["attempts"]) == ("failed", "time_limit", 1)
    assert "LATEO_MAX_JOB_SECONDS" in job["error"]["detail"]


def test_a_job_past_its_memory(api):
    job = accepted(api, drill(mishap="hoard"), wait=60)
    assert (job["status"], job["error"]["code"], job["attempts"]) == ("failed", "memory_limit", 1)
    assert "300 MiB" in job["error"]["detail"]
