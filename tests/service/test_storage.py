"""The schema, S3, backups and retention."""

import json
import shutil
import subprocess
import time

import httpx
import numpy as np
import polars as pl
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from polars.testing import assert_frame_equal
from sqlalchemy import inspect, update

from lateo import fit
from lateo.columns import to_frame
from lateo.kinds.kind import Outcome
from lateo_migrations import is_current, migrate
from lateo_store import file_store, keys
from lateo_store.database import Database
from lateo_store.errors import FileStoreUnavailable
from lateo_store.housekeeping import tidy
from lateo_store.ids import new_id
from lateo_store.jobs import get_job
from lateo_store.results import StoredResult, pack
from lateo_store.schema import jobs, metadata
from lateo_store.settings import Settings
from lateo_store.store import Store
from lateo_store.uploads import add_upload
from lateo_worker.slot import Slot
from tests.service.deployment import Deployment
from tests.service.jobs import (
    CLARKE,
    CLARKE_CSV,
    CLARKE_FREQUENCIES,
    LONG,
    Submitter,
    accepted,
    column,
    drill,
    held_at_gate,
    refusal,
    stored_files,
    undisturbed,
)
from tests.service.plugin import LIGHT
from tests.service.servers import DRILL, S3, program


def new_database(lateo, folder, name):
    return Database(
        Settings(data_dir=folder / name, database_url=lateo.postgres and lateo.postgres.new_database(name))
    )


@pytest.fixture(scope="module")
def s3():
    with S3() as s3, pytest.MonkeyPatch.context() as patch:
        for name, value in s3.environment().items():
            patch.setenv(name, value)
        yield s3


def test_the_migrations_produce_the_declared_schema(lateo, tmp_path):
    migrated, declared = (new_database(lateo, tmp_path, name) for name in ("migrated", "declared"))
    assert not is_current(migrated)
    for _ in range(2):
        migrate(migrated)
    assert is_current(migrated)
    with migrated.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []

    # Alembic's comparison leaves out primary keys, and the conditions of partial indexes.
    def details(database):
        found = inspect(database.engine)
        return {
            name: (
                found.get_pk_constraint(name),
                {
                    each["name"]: [*map(str, each["dialect_options"].values())]
                    for each in found.get_indexes(name)
                },
            )
            for name in metadata.tables
        }

    metadata.create_all(declared.engine)
    assert details(migrated) == details(declared)


def test_a_backup_taken_while_running_restores_results_uploads_and_unfinished_jobs(
    lateo, api, gate, tmp_path
):
    upload = api.upload("x\n1\n")
    done = api.run("drill", {"data": upload}, rows=500)
    running = accepted(api, drill(gate=str(gate), seconds=LONG) | {"input": {"data": upload}})
    held_at_gate(api, running["id"])

    settings = {}
    if lateo.postgres is None:
        assert lateo.command("backup", tmp_path / "data").returncode == 0
    else:
        settings["database_url"] = lateo.postgres.new_database("restored")
        dump = subprocess.check_output([program("pg_dump"), "--format=custom", lateo.postgres.url()])
        shutil.copytree(lateo.store.settings.folder("files"), tmp_path / "data" / "files")
        restore = [program("pg_restore"), "--no-owner", "--dbname", settings["database_url"]]
        subprocess.run(restore, input=dump, check=True)
    gate.touch()

    # A lost job is queued again after two sweeps, which come four times a lease.
    with Deployment(tmp_path, DRILL, lease_seconds=4, **LIGHT, **settings) as restored:
        restored.serve().http.headers["Authorization"] = f"Bearer {api.key}"
        assert restored.job(done["id"]) == done
        assert restored.download(done, "draws") == api.download(done, "draws")
        # Sooner than waiting out the lease of a worker that the restored database still remembers.
        restored.store.database.write(update(jobs).values(due_at=0))
        assert column(restored.job(running["id"], wait=100), "draws", "value") == undisturbed()


def test_nothing_expires_unless_retention_is_set(lateo, api, gate):
    used, unused = api.upload("x"), api.upload("y")
    old = accepted(api, {"jobs": [drill(rows=500)]}, wait=60)
    unfinished = accepted(api, drill(gate=str(gate), seconds=LONG) | {"input": {"data": used}})
    tidy(lateo.store)
    assert api.job(old["job_ids"][0])["status"] == "succeeded"

    time.sleep(0.1)
    tidy(Store(lateo.store.settings.model_copy(update={"retention_days": 0.1 / 86400})))
    assert [job["id"] for job in api.get("/v1/jobs").json()["jobs"]] == [unfinished["id"]]
    refusal(api.http.get(f"/v1/batches/{old['id']}"), 404)
    refusal(api.http.delete(f"/v1/files/{unused['file']}"), 404)
    assert [path.parent.name for path in stored_files(lateo)] == [used["file"]]


