import json
import os
import pty
import re
import signal
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from lateo_store.settings import Settings
from lateo_worker import supervisor
from tests.service.deployment import LATEO, Api, Deployment, eventually
from tests.service.jobs import CLARKE_FREQUENCIES, accepted, column, drill, held_at_gate, refusal
from tests.service.plugin import LIGHT
from tests.service.servers import DRILL, program


def test_a_first_start_makes_a_key_runs_the_demo_and_stops_on_ctrl_c(tmp_path, gate):
    with Deployment(tmp_path, DRILL, api_key="", **LIGHT) as lateo:
        server = lateo.start("serve", "--demo")
        [curl] = eventually(lambda: re.findall(r"^curl .*", lateo.log_path.read_text(), re.MULTILINE), 200)
        saved = tmp_path / "data" / "api-key"
        key, printed = saved.read_text().strip(), lateo.log_path.read_text()
        assert key not in printed and str(saved) in printed
        assert re.search(r"A +0\.213591 +0\.013517", printed)
        assert (stat.S_IMODE(saved.stat().st_mode), stat.S_IMODE(saved.parent.stat().st_mode)) == (
            0o600,
            0o700,
        )
        assert not any(key.encode() in path.read_bytes() for path in saved.parent.glob("lateo.db*"))
        program("curl")
        pasted = json.loads(subprocess.check_output(curl, shell=True))
        assert column(pasted, "frequencies", "frequency") == pytest.approx(CLARKE_FREQUENCIES, abs=1e-7)

        api = Api(lateo.url, key)
        id = accepted(api, drill(gate=str(gate)))["id"]
        with ThreadPoolExecutor(1) as pool:
            waiting = pool.submit(api.job, id, wait=100)
            held_at_gate(api, id)
            workers = lateo.workers()
            server.send_signal(signal.SIGINT)
            assert waiting.result()["status"] in ("running", "queued")
        assert server.wait(20) == 0
        assert not any(worker.is_running() for worker in workers)

        gate.touch()
        lateo.serve()
        assert (api.job(id, wait=60)["status"], api.job(id)["attempts"]) == ("succeeded", 1)
        assert key not in lateo.log_path.read_text()

        workers = lateo.workers()
        lateo.processes[-1].kill()
        eventually(lambda: not any(map(_alive, workers)))


def test_the_first_key_is_shown_on_a_terminal(tmp_path):
    ours, theirs = pty.openpty()
    with (
        Deployment(tmp_path, api_key="", short_workers=0, long_workers=0, warm=False) as lateo,
        os.fdopen(ours) as screen,
    ):
        lateo.processes.append(
            psutil.Popen([LATEO, "serve", "--port", "0"], env=lateo.environment, stdout=theirs)
        )
        os.close(theirs)
        assert "shown only this once" in screen.readline()
        assert screen.readline() == (tmp_path / "data" / "api-key").read_text()


def _alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_worker_that_cannot_be_started_is_tried_again(tmp_path, monkeypatch, caplog):
    python, script, starts = (tmp_path / name for name in ("python", "script", "starts"))
    script.write_text(f"#!/bin/sh\necho >> {starts}\n")
    script.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setattr(supervisor, "_LEAST_LIFE_SECONDS", 0.1)
    python.symlink_to(script)
    with supervisor.supervised(Settings(warm=False), {"short": 1}):
        python.unlink()
        eventually(lambda: "chore failed" in caplog.text, seconds=10)
        starts.unlink(missing_ok=True)
        python.symlink_to(script)
        eventually(starts.exists, seconds=10)


def test_keys_are_created_listed_and_revoked(service):
    made = service.command("keys", "create", "--project", "Blood bank", "--read-only")
    [key] = made.stdout.splitlines()
    viewer = Api(service.url, key)
    refusal(viewer.submit(drill()), 403)
    [line] = [line for line in service.command("keys", "list").stdout.splitlines() if "Blood bank" in line]
    id, _, access, _ = line.split("\t")
    assert access == "read-only"
    assert service.command("keys", "revoke", id).returncode == 0
    refusal(viewer.http.get("/v1/jobs"), 401)


def test_a_faulty_set_up_is_named_without_a_traceback(tmp_path):
    def complaint(*arguments):
        done = lateo.command(*arguments)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
        return done.stderr

    with Deployment(tmp_path) as lateo, socket.create_server(("127.0.0.1", 0)) as taken:
        assert "lateo migrate" in complaint("worker")
        assert "in use" in complaint("serve", "--port", taken.getsockname()[1])
        lateo.configure(database_url="lateo:hunter2@db/lateo")
        assert "LATEO_DATABASE_URL" in (said := complaint("migrate"))
        assert "hunter2" not in said
