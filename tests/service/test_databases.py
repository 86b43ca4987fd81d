"""The databases that hospitals have: other collations and encodings, a pooler in front, an old SQLite."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from lateo.errors import InputError
from lateo_migrations import migrate
from lateo_store import batches, jobs, keys
from lateo_store.settings import Settings
from lateo_store.store import Store
from tests.service.deployment import Deployment
from tests.service.jobs import CLARKE, LONG, Submitter, accepted, column, drill, undisturbed
from tests.service.plugin import LIGHT
from tests.service.servers import DANISH, DRILL, PgBouncer


@pytest.fixture
def postgres(deployments):
    return deployments("production").postgres


def submission(folder, url):
    store = Store(Settings(data_dir=folder, database_url=url))
    migrate(store.database)
    keys.add_key(store.database, "lab", "key")
    return Submitter(store, keys.caller_with_key(store.database, "key").project_id, "http://lateo.example")


def test_order_and_cursors_do_not_depend_on_the_collation(postgres, tmp_path):
    submit = submission(tmp_path, postgres.new_database("danish", DANISH))
    store, project = submit.store, submit.project_id
    labels = [str(number) for number in range(1000)]
    batch = submit.batch({"jobs": [CLARKE | {"label": label, "tags": {"a": "b"}} for label in labels]})
    ids = batches.get_batch(store, project, batch).job_ids
    assert ids == sorted(ids)
    for wanted in ({}, {"tag": ["a:b"]}):
        listed, cursor = [], None
        while not listed or cursor:
            page = jobs.list_jobs(store, project, jobs.JobFilter(cursor=cursor, limit=70, **wanted))
            listed, cursor = listed + page.jobs, page.next_cursor
        assert [(job.id, job.label) for job in reversed(listed)] == list(zip(ids, labels, strict=True))


def test_a_sql_ascii_database_keeps_any_text(postgres, tmp_path):
    submit = submission(tmp_path, postgres.new_database("ascii", "ENCODING SQL_ASCII LOCALE 'C'"))
    request = CLARKE | {"label": "Søren 🩸", "tags": {"by": "Łódź"}}
    submit.batch({"jobs": [request] * 2})
    found = jobs.list_jobs(submit.store, submit.project_id, jobs.JobFilter(tag=["by:Łódź"], search="øren"))
    assert [(job.label, job.tags) for job in found.jobs] == [(request["label"], request["tags"])] * 2


def test_text_that_a_latin1_database_cannot_hold_is_refused(postgres, tmp_path):
    submit = submission(tmp_path, postgres.new_database("latin", "ENCODING LATIN1 LOCALE 'C'"))
    id = submit.job(CLARKE | {"label": "Søren"})
    assert jobs.get_summary(submit.store, submit.project_id, id).label == "Søren"
    submit.job(CLARKE | {"label": "5 µl"})  # which folds to a Greek letter
    assert len(jobs.list_jobs(submit.store, submit.project_id, jobs.JobFilter(search="ΜL")).jobs) == 1
    for count in (1, 2):
        with pytest.raises(InputError, match="encoding"):
            submit.batch({"jobs": [CLARKE | {"label": "Łódź"}] * count})


def test_behind_pgbouncer_in_transaction_mode(postgres, tmp_path):
    postgres.new_database("pooled")
    with PgBouncer(postgres) as pooler:
        with Deployment(tmp_path, DRILL, database_url=pooler.url("pooled"), **LIGHT) as lateo:
            lateo.serve()
            with ThreadPoolExecutor(6) as clients:
                done = list(clients.map(lambda seed: lateo.run("drill", {}, seed=seed), range(60)))
            assert [column(job, "draws", "value") for job in done] == list(map(undisturbed, range(60)))
            batch = accepted(lateo, {"jobs": [drill(), drill(seconds=LONG, rows=500)] * 5}, wait=60)
            assert batch["counts"] == {"succeeded": 10}
        assert "error" not in lateo.log_path.read_text()
        # The pooler's sessions go on to other programs.
        with psycopg.connect(pooler.url("pooled")) as other:
            assert other.execute("SHOW idle_in_transaction_session_timeout").fetchone() == ("0",)


def test_on_sqlite_3_34(tmp_path):
    folder = Path(os.environ.get("LATEO_OLD_SQLITE_DIR") or pytest.skip("set LATEO_OLD_SQLITE_DIR"))
    old = DRILL | {"DRILL_SQLITE": str(folder / "lib" / "libsqlite3.so.0")}
    asking = [sys.executable, "-c", "import sqlite3; print(sqlite3.sqlite_version)"]
    assert subprocess.check_output(asking, env=os.environ | old).startswith(b"3.34.")
    with Deployment(tmp_path, old, **LIGHT) as lateo:
        job = accepted(lateo.serve(), drill(), wait=30)
        assert column(job, "draws", "value") == undisturbed()
        assert lateo.command("backup", tmp_path / "backup").returncode == 0
        assert lateo.http.delete(f"/v1/jobs/{job['id']}").status_code == 204
