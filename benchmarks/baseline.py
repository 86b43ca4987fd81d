"""The plain way to serve the same fit: FastAPI, one Celery task a job, and a result backend on Redis."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx
from celery import Celery
from fastapi import FastAPI

import lateo

REDIS = os.environ.get("BASELINE_REDIS_URL")
POLL_SECONDS = 0.1

celery = Celery("baseline", broker=REDIS, backend=REDIS)
app = FastAPI()


@celery.task(name="estimate")
def estimate(request):
    result = lateo.fit(request["kind"], request["input"])
    return {"fit": result.fit.model_dump(), "frequencies": result.tables["frequencies"].to_dicts()}


@app.post("/jobs")
def submit(request: dict):
    return {"id": estimate.delay(request).id}


@app.get("/jobs/{id}")
def poll(id: str):
    job = celery.AsyncResult(id)
    return {"result": job.get() if job.ready() else None}


class Client:
    def __init__(self, port):
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60)

    def answers(self):
        with suppress(httpx.TransportError):
            return self.http.get("/openapi.json").is_success

    def submit(self, request):
        return self.http.post("/jobs", json=request).json()["id"]

    def collect(self, id):
        while (result := self.http.get(f"/jobs/{id}").json()["result"]) is None:
            time.sleep(POLL_SECONDS)
        return result

    def run(self, request):
        return self.collect(self.submit(request))


@contextmanager
def running():
    from tests.service.deployment import eventually, free_port
    from tests.service.servers import Redis

    port = free_port()
    commands = (
        f"uvicorn benchmarks.baseline:app --port {port} --log-level error",
        "celery --quiet --app benchmarks.baseline:celery worker --concurrency 2 --loglevel error",
    )
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with Redis() as redis:
        environment = os.environ | {"BASELINE_REDIS_URL": redis.url()}
        processes = [
            subprocess.Popen([sys.executable, "-m", *each.split()], env=environment, **silent)
            for each in commands
        ]
        try:
            eventually((client := Client(port)).answers)
            yield client
        finally:
            for process in processes:
                process.terminate()
                process.wait()
