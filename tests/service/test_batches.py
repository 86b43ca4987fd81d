import polars as pl

from lateo import fit
from tests.service.jobs import CLARKE, LONG, accepted, drill, held_at_gate, refusal, undisturbed


def test_a_batch_comes_back_stacked_in_request_order(api):
    sizes = [3, 0, 5, 150] * 30
    requests = [drill(seed=n, rows=rows) | {"label": f"s{n}"} for n, rows in enumerate(sizes)]
    response = api.submit({"jobs": requests}, wait=200)
    batch, path = response.json(), response.headers["location"]
    assert (response.status_code, batch["counts"]) == (200, {"succeeded": 120})
    assert api.get(path).json() == batch

    stacked = pl.read_csv(api.get(f"{path}/tables/draws").content, schema_overrides={"job_id": pl.String})
    assert stacked.select("job_id", "label", "value").rows() == [
        (id, f"s{n}", value) for n, id in enumerate(batch["job_ids"]) for value in undisturbed(n, sizes[n])
    ]
    assert api.get(f"{path}/exports/totals.txt").text == "".join(
        f"s{n} {rows}\n" for n, rows in enumerate(sizes)
    )
    listed = api.get("/v1/jobs", batch=batch["id"], limit=1000).json()["jobs"]
    assert [job["id"] for job in reversed(listed)] == batch["job_ids"]
    for unknown in ("tables/nothing", "exports/nothing"):
        refusal(api.http.get(f"{path}/{unknown}"), 404)


def test_one_bad_entry_is_named_and_none_is_accepted(api):
    for bad, pointer in [
        (CLARKE | {"options": {"seed": -1}}, "/jobs/2/options/seed"),
        ({"kind": "abo", "input": {"counts": {"A": 0, "B": 0, "AB": 0, "O": 0}}}, "/jobs/2/input/counts"),
    ]:
        problem = refusal(api.submit({"jobs": [CLARKE, CLARKE, bad]}), 422)
        assert problem["errors"][0]["pointer"] == pointer
        assert problem["detail"].startswith("jobs[2]: ")
    assert "at most 10,000" in refusal(api.submit({"jobs": [{}] * 10_001}), 422)["detail"]
    assert api.get("/v1/jobs").json()["jobs"] == []


def test_a_failed_job_is_left_out_of_a_stack_only_on_request(api):
    batch = accepted(api, {"jobs": [drill(), drill(mishap="no_fit")]}, wait=60)
    assert batch["counts"] == {"succeeded": 1, "failed": 1}
    path = f"/v1/batches/{batch['id']}/tables/draws"
    assert "1 failed" in refusal(api.http.get(path), 409)["detail"]
    assert {row["job_id"] for row in api.get(path, partial=True, format="json").json()} == {
        batch["job_ids"][0]
    }


def test_a_batch_is_cancelled_and_deleted_as_one(api, gate):
    request = {"jobs": [drill(), *[drill(gate=str(gate), seconds=LONG)] * 3]}
    batch = accepted(api, request, headers={"Idempotency-Key": "plate 9"})
    assert accepted(api, request, headers={"Idempotency-Key": "plate 9"})["job_ids"] == batch["job_ids"]
    api.job(batch["job_ids"][0], wait=60)
    held_at_gate(api, batch["job_ids"][1])
    cancelled = api.http.post(f"/v1/batches/{batch['id']}/cancel").json()
    assert (cancelled["status"], cancelled["counts"]) == ("ended", {"succeeded": 1, "cancelled": 3})
    assert api.http.delete(f"/v1/batches/{batch['id']}").status_code == 204
    refusal(api.http.get(f"/v1/batches/{batch['id']}"), 404)
    assert api.get("/v1/jobs").json()["jobs"] == []


def test_like_jobs_that_are_fitted_together_end_as_they_would_alone(api):
    alike = [
        {"kind": "abo", "input": {"counts": {"A": 20 + n, "B": n % 3, "AB": 0, "O": 50}}} for n in range(30)
    ]
    others = [
        CLARKE | {"options": options} for options in ({"seed": 1}, {"bootstraps": 5}, {"bootstraps": 5})
    ]
    requests = [*alike[:10], *others, *alike[10:]]
    api.run("abo", CLARKE["input"])
    for id, request in zip(accepted(api, {"jobs": requests}, wait=200)["job_ids"], requests, strict=True):
        alone = fit("abo", request["input"], **request.get("options", {}))
        result = api.job(id)["result"]
        assert result["fit"] == alone.fit.model_dump()
        assert result["warnings"] == [each.model_dump() for each in alone.warnings]
        for name, table in alone.tables.items():
            assert result["tables"][name]["rows"] == table.to_dicts()
