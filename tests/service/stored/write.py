"""`python -m tests.service.stored.write NAME` keeps a data folder as this version writes it.

Add one whenever what is stored changes, and never rewrite one: test_upgrade.py opens them all.
"""

import hashlib
import re
import shutil
import sqlite3
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from lateo.kinds import all_kinds
from lateo.records import PREVIEW_ROWS
from lateo_migrations import migrate
from lateo_store import jobs, keys, uploads
from lateo_store.database import SQLITE_FILE
from lateo_store.settings import LANES, Settings
from lateo_store.store import Store
from lateo_worker.slot import Slot
from tests.service.jobs import CLARKE, Submitter

KEY = "a-key-for-tests"
REPEATABLE = {"jobs": [CLARKE | {"label": "in a batch", "tags": {"plate": "9"}}]}
VARIANTS = [
    ("abo", {"bootstraps": 20}),
    ("haplotypes", {"method": "mcem"}),
    ("transcripts", {"method": "vb"}),
    ("transcripts", {"bootstraps": 3}),
    ("mixture", {"method": "vb"}),
    ("hmm", {"method": "vb"}),
]


def example(kind, **options):
    request = {"kind": kind, **all_kinds()[kind].example}
    return request | {"options": request.get("options", {}) | {"restarts": 2} | options}


def shortened(request, rows=40):
    if "data" not in request["input"]:
        return request
    return request | {"input": {"data": request["input"]["data"][:rows]}}


def fill(store):
    migrate(store.database)
    keys.add_key(store.database, "default", KEY)
    project = keys.caller_with_key(store.database, KEY).project_id
    submission = Submitter(store, project, "http://lateo.example")

    counts = b"population,A,B,AB,O\n007,186,38,13,284\nsouth,45,35,20,90\n"
    with store.files.draft() as draft:
        draft.write_bytes(counts)
        upload = uploads.add_upload(store, project, "counts.csv", draft, hashlib.sha256(counts).hexdigest())
    from_file = example("abo") | {"input": {"counts": {"file": upload.id}}}
    ids = {kind: submission.job(shortened(example(kind), PREVIEW_ROWS + 1)) for kind in all_kinds()}
    for request in (from_file, *(shortened(example(kind, **options)) for kind, options in VARIANTS)):
        submission.job(request)
    Submitter(store, project, submission.base_url, "plate 9").batch(REPEATABLE)
    jobs.cancel_job(store, project, submission.job(CLARKE | {"webhook_url": "http://lims.example/hook"}))
    for lane in LANES:
        Slot(store, lane, "worker").drain()

    submission.job(from_file)
    for name, kind in all_kinds().items():
        if "model_from" in kind.options.model_fields:
            submission.job(shortened(example(name)) | {"options": {"model_from": ids[name]}})


def legible(blob):
    text = bytes.fromhex(blob[1])
    return "CAST('{}' AS BLOB)".format(text.decode().replace("'", "''")) if text[0] in b"[{" else blob[0]


if __name__ == "__main__":
    target = Path(__file__).with_name(sys.argv[1])
    with TemporaryDirectory() as folder:
        fill(Store(Settings(data_dir=Path(folder), webhook_hosts=["lims.example"])))
        shutil.copytree(Path(folder, "files"), target / "files", ignore=shutil.ignore_patterns("scratch"))
        dump = "\n".join(sqlite3.connect(Path(folder, SQLITE_FILE)).iterdump())
        (target / "database.sql").write_text(re.sub(r"\bX'(\w+)'", legible, dump) + "\n")
