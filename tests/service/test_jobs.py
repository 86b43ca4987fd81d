import gzip
import io
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lateo import fit
from tests.service.deployment import eventually
from tests.service.jobs import (
    CLARKE,
    CLARKE_CSV,
    CLARKE_FREQUENCIES,
    LONG,
    accepted,
    column,
    drill,
    held_at_gate,
    refusal,
    stored_files,
    undisturbed,
)

READERS = {
    "csv": pl.read_csv,
    "tsv": lambda file: pl.read_csv(file, separator="\t"),
    "json": pl.read_json,
    "parquet": pl.read_parquet,
    "xlsx": lambda file: pl.read_excel(file, engine="openpyxl"),
}


def test_a_job_that_ends_within_the_wait_is_answered_with_its_result(api):
    response = api.submit(CLARKE | {"label": "Clarke 1959", "tags": {"lims_id": "S-17"}}, wait=200)
    job = response.json()
    assert response.status_code == 200
    assert column(job, "frequencies", "frequency") == pytest.approx(CLARKE_FREQUENCIES, abs=1e-7)
    assert (job["label"], job["tags"], job["attempts"]) == ("Clarke 1959", {"lims_id": "S-17"}, 1)
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]
    assert api.get(response.headers["location"]).json() == job


def test_a_stored_result_is_what_the_library_returns(api, tmp_path):
    path = tmp_path / "counts.csv"
    path.write_text("population,A,B,AB,O\n" + "".join(f"{n:03},{n},0,0,90\n" for n in range(1, 41)))
    job, expected = api.run("abo", {"counts": path}), fit("abo", path)
    assert job["result"]["fit"] == expected.fit.model_dump()
    assert job["result"]["provenance"] == expected.provenance.model_dump()
    assert api.history(job) == [each.model_dump() for each in expected.history]
    assert list(job["result"]["tables"]) == list(expected.tables)
    for name, table in expected.tables.items():
        assert_frame_equal(api.table(job, name), table, check_exact=True)
        assert job["result"]["tables"][name]["rows"] == table.head(100).to_dicts()


def test_a_running_job_shows_progress_and_history_but_no_tables(api, gate):
    response = api.submit(drill(gate=str(gate)), wait=0.05)
    job = response.json()
    assert (response.status_code, job["result"]) == (202, None)
    held_at_gate(api, job["id"])
    assert eventually(lambda: api.history(job))[0]["objective"] == [-2, -1]
    refusal(api.http.get(f"/v1/jobs/{job['id']}/tables/draws"), 409)
    gate.touch()
    assert api.job(job["id"], wait=60)["status"] == "succeeded"


def test_a_wait_may_be_asked_for_in_any_prefer_header(api):
    headers = [("Prefer", "return=minimal"), ("Prefer", "wait=60")]
    assert api.http.post("/v1/jobs", json=drill(), headers=headers).status_code == 200


def test_a_wait_ends_when_its_client_hangs_up(lateo, api, gate):
    id = accepted(api, drill(gate=str(gate)))["id"]
    with pytest.raises(httpx.ReadTimeout):
        api.http.get(f"/v1/jobs/{id}", headers={"Prefer": "wait=600", "X-Request-Id": id}, timeout=0.3)
    eventually(lambda: f'"request_id": "{id}"' in lateo.log_path.read_text(), seconds=10)


def test_idle_event_streams_stay_quiet_and_end_when_their_job_is_deleted(api, gate):
    id = accepted(api, drill(gate=str(gate)))["id"]
    held_at_gate(api, id)
    with ExitStack() as stack:
        streams = [stack.enter_context(api.http.stream("GET", f"/v1/jobs/{id}/events")) for _ in range(20)]
        time.sleep(0.5)
        api.http.delete(f"/v1/jobs/{id}")
        assert {stream.read().count(b'"running"') for stream in streams} == {1}


