"""Whatever breaks, an accepted job ends exactly once, with the numbers of an undisturbed run."""

import signal
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import httpx
import psutil
import pytest
import redis
from sqlalchemy import select

from lateo import fit
from lateo_store import census, roster
from lateo_store.schema import deliveries, jobs, orphans, slices, workers
from tests.service.deployment import eventually
from tests.service.jobs import (
    CLARKE,
    LONG,
    accepted,
    column,
    drill,
    held_at_gate,
    refusal,
    stored_files,
    undisturbed,
)
from tests.service.receiver import receiver
from tests.service.servers import on_demand

LEASE = 2
only_in_production = pytest.mark.parametrize("lateo", ["production"], indirect=True)


@pytest.fixture(scope="module")
def deployments(tmp_path_factory):
    settings = {"short_workers": 1, "long_workers": 2, "threads": 1, "warm": False, "lease_seconds": LEASE}
    with on_demand(tmp_path_factory, webhook_hosts="127.0.0.1", **settings) as deployments:
        yield deployments


@pytest.fixture(autouse=True)
def _all_workers_back(lateo):
    def whole():
        return len(lateo.workers()) == 3 and not any(n for n, _ in census.unfinished(lateo.store).values())

    eventually(whole)
    lateo.wait_until_ready(check=lambda ready: ready["workers"] == {"short": 1, "long": 2})


@pytest.fixture
def watched(lateo):
    """Submits jobs, and afterwards checks that each ended once: one webhook, and one count in the metrics."""

    def endings():
        return sum(tally.jobs for tally in census.ended(lateo.store))

    def submit(request, **options):
        job = accepted(lateo, request | {"webhook_url": inbox.url}, **options)
        ids.append(job["id"])
        return job["id"]

    ids, before = [], endings()
    with receiver() as inbox:
        yield submit
        eventually(lambda: {each.data["id"] for each in inbox.messages} == set(ids))
    announced = lateo.store.database.rows(select(deliveries.c.job_id).where(deliveries.c.job_id.in_(ids)))
    assert len(announced) == endings() - before == len(ids)


def ends_undisturbed(lateo, id, attempts=1, rows=3):
    job = lateo.job(id, wait=100)
    assert (job["status"], job["attempts"]) == ("succeeded", attempts), job["error"]
    assert lateo.table(job, "draws")["value"].to_list() == undisturbed(rows=rows)
    return job


