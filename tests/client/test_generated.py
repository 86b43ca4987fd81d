"""The committed OpenAPI document is enough to write a client from."""

import io
import subprocess
import sys
from importlib import import_module

import polars as pl
import pytest

from tests.client.commands import CLARKE_FREQUENCIES, EXAMPLES, ROOT


def test_a_generated_client_runs_a_job(service, tmp_path, monkeypatch):
    (tmp_path / "config.yaml").write_text("post_hooks: []\n")
    generate = [
        sys.executable,
        "-m",
        "openapi_python_client",
        "generate",
        "--meta",
        "none",
        "--fail-on-warning",
    ]
    paths = ["--path", ROOT / "openapi" / "openapi.json", "--output-path", tmp_path / "generated"]
    subprocess.run([*generate, *paths, "--config", tmp_path / "config.yaml"], check=True)
    monkeypatch.syspath_prepend(tmp_path)
    generated, models, types = (import_module(f"generated{name}") for name in ("", ".models", ".types"))
    upload_file, submit_job, get_table = (
        import_module(f"generated.api.{name}")
        for name in ("files.upload_file", "jobs.submit_job", "results.get_table")
    )

    with generated.AuthenticatedClient(service.url, service.key, httpx_args={"trust_env": False}) as client:
        counts = io.BytesIO((EXAMPLES / "abo" / "clarke_1959.csv").read_bytes())
        upload = upload_file.sync(client=client, body=types.File(counts), name="clarke.csv")
        request = models.AboRequest(
            kind="abo",
            input_=models.CountsInput(counts=models.FileReference(file=upload.id)),
            options=models.AboOptions(seed=1),
        )
        job = submit_job.sync(client=client, body=request, prefer="wait=120")
        table = get_table.sync_detailed(job.id, "frequencies", client=client)

    assert (job.status, job.result.fit.stop_reason) == ("succeeded", "converged")
    assert pl.read_csv(table.content)["frequency"].to_list() == pytest.approx(CLARKE_FREQUENCIES, abs=1e-4)
