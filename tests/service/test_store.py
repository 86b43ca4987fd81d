"""The store's own rules, on databases that no worker is touching."""

import secrets
import stat
import subprocess
import time

import pytest
from sqlalchemy import event, text, update

from lateo.errors import LateoError
from lateo.records import Progress
from lateo_migrations import migrate
from lateo_store import batches, jobs, keys, leases, uploads
from lateo_store.housekeeping import tidy
from lateo_store.results import Packed
from lateo_store.schema import deliveries
from lateo_store.settings import Settings
from lateo_store.store import Store
from tests.service.jobs import CLARKE, Submitter

only_embedded = pytest.mark.parametrize("lateo", ["embedded"], indirect=True)


@pytest.fixture
def store(lateo, tmp_path):
    url = lateo.postgres and lateo.postgres.new_database(f"own_{secrets.token_hex(4)}")
    store = Store(Settings(data_dir=tmp_path, database_url=url, webhook_hosts=["lims.example"]))
    migrate(store.database)
    yield store
    store.database.engine.dispose()


@pytest.fixture
def project(store):
    keys.add_key(store.database, "lab", "key")
    return keys.caller_with_key(store.database, "key").project_id


@pytest.fixture
def submit(store, project):
    return Submitter(store, project, "http://lateo.example")


@pytest.mark.parametrize("objective", ["-inf", "nan"])
def test_a_lease_is_renewed_whatever_the_objective(store, project, submit, objective):
    id = submit.job(CLARKE)
    claim = leases.claim(store, "short", "worker")
    assert leases.renew(store, claim.id, Progress(iteration=1, objective=float(objective))) == {id}
    assert jobs.get_summary(store, project, id).progress == Progress(iteration=1)


@only_embedded
def test_a_workers_statements_read_none_of_the_jobs_that_have_ended(store, project, submit):
    batches.cancel_batch(store, project, submit.batch({"jobs": [CLARKE] * 2000}))
    id = submit.job(CLARKE)
    steps = []

    @event.listens_for(store.database.engine, "checkout")
    def count_steps(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 1)

    claim = leases.claim(store, "short", "worker")
    assert leases.stored_requests(store, claim.job_ids)
    assert jobs.still_going(store, [id]) == leases.renew(store, claim.id, None) == {id}
    assert leases.succeed(store, claim.id, {id: Packed(b"{}", b"[]", None)}) == [id]
    leases.hand_back(store, "worker")
    leases.recover_dead(store, "worker")
    assert 0 < len(steps) < 4000


def test_any_number_of_jobs_can_be_waited_for(store, submit):
    id = submit.job(CLARKE)
    assert jobs.still_going(store, [*map(str, range(70_000)), id]) == {id}


def test_a_batch_keeps_awkward_text_as_it_was_sent(store, project, submit):
    texts = ["\\N", "\\.", "a\tb\r\nc", "", "\\x00 \"é\" '🩸'", None]
    requests = [CLARKE | {"label": text, "tags": {"note": text or ""}} for text in texts]
    ids = batches.get_batch(store, project, submit.batch({"jobs": requests})).job_ids
    for id, request in zip(ids, requests, strict=True):
        job = jobs.get_summary(store, project, id)
        assert (job.label, job.tags, job.error) == (request["label"], request["tags"], None)
        assert jobs.get_inputs(store, project, id).document == request
        assert job in jobs.list_jobs(store, project, jobs.JobFilter(tag=[f"note:{job.label or ''}"])).jobs


def test_retention_keeps_a_batch_whole_and_a_job_whose_webhook_is_owed(store, project, submit):
    def left():
        time.sleep(0.02)
        tidy(store)
        return [job.id for job in jobs.list_jobs(store, project, jobs.JobFilter()).jobs][::-1]

    store.settings.retention_days = 0.01 / 86400
    hook = {"webhook_url": "https://lims.example/"}
    batch = submit.batch({"jobs": [CLARKE] * 2} | hook)
    ids = [*batches.get_batch(store, project, batch).job_ids, submit.job(CLARKE | hook)]
    for id in ids[::2]:
        jobs.cancel_job(store, project, id)
    assert left() == ids
    batches.cancel_batch(store, project, batch)
    assert left() == ids
    store.database.write(update(deliveries).values(due_at=None, status="delivered"))
    assert left() == []


@only_embedded
def test_erasing_a_batch_or_an_upload_leaves_no_trace_of_its_name(store, project, submit, tmp_path):
    def traces():
        # In another process, since closing a file here would drop this one's locks on the database.
        return subprocess.run(["grep", "-rl", "Donor Q-1234", tmp_path], capture_output=True).stdout

    batch = submit.batch({"jobs": [CLARKE], "label": "Donor Q-1234"})
    assert traces()
    batches.delete_batch(store, project, batch)
    assert not traces()
    with store.files.draft() as draft:
        draft.write_text("x")
        upload = uploads.add_upload(store, project, "Donor Q-1234.csv", draft, "")
    uploads.delete_upload(store, project, upload.id)
    assert not traces()


@only_embedded
def test_the_database_is_private_even_in_a_folder_that_was_already_there(store, tmp_path):
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("lateo.db*")} == {0o600}


def test_a_later_versions_database_is_refused_by_name(store):
    store.database.write(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(LateoError, match="later version"):
        migrate(store.database)
