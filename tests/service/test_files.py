"""Uploads can be seen, and none is left behind."""

import hashlib
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from lateo_store import uploads
from lateo_store.store import Store
from tests.service.deployment import Deployment, eventually
from tests.service.jobs import accepted, drill, refusal, stored_files


def temporary(api):
    response = api.http.post("/v1/files?keep=false", content="x\n1\n")
    assert response.status_code == 201
    return {"file": response.json()["id"]}


def using(file):
    return drill() | {"input": {"data": file}}


def listed(api, **query):
    return [file["id"] for file in api.get("/v1/files", **query).json()["files"]]


def test_files_and_jobs_name_each_other(api):
    before = datetime.now(UTC)
    first, second, third = (api.upload("x\n1\n", name)["file"] for name in "abc")
    jobs = [accepted(api, using({"file": second})) for _ in range(2)]
    assert jobs[0]["files"] == api.get("/v1/jobs").json()["jobs"][0]["files"] == {"data": second}
    file = api.get(f"/v1/files/{second}").json()
    assert before <= datetime.fromisoformat(file["created_at"]) <= datetime.now(UTC)
    assert (file["name"], file["size"], file["keep"]) == ("b", 4, True)
    assert (file["sha256"], file["jobs"]) == (
        hashlib.sha256(b"x\n1\n").hexdigest(),
        [job["id"] for job in jobs],
    )
    page = api.get("/v1/files", limit=2).json()
    assert (page["files"][0]["id"], page["files"][1]) == (third, file)
    assert listed(api, cursor=page["next_cursor"]) == [first]
    assert api.get("/v1/files", limit=3).json()["next_cursor"] is None


def test_a_temporary_file_goes_with_its_last_job_and_a_kept_one_stays(lateo, api):
    kept = api.upload("x\n1\n")
    before, file = stored_files(lateo), temporary(api)
    job = accepted(api, using(file))
    batch = accepted(api, {"jobs": [using(file), using(file), using(kept)]})
    api.http.delete(f"/v1/jobs/{job['id']}")
    assert listed(api) == [file["file"], kept["file"]]
    api.http.delete(f"/v1/batches/{batch['id']}")
    assert listed(api) == [kept["file"]]
    assert not any(file["file"] in str(path) for path in stored_files(lateo) - before)
    refusal(api.http.get(f"/v1/files/{file['file']}"), 404)


def test_a_temporary_file_whose_job_never_comes_waits_only_for_others_like_it(lateo, api):
    def erase_unclaimed(since):
        """As if the wait had begun at this moment."""
        store = Store(lateo.store.settings.model_copy())
        store.settings.unused_file_seconds = (datetime.now(UTC) - since).total_seconds()
        uploads.erase_unclaimed(store)
        store.database.engine.dispose()

    other = lateo.new_project()
    kept, used, _, _ = api.upload("x"), temporary(api), temporary(api), temporary(other)
    accepted(api, using(used))
    moment = datetime.now(UTC)
    time.sleep(0.5)
    temporary(api)
    erase_unclaimed(since=moment + timedelta(seconds=0.1))
    assert (len(listed(api)), listed(other)) == (4, [])
    erase_unclaimed(since=datetime.now(UTC))
    assert listed(api) == [used["file"], kept["file"]]


def test_a_file_that_is_erased_while_it_is_read_is_refused_as_absent(api, gate, tmp_path):
    file, log = temporary(api), tmp_path / "readings"
    request = using(file) | {"options": {"read_log": str(log), "read_gate": str(gate)}}
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(api.http.post, "/v1/previews", json=request)
        eventually(log.exists)
        assert api.http.delete(f"/v1/files/{file['file']}").status_code == 204
        gate.touch()
    assert "There is no file" in refusal(answer.result(), 422)["detail"]


@contextmanager
def half_uploaded(lateo):
    with socket.create_connection(("127.0.0.1", lateo.port)) as connection:
        head = f"POST /v1/files HTTP/1.1\r\nHost: lateo\r\nAuthorization: Bearer {lateo.key}\r\n"
        connection.sendall(f"{head}Content-Length: 2000000\r\n\r\n".encode() + b"x" * 1_000_000)
        yield connection


def test_a_start_clears_an_interrupted_upload_but_not_one_under_way(tmp_path):
    def drafts():
        return [path for path in lateo.store.files.scratch.glob("*") if path.stat().st_size]

    with Deployment(tmp_path, warm=False) as lateo:
        lateo.prepare()
        doomed = lateo.start("api")
        lateo.wait_until_ready("/healthz")
        with half_uploaded(lateo), uploads.receiving(lateo.store) as under_way:
            under_way.write(b"x")
            under_way.flush()
            eventually(lambda: len(drafts()) == 2)
            doomed.kill()
            doomed.wait()
            lateo.start("api")
            lateo.wait_until_ready("/healthz")
            assert list(map(str, drafts())) == [under_way.name]
        assert drafts() == []
