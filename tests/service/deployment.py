"""A real lateo on this machine, as processes, for tests and benchmarks."""

import io
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import httpx
import polars as pl
import psutil

from lateo_migrations import migrate
from lateo_store import keys
from lateo_store.settings import Settings
from lateo_store.store import Store

LATEO = str(Path(sys.executable).with_name("lateo"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(check, seconds=60, pause=0.05):
    """What `check` returns, as soon as that is true."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(pause)
    return found


class Api:
    """The API as one key sees it. `http` is an httpx client that sends the key."""

    def __init__(self, url, key):
        self.url = url
        self.key = key
        headers = {"Authorization": f"Bearer {key}"}
        self.http = httpx.Client(base_url=url, headers=headers, timeout=600, trust_env=False)

    def upload(self, content, name=None):
        """Upload a path, bytes or text, and give `{"file": id}`."""
        if isinstance(content, Path):
            with content.open("rb") as file:
                blocks = iter(lambda: file.read(1 << 20), b"")
                length = {"Content-Length": str(content.stat().st_size)}
                params = {"name": name or content.name}
                response = self.http.post("/v1/files", params=params, content=blocks, headers=length)
        else:
            response = self.http.post("/v1/files", params={"name": name or "data.csv"}, content=content)
        assert response.status_code == 201, response.text
        return {"file": response.json()["id"]}

    def request(self, kind, input, **options):
        """A job's request, with any `Path` among its inputs uploaded."""
        input = {
            key: self.upload(value) if isinstance(value, Path) else value for key, value in input.items()
        }
        return {"kind": kind, "input": input, "options": options}

    def submit(self, request, wait=0, headers=None):
        """The response to posting a job, or a batch if the request has `jobs`."""
        headers = ({"Prefer": f"wait={wait}"} if wait else {}) | (headers or {})
        return self.http.post(
            "/v1/batches" if "jobs" in request else "/v1/jobs", json=request, headers=headers
        )

    def run(self, kind, input, **options):
        """Run a job that must succeed, and give it."""
        response = self.submit(self.request(kind, input, **options), wait=500)
        assert response.status_code == 200, response.text
        job = response.json()
        assert job["status"] == "succeeded", job["error"]
        return job

    def get(self, path, wait=0, **params):
        """The response to a GET that must succeed."""
        response = self.http.get(path, params=params, headers={"Prefer": f"wait={wait}"} if wait else {})
        assert response.status_code == 200, response.text
        return response

    def job(self, id, wait=0):
        return self.get(f"/v1/jobs/{id}", wait).json()

    def download(self, job, name, format="csv"):
        return self.get(f"/v1/jobs/{job['id']}/tables/{name}", format=format).content

    def table(self, job, name):
        return pl.read_parquet(io.BytesIO(self.download(job, name, "parquet")))

    def export(self, job, name):
        return self.get(f"/v1/jobs/{job['id']}/exports/{name}").content

    def history(self, job):
        return self.get(f"/v1/jobs/{job['id']}/history").json()["restarts"]


class Deployment(Api):
    """Settings are given in lower case and without `LATEO_`. Leaving the `with` stops every process."""

    def __init__(self, folder, environment=None, **settings):
        self.folder = Path(folder)
        self.port = free_port()
        super().__init__(f"http://127.0.0.1:{self.port}", secrets.token_hex(16))
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("LATEO_")
        }
        # Many processes start, and each would compile lateo's source afresh.
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)
        self.environment |= environment or {}
        self.settings = dict.fromkeys(["database_url", "broker_url", "file_store_url"])
        self.configure(**{"data_dir": self.folder / "data", "api_key": self.key, "url": self.url} | settings)
        self.log_path = self.folder / "log"
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self.http.close()

    def configure(self, **settings):
        """Change settings for the processes that start from now on."""
        self.settings |= settings
        self.environment |= {f"LATEO_{name.upper()}": str(value) for name, value in settings.items()}

    @cached_property
    def store(self):
        """This process's own connection to the deployment's database."""
        known = {name: value for name, value in self.settings.items() if name in Settings.model_fields}
        return Store(Settings(**known))

    def command(self, *arguments):
        """Run `lateo` with this deployment's settings, to its end."""
        return subprocess.run(
            [LATEO, *map(str, arguments)], env=self.environment, capture_output=True, text=True
        )

    def start(self, command, *arguments):
        if command in ("serve", "api"):
            arguments += ("--port", str(self.port))
        with self.log_path.open("ab") as log:
            process = psutil.Popen(
                [LATEO, command, *arguments],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.processes.append(process)
        return process

    def prepare(self):
        """Migrate and add the key, as `lateo serve` does by itself."""
        migrate(self.store.database)
        keys.add_key(self.store.database, "default", self.key)

    def serve(self):
        self.start("serve")
        self.wait_until_ready()
        return self

    def wait_until_ready(self, path="/readyz", check=bool, seconds=120):
        def ready():
            assert any(each.poll() is None for each in self.processes), self.log_path.read_text()
            with suppress(httpx.TransportError):
                response = self.http.get(path)
                return response.status_code == 200 and check(response.json())

        eventually(ready, seconds, pause=0.1)

    def stop(self, *processes):
        processes = [each for each in processes or self.processes if each.poll() is None]
        for process in processes:
            process.terminate()
        for process in processes:
            process.wait(30)

    def workers(self, lane=""):
        """The worker processes that are running."""
        found = []
        for parent in self.processes:
            for child in parent.children() if parent.poll() is None else []:
                with suppress(psutil.Error):
                    words = child.cmdline()
                    if "lateo_worker.celery_worker" in words and lane in words[-2]:
                        found.append(child)
        return found

    def new_project(self, name=None, read_only=False):
        """The API as a new key sees it. The deployment's own key is of the project `default`."""
        keys.add_key(self.store.database, name or secrets.token_hex(4), key := keys.new_key(), read_only)
        return Api(self.url, key)