@pytest.mark.parametrize("lateo", ["production"], indirect=True)
def test_on_s3_the_api_and_the_workers_share_no_disk(lateo, tmp_path):
    with S3() as s3:
        settings = {
            "database_url": lateo.postgres.new_database("on_s3"),
            "broker_url": lateo.redis.url().replace("/0", "/1"),
            "file_store_url": s3.new_bucket("results"),
        }

        def listing():
            return httpx.get(f"http://127.0.0.1:{s3.port}/results", trust_env=False).text

        with Deployment(tmp_path, s3.environment(), **LIGHT, **settings) as on_s3:
            assert on_s3.command("migrate").returncode == 0
            key = on_s3.command("keys", "create", "--project", "lab").stdout.strip()
            on_s3.http.headers["Authorization"] = f"Bearer {key}"
            on_s3.start("api")
            on_s3.start("worker", "--data-dir", str(tmp_path / "elsewhere"))
            on_s3.wait_until_ready()
            upload = on_s3.upload(
                "population,A,B,AB,O\n" + "".join(f"p{n},186,38,13,284\n" for n in range(50))
            )
            job = on_s3.run("abo", {"counts": upload})
            assert on_s3.table(job, "frequencies")["frequency"].to_list() == pytest.approx(
                CLARKE_FREQUENCIES * 50, abs=1e-7
            )
            assert job["id"] in listing()
            assert upload["file"] in listing()

            on_s3.http.delete(f"/v1/jobs/{job['id']}")
            assert job["id"] not in listing()
            assert [path for path in tmp_path.glob("*/scratch/**/*") if path.is_file()] == []
            s3.stop()
            refusal(on_s3.http.post("/v1/files", content="x"), 503)


@pytest.mark.parametrize("mistake", ["bucket", "prefix", "mount"])
def test_a_job_waits_while_its_worker_has_the_wrong_file_store(mistake, s3, tmp_path):
    right = str(tmp_path / "shared") if mistake == "mount" else s3.new_bucket(mistake)
    wrong = right.replace("bucket", "buckte") if mistake == "bucket" else f"{right}x"
    store, mistaken = (Store(Settings(data_dir=tmp_path, file_store_url=url)) for url in (right, wrong))
    migrate(store.database)
    keys.add_key(store.database, "lab", "key")
    project = keys.caller_with_key(store.database, "key").project_id

    def submit():
        with store.files.draft() as draft:
            draft.write_text(CLARKE_CSV)
            upload = add_upload(store, project, "counts.csv", draft, "")
        request = {"kind": "abo", "input": {"counts": {"file": upload.id}}}
        return Submitter(store, project, "").job(request), upload.id

    (waiting, _), (lost, upload_id) = submit(), submit()
    Slot(mistaken, "short", "worker").drain()
    job = get_job(store, project, waiting)
    assert (job.status, job.attempts, job.progress.activity) == ("queued", 0, "waiting for the file store")

    store.files.erase(f"uploads/{upload_id}")
    store.database.write(update(jobs).values(due_at=0))
    Slot(store, "short", "worker").drain()
    assert get_job(store, project, waiting).status == "succeeded"
    assert get_job(store, project, lost).error.code == "file_lost"


def test_a_shared_folder_and_a_backup_are_for_their_owner_alone(tmp_path):
    shared = tmp_path / "data" / "files"
    (shared / "uploads").mkdir(parents=True)
    for folder in (shared, shared / "uploads"):
        folder.chmod(0o755)
    with Deployment(tmp_path, DRILL, **LIGHT) as lateo:
        lateo.serve().run("drill", {"data": lateo.upload("x\n1\n")}, rows=500)
        assert lateo.command("backup", tmp_path / "backup").returncode == 0
    written = [*shared.rglob("*"), *(tmp_path / "backup").rglob("*")]
    assert {"content", "0.parquet", "lateo.db"} <= {path.name for path in written}
    assert [path for path in written if path.stat().st_mode & 0o077] == []


def test_a_full_disk_is_an_outage_and_not_the_jobs_fault(tmp_path, monkeypatch):
    store = Deployment(tmp_path).store
    migrate(store.database)
    store.files.scratch.mkdir()
    (store.files.scratch / "draft").symlink_to("/dev/full")
    monkeypatch.setattr(file_store, "new_id", lambda: "draft")
    result = fit("abo", CLARKE["input"])
    outcome = Outcome(result.fit, {"t": {"row": np.arange(100_000)}}, [], [])
    with pytest.raises(FileStoreUnavailable):
        pack(store, "job", new_id(), outcome, result.provenance)


@pytest.mark.parametrize("repeats", [0, 1, 50])
def test_tables_of_any_size_come_back_as_they_were_stored(tmp_path, repeats):
    store = Deployment(tmp_path).store
    migrate(store.database)
    table = {
        "number": np.array([0.1 + 0.2, np.nan, -np.inf] * repeats),
        "unknown": np.full(3 * repeats, np.nan),
        "small": np.array([1, 2, 3] * repeats, dtype=np.int8),
        "flag": np.array([True, False, True] * repeats),
        "nullable": pl.Series([2**62 + 1, None, 0] * repeats, dtype=pl.Int64),
        "text": ["007", None, "=\0é"] * repeats,
    }
    result = fit("abo", CLARKE["input"])
    packed = pack(store, "job", new_id(), Outcome(result.fit, {"t": table}, [], []), result.provenance)
    stored = StoredResult(store, "job", "abo", None, packed.contents)
    assert_frame_equal(stored.frame("t"), to_frame(table), check_exact=True)
    assert stored.summary().tables["t"].types == [*map(str, to_frame(table).dtypes[:-1]), None]
    shown = json.loads(stored.summary().model_dump_json())["tables"]["t"]["rows"]
    assert [row["number"] for row in shown] == ([0.1 + 0.2, None, None] * repeats)[:100]
