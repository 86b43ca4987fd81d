import json
import re
import shlex
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import httpx
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from standardwebhooks import Webhook

import lateo
from lateo.kinds import all_kinds
from tests.client.commands import EXAMPLES, ROOT, run
from tests.service.deployment import eventually

REQUESTS = sorted(EXAMPLES.glob("*/job*.json"))
PAGES = ["README.md", "examples/README.md", "docs/cli.md", "docs/python.md"]


def test_every_kind_has_an_example():
    assert {json.loads(path.read_text())["kind"] for path in REQUESTS} == set(all_kinds())


@pytest.mark.parametrize("request_file", REQUESTS, ids=lambda path: str(path.relative_to(EXAMPLES)))
def test_an_example_gives_the_same_files_with_and_without_a_service(service, request_file, tmp_path):
    for command in ("fit", "submit"):
        run(service, command, request_file, "--out", tmp_path / command)
    result = json.loads((tmp_path / "fit" / "result.json").read_text())["result"]
    assert result["fit"]["stop_reason"] == "converged"
    for name in result["tables"]:
        assert (tmp_path / "fit" / f"{name}.csv").read_text() == (
            tmp_path / "submit" / f"{name}.csv"
        ).read_text()


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_and_code_on_a_page_run(service, page, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LATEO_URL", service.url)
    monkeypatch.setenv("LATEO_API_KEY", service.key)
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S):
        if language == "python":
            exec(block, {})
        for line in block.replace("\\\n", " ").splitlines():
            if command := re.match(r"(?:\.venv/bin/)?lateo ((?:preview|fit|submit|jobs|kinds)\b.*)", line):
                assert run(service, *shlex.split(command[1], comments=True)).stdout
            elif line.startswith("curl "):
                aimed = line.replace("http://127.0.0.1:8000", service.url)
                answer = subprocess.check_output(["sh", "-c", aimed], text=True)
                assert "about:blank" not in answer
                assert answer


@pytest.fixture
def receiver(service, tmp_path):
    command = [sys.executable, EXAMPLES / "lims" / "receive.py", tmp_path, "--port", "0"]
    with subprocess.Popen(command, env=service.environment, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().strip()
        process.terminate()


def test_the_lims_round_trip_files_signed_answers_only(service, receiver, tmp_path):
    donors = EXAMPLES / "lims" / "donors.csv"
    send = [sys.executable, EXAMPLES / "lims" / "send.py", "RUN-17", donors, "--webhook-url", receiver]
    first, again = (
        subprocess.check_output(send, env=service.environment, text=True).strip() for _ in range(2)
    )
    assert first == again
    eventually((answer := tmp_path / f"{first}.csv").exists)
    expected = lateo.fit("abo", donors, group_column="region", id_column="donor_id").tables["frequencies"]
    assert set(pl.read_csv(answer)["lims_id"]) == {"RUN-17"}
    assert_frame_equal(pl.read_csv(answer).select(expected.columns), expected)

    answer.unlink()
    body = json.dumps({"type": "job.ended", "data": {"id": first}})
    secret, now = lateo.Client(service.url, service.key).webhook_secret(), datetime.now(UTC)

    def deliver(secret, at):
        headers = {"webhook-id": "1", "webhook-timestamp": str(int(at.timestamp()))}
        headers["webhook-signature"] = Webhook(secret).sign("1", at, body)
        return httpx.post(receiver, content=body, headers=headers, trust_env=False).status_code

    assert deliver("whsec_" + "A" * 32, now) == 401
    assert deliver(secret, now - timedelta(hours=1)) == 401
    assert not answer.exists()
    assert deliver(secret, now) == 204
    assert answer.exists()
