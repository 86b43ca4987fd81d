"""What an earlier version stored opens whole in this one. stored/write.py made the data folders."""

import io
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from alembic import command
from sqlalchemy import JSON, MetaData, insert, null

from lateo.kinds import get_kind
from lateo_migrations import configuration
from lateo_store.database import SQLITE_FILE, Database
from lateo_store.settings import Settings
from tests.service.deployment import Api, Deployment
from tests.service.jobs import accepted
from tests.service.plugin import LIGHT
from tests.service.servers import DANISH
from tests.service.stored.write import KEY, REPEATABLE

STORED = Path(__file__).with_name("stored")
FOLDERS = sorted(path.parent for path in STORED.glob("*/database.sql"))
JOBS = "SELECT * FROM jobs LEFT JOIN results ON job_id = id ORDER BY id"


def holds(now, then):
    """Whether all that was stored is still there. Fields may have been added."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def check_result(api, folder, row):
    path, stored = f"/v1/jobs/{row['id']}", json.loads(row["contents"])
    job = api.job(row["id"])
    assert holds(job["result"], {name: stored[name] for name in ("fit", "warnings", "provenance")})
    assert job["doubts"] == ([] if stored["fit"]["stop_reason"] != "max_iterations" else ["not_converged"])
    assert holds(api.history(job), json.loads(row["history"]))
    for section in ("tables", "artifacts"):
        for name, entry in stored[section].items():
            served = pl.read_parquet(
                io.BytesIO(api.get(f"{path}/{section}/{name}", format="parquet").content)
            )
            columns = entry["head"]
            if "file" in entry:
                columns = pl.read_parquet(folder / "files" / stored["folder"] / entry["file"])
                columns = columns.to_dict(as_series=False)
            assert holds(served.to_dict(as_series=False), columns), (job["kind"], name)
    for name in get_kind(job["kind"]).exports:
        # An export may need what this job did not ask for, such as genes or bootstraps.
        assert api.http.get(f"{path}/exports/{name}").status_code in (200, 422), (job["kind"], name)
    api.get(f"{path}/report")


def stop_short(database):
    """Every stored fit converged, so one is made to look as if it had not."""
    id, contents = database.execute("SELECT job_id, contents FROM results").fetchone()
    contents = contents.replace(b'"converged"', b'"max_iterations"', 1)
    database.execute("UPDATE results SET contents = ? WHERE job_id = ?", (contents, id))
    database.commit()


def copy_to_postgresql(stored, url):
    """Lay the same rows in the schema of their own version."""
    [(revision,)] = stored.execute("SELECT * FROM alembic_version")
    with Database(Settings(database_url=url)).transaction() as connection:
        command.upgrade(configuration(connection), revision)
        (schema := MetaData()).reflect(connection, only=lambda name, _: name != "alembic_version")
        for table in schema.sorted_tables:
            documents = {column.name for column in table.c if isinstance(column.type, JSON)}
            for row in map(dict, stored.execute(f"SELECT * FROM {table.name}")):
                parsed = {name: json.loads(row[name]) if row[name] else null() for name in documents}
                connection.execute(insert(table).values(row | parsed))


@pytest.mark.parametrize(
    ("folder", "setup"),
    [*((folder, "embedded") for folder in FOLDERS), (STORED / "0.2.0", "production")],
    ids=lambda value: Path(value).name,
)
def test_an_earlier_data_folder_opens_whole_and_its_waiting_jobs_run(folder, setup, deployments, tmp_path):
    shutil.copytree(folder / "files", tmp_path / "data" / "files")
    settings = dict(LIGHT)
    with closing(sqlite3.connect(tmp_path / "data" / SQLITE_FILE)) as database:
        database.executescript((folder / "database.sql").read_text())
        database.row_factory = sqlite3.Row
        stop_short(database)
        rows = database.execute(JOBS).fetchall()
        if setup == "production":
            settings["database_url"] = deployments(setup).postgres.new_database("upgraded", DANISH)
            copy_to_postgresql(database, settings["database_url"])

    with Deployment(tmp_path, **settings) as lateo:
        api = Api(lateo.serve().url, KEY)
        for row in rows:
            job = api.job(row["id"], wait=300)
            status = "succeeded" if row["status"] == "queued" else row["status"]
            assert (job["status"], job["label"]) == (status, row["label"]), job["error"]
            assert job["tags"] == json.loads(row["tags"])
            words = " ".join([job["label"] or "", *map(": ".join, job["tags"].items()), job["id"][-6:]])
            assert [each["id"] for each in api.get("/v1/jobs", search=words.upper()).json()["jobs"]] == [
                job["id"]
            ]
            for page in (f"/jobs/{row['id']}", f"/new/{row['kind']}"):
                api.get(page, again=row["id"])
            if row["contents"]:
                check_result(api, folder, row)
        for file in api.get("/v1/files").json()["files"]:
            users = [api.job(id) for id in file["jobs"]]
            assert file["keep"] and users and all(job["files"] == {"counts": file["id"]} for job in users)
        assert len(api.get("/v1/files").json()["files"]) == len(list(folder.glob("files/uploads/*")))
        repeat = accepted(api, REPEATABLE, headers={"Idempotency-Key": "plate 9"})
        assert repeat["job_ids"] == [row["id"] for row in rows if row["batch_id"]]
        [delivery] = api.get("/v1/webhooks/deliveries").json()["deliveries"]
        assert delivery["payload"]["data"]["status"] == "cancelled"
