"""Requests and checks that the service's tests share."""

import os
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from lateo_service.submission import Submission
from tests.service.deployment import eventually

# Clarke et al. 1959, and the published maximum-likelihood frequencies of A, B and O.
CLARKE = {"kind": "abo", "input": {"counts": {"A": 186, "B": 38, "AB": 13, "O": 284}}}
CLARKE_CSV = "A,B,AB,O\n186,38,13,284\n"
CLARKE_FREQUENCIES = [0.2135909, 0.0501453, 0.7362637]
LONG = 100


class Planted:
    """Unpickling this makes a folder."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


class Submitter:
    """Stores requests as the API does, but in this process and with no time limit."""

    def __init__(self, store, project_id, base_url, key=None):
        self.store, self.project_id, self.base_url = store, project_id, base_url
        self._accept = Submission(store, project_id, base_url, key, lambda *_: nullcontext()).accept

    def job(self, request):
        return self._accept(request, is_batch=False).id

    def batch(self, request):
        return self._accept(request, is_batch=True).id


def drill(**options):
    return {"kind": "drill", "input": {}, "options": options}


def accepted(api, request, **options):
    response = api.submit(request, **options)
    assert response.status_code in (200, 202), response.text
    return response.json()


def column(job, table, name):
    assert job["status"] == "succeeded", job["error"]
    return [row[name] for row in job["result"]["tables"][table]["rows"]]


def undisturbed(seed=0, rows=3):
    """What a drill of this seed draws."""
    return np.random.default_rng(seed).random(rows).tolist()


def held_at_gate(api, id, other_than=None):
    """The process in which a drill is waiting at its gate."""

    def process():
        activity = api.job(id)["progress"]["activity"] or ""
        found = int(activity.split()[-1]) if activity.startswith("waiting in") else None
        return found != other_than and found

    return eventually(process)


def refusal(response, status):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()


def stored_files(lateo):
    root = lateo.store.settings.folder("files")
    # Unlike rglob, os.walk passes over a folder that is erased meanwhile.
    walks = (os.walk(root / part) for part in ("jobs", "uploads"))
    return {Path(folder, name) for walk in walks for folder, _, names in walk for name in names}
