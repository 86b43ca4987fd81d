"""A webhook receiver that checks signatures, and leaves each job's answer for the LIMS to import."""

import argparse
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import polars as pl
from standardwebhooks import Webhook, WebhookVerificationError

import lateo

MAX_BODY_BYTES = 1 << 16

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("inbox", type=Path, help="the folder that the LIMS imports from")
parser.add_argument("--port", type=int, default=9000)
arguments = parser.parse_args()

client = lateo.Client()
signatures = Webhook(client.webhook_secret())


def file_answer(job_id: str) -> None:
    """An event may arrive more than once, so this only ever rewrites the same file."""
    job = client.job(job_id)
    about = pl.DataFrame({"lims_id": [job.tags.get("lims_id")], "status": [job.status]})
    if job.status == "succeeded":
        answer = about.join(client.table(job, "frequencies"), how="cross")
    else:
        answer = about.with_columns(error=pl.lit(job.error.detail if job.error else None))
    # Under another name first, so that the LIMS never imports half a file.
    answer.write_csv(draft := arguments.inbox / f".{job.id}.part")
    draft.replace(arguments.inbox / f"{job.id}.csv")


class Receiver(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self) -> None:
        try:
            length = min(max(int(self.headers.get("Content-Length", 0)), 0), MAX_BODY_BYTES)
            # The signature covers the exact bytes, and the time: a stale copy is refused too.
            event = signatures.verify(self.rfile.read(length), dict(self.headers))
        except (WebhookVerificationError, ValueError):
            self.send_error(HTTPStatus.UNAUTHORIZED)
            return
        # If this raises, no answer is sent, and lateo delivers the event again.
        if event["type"] == "job.ended":
            file_answer(event["data"]["id"])
        self.send_response(HTTPStatus.NO_CONTENT)
        self.end_headers()


arguments.inbox.mkdir(parents=True, exist_ok=True)
with HTTPServer(("127.0.0.1", arguments.port), Receiver) as server:
    print(f"http://127.0.0.1:{server.server_port}/", flush=True)
    server.serve_forever()