@contextmanager
def frozen(lateo, process):
    # Holding SQLite's one write lock meanwhile, so that the process is not frozen with it.
    with lateo.store.database.transaction():
        process.send_signal(signal.SIGSTOP)
        eventually(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def test_a_killed_worker(lateo, watched, gate):
    id = watched(drill(gate=str(gate), seconds=LONG))
    psutil.Process(held_at_gate(lateo, id)).kill()
    gate.touch()
    ends_undisturbed(lateo, id, attempts=2)


def test_a_worker_frozen_past_its_lease_changes_nothing_when_it_thaws(lateo, watched, gate):
    before = stored_files(lateo)
    id = watched(drill(gate=str(gate), seconds=LONG, rows=500))
    zombie = psutil.Process(held_at_gate(lateo, id))
    # With its supervisor, which would end it, as when a whole machine is paused.
    with frozen(lateo, lateo.supervisor), frozen(lateo, zombie):
        held_at_gate(lateo, id, other_than=zombie.pid)
        gate.touch()
        job = ends_undisturbed(lateo, id, attempts=2, rows=500)
        kept = stored_files(lateo) - before
    time.sleep(LEASE)
    assert lateo.job(id) == job
    assert kept <= stored_files(lateo)

    def only_orphans_besides():
        listed = tuple(row.folder for row in lateo.store.database.rows(select(orphans)))
        return all(str(path.parent).endswith(listed) for path in stored_files(lateo) - before - kept)

    eventually(only_orphans_besides)


@pytest.mark.parametrize("lateo", ["embedded"], indirect=True)
def test_a_frozen_worker_is_replaced_so_that_its_lane_goes_on(lateo, watched, gate):
    id = watched(drill(gate=str(gate)))
    stuck = psutil.Process(held_at_gate(lateo, id))
    stuck.suspend()
    gate.touch()
    ends_undisturbed(lateo, id, attempts=2)
    assert not stuck.is_running()


def test_a_job_that_outruns_its_estimate_moves_to_the_long_lane(lateo, watched, gate):
    runaway = watched(drill(gate=str(gate), mishap="toil"))
    ends_undisturbed(lateo, watched(drill()))
    held_at_gate(lateo, runaway)
    assert lateo.store.database.row(select(jobs.c.lane).where(jobs.c.id == runaway)).lane == "long"
    gate.touch()
    ends_undisturbed(lateo, runaway)


@only_in_production
def test_after_a_deploy_a_long_job_resumes_from_its_finished_parts(lateo, watched, gate):
    before, work = stored_files(lateo), {"seconds": LONG, "rounds": 2, "parts": 30}
    id = watched(drill(gate=str(gate), gate_after=1, **work))
    held_at_gate(lateo, id)
    time.sleep(LEASE / 2)
    earlier = {worker.pid for worker in lateo.workers()}
    lateo.stop(lateo.supervisor)
    gate.touch()
    lateo.supervisor = lateo.start("worker")
    job = lateo.job(id, wait=100)
    assert [process in earlier for process in column(job, "parts", "process")] == [True] * 30 + [False] * 30
    whole = lateo.job(watched(drill(**work)), wait=100)
    assert column(job, "draws", "value") == column(whole, "draws", "value")
    eventually(lambda: stored_files(lateo) <= before)


def test_the_api_killed_between_commit_and_publish(lateo, watched):
    lateo.stop(lateo.api)
    usual = lateo.environment
    lateo.environment = usual | {"DRILL_DIES_AT_THE_DOORBELL": "1"}
    doomed, lateo.environment = lateo.start("api"), usual
    lateo.wait_until_ready()
    repeatable = {"headers": {"Idempotency-Key": "once"}}
    with pytest.raises(httpx.TransportError):
        watched(drill(seconds=LONG), **repeatable)
    assert doomed.wait() == -signal.SIGKILL
    eventually(lambda: not any(count for count, _ in census.unfinished(lateo.store).values()))

    restarted = datetime.now(UTC)
    lateo.api = lateo.start("api")
    lateo.wait_until_ready()
    job = ends_undisturbed(lateo, watched(drill(seconds=LONG), **repeatable))
    assert datetime.fromisoformat(job["finished_at"]) < restarted


def test_a_job_that_kills_its_worker_fails_alone(lateo):
    lateo.run("drill", {})
    batch = accepted(lateo, {"jobs": [drill(), drill(mishap="die"), drill()]}, wait=200)
    first, poison, last = batch["job_ids"]
    job = lateo.job(poison)
    assert (job["status"], job["attempts"], job["error"]["code"]) == ("failed", 3, "worker_lost")
    for id in (first, last):
        ends_undisturbed(lateo, id, attempts=2)


def test_cancelling_inside_a_kernel_frees_the_slot(lateo, watched):
    id = watched(drill(mishap="spin"))
    eventually(lambda: lateo.job(id)["progress"]["activity"] == "spinning", seconds=120)
    [stuck] = lateo.workers("short")
    assert lateo.http.post(f"/v1/jobs/{id}/cancel").json()["status"] == "cancelled"
    ends_undisturbed(lateo, watched(drill()))
    assert not stuck.is_running()


def test_a_failing_file_store(lateo, watched, gate):
    id = watched(drill(gate=str(gate), seconds=LONG, rows=500))
    held_at_gate(lateo, id)
    scratch = lateo.store.files.scratch
    eventually(lambda: _block(scratch))
    try:
        gate.touch()
        assert "retry-after" in (response := lateo.http.post("/v1/files", content="x")).headers
        assert refusal(response, 503)["code"] == "file_store_unavailable"
        eventually(lambda: lateo.http.get("/readyz").status_code == 503)
        eventually(lambda: lateo.job(id)["progress"]["activity"] == "waiting for the file store")
        ends_undisturbed(lateo, watched(drill()))
    finally:
        scratch.unlink()
    ends_undisturbed(lateo, id, rows=500)


def _block(folder):
    """Put a file where the folder should be, which stops even root from writing in it."""
    with suppress(OSError):
        folder.rmdir()
        folder.touch(exist_ok=False)
        return True


def test_shutting_down_hands_work_back_without_costing_an_attempt(lateo, watched, gate):
    id = watched(drill(gate=str(gate), seconds=LONG))
    held_at_gate(lateo, id)
    processes = lateo.workers()
    lateo.stop(lateo.supervisor)
    assert lateo.supervisor.returncode == 0
    assert not any(worker.is_running() for worker in processes)
    assert (lateo.job(id)["status"], lateo.job(id)["attempts"]) == ("queued", 0)
    assert refusal(lateo.http.get("/readyz"), 503)["code"] == "no_worker"
    gate.touch()
    lateo.supervisor = lateo.start("worker")
    ends_undisturbed(lateo, id)


def test_workers_share_rounds_and_a_killed_helper_costs_nothing(lateo, watched):
    shared = lateo.job(watched(drill(seconds=LONG, rounds=3)), wait=100)
    assert len(set(column(shared, "parts", "process"))) == 2

    id = watched(drill(seconds=LONG, rounds=3))
    helper = eventually(lambda: next((each for each in roster.living(lateo.store) if each.helping), None))
    time.sleep(0.2)
    next(each for each in lateo.workers() if helper.name in each.cmdline()).kill()
    alone = lateo.job(watched(drill(rounds=3)), wait=100)
    assert len(set(column(alone, "parts", "process"))) == 1
    disturbed = lateo.job(id, wait=100)
    assert disturbed["attempts"] == 1
    assert (
        column(shared, "draws", "value")
        == column(disturbed, "draws", "value")
        == column(alone, "draws", "value")
    )
    # What the helper was writing as it died is listed, to be erased later.
    listed = {Path(row.folder).name for row in lateo.store.database.rows(select(orphans))}
    eventually(lambda: {path.parent.name for path in stored_files(lateo) if path.name == "parts"} <= listed)


@only_in_production
def test_a_helper_that_leaves_a_slice_and_comes_back_does_not_stall_the_job(lateo, watched):
    id = watched(drill(seconds=LONG, rounds=1, parts=100))
    in_hand = select(slices).join(workers, workers.c.name == slices.c.worker)
    eventually(lambda: lateo.store.database.rows(in_hand.where(workers.c.helping == slices.c.claim)))
    assert lateo.job(watched(drill(seconds=LONG)), wait=100)["status"] == "succeeded"
    assert len(column(lateo.job(id, wait=20), "parts", "process")) == 100


@only_in_production
def test_redis_down_frozen_flushed_and_restarted(lateo, watched, gate):
    expected = fit("abo", CLARKE["input"]).tables["frequencies"].to_dicts()

    def listening():
        return sum("b" in each["flags"] for each in client.client_list())

    def still_works():
        job = lateo.job(watched(CLARKE), wait=100)
        assert (job["result"]["tables"]["frequencies"]["rows"], job["attempts"]) == (expected, 1)

    with frozen(lateo, lateo.redis.process):
        still_works()
    client = redis.Redis.from_url(lateo.redis.url())
    client.flushall()
    still_works()
    lateo.redis.stop()
    still_works()
    lateo.redis.start()
    eventually(lambda: listening() == 3)
    # Messages flow again, and a worker that is busy leaves them to the others.
    held_at_gate(lateo, watched(drill(gate=str(gate))))
    watched(drill())
    waiting = watched(drill())
    eventually(lambda: client.llen("lateo.short") > 0, seconds=10)
    gate.touch()
    ends_undisturbed(lateo, waiting)
    eventually(lambda: client.llen("lateo.short") == 0)


@only_in_production
def test_a_locked_job_does_not_hold_up_its_lane(lateo, watched, gate):
    held_at_gate(lateo, watched(drill(gate=str(gate))))
    locked, behind = watched(drill(seconds=0.5)), watched(drill(seconds=0.5))
    with lateo.store.database.transaction() as connection:
        connection.execute(select(jobs).where(jobs.c.id == locked).with_for_update())
        gate.touch()
        ends_undisturbed(lateo, behind)
        assert lateo.job(locked)["status"] == "queued"
    ends_undisturbed(lateo, locked)


@only_in_production
def test_postgresql_restarted(lateo, watched, gate, tmp_path):
    finishing, running = (
        watched(drill(gate=str(gate))),
        watched(drill(gate=str(tmp_path / "later"), seconds=LONG)),
    )
    for id in (finishing, running):
        held_at_gate(lateo, id)
    lateo.postgres.stop()
    try:
        gate.touch()
        assert refusal(lateo.submit(drill()), 503)["code"] == "database_unavailable"
        assert lateo.http.get("/healthz").status_code == 200
        assert "lateo_database_up 0" in lateo.get("/metrics").text
        lateo.stop(lateo.api)
        lateo.api = lateo.start("api")
        eventually(lambda: "Waiting for the database" in lateo.log_path.read_text())
        time.sleep(LEASE)
    finally:
        lateo.postgres.start()
    lateo.wait_until_ready()
    ends_undisturbed(lateo, finishing)
    time.sleep(LEASE)
    (tmp_path / "later").touch()
    ends_undisturbed(lateo, running)