def test_events_follow_a_job_to_its_end(api, gate):
    seen = []
    with api.http.stream("GET", f"/v1/jobs/{accepted(api, drill(gate=str(gate)))['id']}/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        for line in stream.iter_lines():
            if line.startswith("data: "):
                seen.append(json.loads(line.removeprefix("data: ")))
                if seen[-1]["progress"]["activity"]:
                    gate.touch()
    assert [event["status"] for event in seen[-2:]] == ["running", "succeeded"]


@pytest.mark.parametrize("rows", [3, 500])
@pytest.mark.parametrize("format", READERS)
def test_tables_come_whole_in_every_format(api, format, rows):
    job = api.run("drill", {}, rows=rows)
    assert job["result"]["tables"]["draws"]["row_count"] == rows
    assert len(column(job, "draws", "value")) == min(rows, 100)
    table = READERS[format](io.BytesIO(api.download(job, "draws", format)))
    assert table["value"].to_list() == pytest.approx(undisturbed(rows=rows), rel=1e-14)


def test_a_table_of_many_megabytes_is_streamed_whole(api):
    job = api.run("drill", {}, rows=200_000)
    for format in ("csv", "tsv", "json"):
        table = READERS[format](io.BytesIO(api.download(job, "draws", format)))
        assert table["value"].to_list() == undisturbed(rows=200_000)


def test_a_download_outlives_its_job(api):
    job = api.run("drill", {}, rows=1_000_000)
    with api.http.stream("GET", job["result"]["tables"]["draws"]["url"]) as download:
        assert api.http.delete(f"/v1/jobs/{job['id']}").status_code == 204
        assert download.read().count(b"\n") == 1_000_001


def test_an_empty_table_keeps_its_columns_and_types(api):
    assert api.table(api.run("drill", {}), "parts").schema == {"process": pl.Int64}


@pytest.mark.parametrize(
    ("request_", "pointer"),
    [
        ({"kind": "abo", "input": {"counts": {"A": -1, "O": 5}}}, "/input/counts/A"),
        ({"kind": "abo", "input": {"counts": {"A": float("nan"), "O": 5}}}, "/input/counts/A"),
        ({"kind": "abo", "input": {"counts": {"A": 0, "B": 0, "AB": 0, "O": 0}}}, "/input/counts"),
        ({"kind": "abo", "input": {"counts": {"A": 1, "B": 1, "AB": 1, "O": 1, "Q": 3}}}, "/input/counts"),
        ({"kind": "abo", "input": {"counts": {"file": "nothing"}}}, "/input/counts/file"),
        (CLARKE | {"options": {"restart": 3}}, "/options/restart"),
        (CLARKE | {"lable": "x"}, "/lable"),
        (CLARKE | {"label": "\0"}, "/label"),
        (CLARKE | {"kind": "abc"}, "/kind"),
        (CLARKE | {"kind": ["abo"]}, "/kind"),
        (drill(model_from="nothing"), "/options/model_from"),
        ([], ""),
    ],
)
def test_a_bad_request_names_the_place_and_makes_no_job(api, request_, pointer):
    problem = refusal(api.http.post("/v1/jobs", content=json.dumps(request_)), 422)
    assert problem["errors"][0]["pointer"].startswith(pointer)
    assert api.get("/v1/jobs").json()["jobs"] == []


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "not JSON"),
        (b'{"kind": "\xff"}', "not JSON"),
        (b'{"kind": "abo", "input": {"counts": {"A": 1, "A": 2}}}', "'A' occurs twice"),
        (b'{"kind": "\\ud800"}', "not Unicode"),
        (b"[" * 17 + b"]" * 17, "LATEO_MAX_NESTING"),
        (b"[" * 100_000, "LATEO_MAX_NESTING"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_body_that_is_not_plain_json_is_refused(api, body, words):
    assert words in refusal(api.http.post("/v1/jobs", content=body), 422)["detail"]


def test_a_small_file_is_checked_at_once_and_a_large_one_by_its_job(api):
    rows = "".join(f"p{n},186,38,13,284\n" for n in range(70_000))
    small = api.upload("population,A,B,AB,O\nx,1,-2,3,4\n", "small.csv")
    large = api.upload(gzip.compress(f"population,A,B,AB,O\n{rows}x,1,-2,3,4\n".encode()), "large.csv.gz")

    [error] = refusal(api.submit(api.request("abo", {"counts": small})), 422)["errors"]
    assert (error["row"], error["column"]) == (2, "B")
    job = accepted(api, api.request("abo", {"counts": large}), wait=200)
    [error] = job["error"]["errors"]
    assert (job["status"], error["row"], error["column"]) == ("failed", 70_002, "B")
    assert "large.csv.gz" in error["message"]


@pytest.mark.parametrize(("mishap", "code"), [("no_fit", "no_fit"), ("raise", "internal_error")])
def test_a_job_that_fails_says_why_and_is_not_retried(api, mishap, code):
    response = api.submit(drill(mishap=mishap), wait=60)
    job = response.json()
    assert (response.status_code, job["status"], job["error"]["code"]) == (200, "failed", code)
    assert job["attempts"] == 1


def test_cancelling_ends_running_and_queued_jobs_and_leaves_ended_ones(api, gate):
    running, queued = (accepted(api, drill(gate=str(gate), seconds=LONG))["id"] for _ in range(2))
    held_at_gate(api, running)
    for id in (queued, running):
        assert api.http.post(f"/v1/jobs/{id}/cancel").json()["status"] == "cancelled"
    after = api.run("drill", {}, seconds=LONG)
    assert api.http.post(f"/v1/jobs/{after['id']}/cancel").json() == after
    assert (api.job(running)["status"], api.job(queued)["attempts"]) == ("cancelled", 0)


def test_deleting_erases_a_job_and_then_its_upload_can_go(lateo, api):
    before = stored_files(lateo)
    upload = api.upload("x\n1\n")
    job = accepted(api, drill(rows=500) | {"input": {"data": upload}, "label": "Donor Q-1234"}, wait=60)
    assert len(stored_files(lateo) - before) == 3
    refusal(api.http.delete(f"/v1/files/{upload['file']}"), 409)
    for path in (f"/v1/jobs/{job['id']}", f"/v1/files/{upload['file']}"):
        assert api.http.delete(path).status_code == 204
        refusal(api.http.delete(path), 404)
    assert stored_files(lateo) <= before
    for path in lateo.store.settings.folder().glob("lateo.db*"):
        # In another process, since closing a file here would drop this one's locks on the database.
        assert subprocess.run(["grep", "--quiet", "Donor Q-1234", path]).returncode == 1


def test_model_from_copies_the_state_so_that_the_earlier_job_may_go(api, gate):
    earlier = api.run("drill", {}, seed=7, rows=200)
    accepted(api, drill(gate=str(gate), seconds=LONG))
    later = accepted(api, drill(model_from=earlier["id"], seconds=LONG))
    api.http.delete(f"/v1/jobs/{earlier['id']}")
    gate.touch()
    assert api.table(api.job(later["id"], wait=60), "draws")["value"].to_list() == undisturbed(7, 200)


def test_listing_filters_and_pages(api):
    jobs = [
        accepted(api, request | {"label": label, "tags": tags}, wait=200)
        for request, label, tags in [
            (CLARKE, "plate 1", {"site": "a:1", "run": "7"}),
            (drill(), "plate 2", {"site": "a:1"}),
            (drill(mishap="no_fit"), "100%", {"site": "b"}),
        ]
    ]

    def listed(**filters):
        ids = [job["id"] for job in jobs]
        return [ids.index(job["id"]) for job in api.get("/v1/jobs", **filters).json()["jobs"]]

    assert listed() == [2, 1, 0]
    assert listed(status="failed") == listed(label="100%") == listed(search="%") == [2]
    assert listed(kind="abo") == listed(tag=["site:a:1", "run=7"]) == [0]
    assert listed(tag="site:a:1") == listed(search="PLATE") == [1, 0]
    assert listed(created_after=jobs[1]["created_at"]) == [2, 1]
    assert listed(created_before=jobs[1]["created_at"]) == [0]
    cursor = api.get("/v1/jobs", limit=2).json()["next_cursor"]
    assert listed(cursor=cursor) == [0]
    assert api.get("/v1/jobs", limit=3).json()["next_cursor"] is None
    assert "stauts" in refusal(api.http.get("/v1/jobs?stauts=failed"), 422)["detail"]


def test_search_takes_words_as_they_are_shown(api):
    named = [
        ("Étude Straße", {"plate": "7", "Site": "ŁÓDŹ"}),
        ("S-17", {"plate": "3", "run": "7"}),
        (None, {}),
    ]
    batch = accepted(api, {"jobs": [CLARKE | {"label": label, "tags": tags} for label, tags in named]})
    ids = batch["job_ids"]
    for search, expected in {
        "plate: 7": [0],
        "plate=3 s-17": [1],
        "plate": [1, 0],
        "étude": [0],
        "E\u0301TUDE łódź": [0],
        "strasse etude site": [0],
        "étude s-17": [],
        "17": [1],
        "_": [],
        ids[1]: [1],
        ids[1][-6:].upper(): [1],
        f"Job …{ids[2][-6:]}": [2],
    }.items():
        found = api.get("/v1/jobs", search=search).json()["jobs"]
        assert [ids.index(job["id"]) for job in found] == expected, search


def test_the_list_says_which_fits_are_doubtful_and_which_job_a_rerun_repeats(api):
    sound = accepted(api, CLARKE, wait=200)
    unlike = {"kind": "abo", "input": {"counts": {"A": 10, "B": 10, "AB": 400, "O": 400}}}
    short = CLARKE | {"options": {"max_iterations": 1}, "rerun_of": sound["id"]}
    accepted(api, {"jobs": [short, unlike]}, wait=200)
    listed = api.get("/v1/jobs", doubtful=True).json()["jobs"]
    assert [(job["doubts"], job["rerun_of"]) for job in listed] == [
        (["failed_checks"], None),
        (["not_converged"], sound["id"]),
    ]
    [other] = api.get("/v1/jobs", doubtful=False).json()["jobs"]
    assert (other["id"], other["doubts"]) == (sound["id"], [])


def test_concurrent_repeats_of_an_idempotency_key_make_one_job(lateo, api):
    key = {"Idempotency-Key": "order 17"}

    def submit(_):
        return accepted(api, api.request("abo", {"counts": api.upload(CLARKE_CSV)}), headers=key)["id"]

    with ThreadPoolExecutor(8) as pool:
        [id] = set(pool.map(submit, range(16)))
    assert [job["id"] for job in api.get("/v1/jobs").json()["jobs"]] == [id]
    other_file = api.request("abo", {"counts": api.upload(CLARKE_CSV.replace("186", "187"))})
    for other in (other_file, {"jobs": [CLARKE]}):
        assert "Idempotency-Key" in refusal(api.submit(other, headers=key), 422)["detail"]
    assert accepted(lateo.new_project(), CLARKE, headers=key)["id"] != id


def test_a_short_job_does_not_wait_behind_long_ones(api, gate):
    held_at_gate(api, accepted(api, drill(gate=str(gate), seconds=LONG))["id"])
    waiting = accepted(api, drill(seconds=LONG))
    api.run("drill", {})
    assert api.job(waiting["id"])["status"] == "queued"


def test_a_flood_does_not_starve_another_project(lateo, api, gate):
    other = lateo.new_project()
    held_at_gate(api, accepted(api, drill(gate=str(gate), seconds=LONG))["id"])
    flood = accepted(api, {"jobs": [drill(seconds=LONG)] * 30})
    late = accepted(other, drill(seconds=LONG))
    gate.touch()
    assert other.job(late["id"], wait=60)["finished_at"] < api.job(flood["job_ids"][2], wait=60)["started_at"]
