import socket
from datetime import datetime

import pytest
from standardwebhooks import Webhook

from lateo_store.outbox import is_allowed
from tests.service.deployment import eventually
from tests.service.jobs import accepted, drill, refusal
from tests.service.receiver import receiver


@pytest.fixture
def inbox():
    with receiver() as inbox:
        yield inbox


def settled(api, count):
    def deliveries():
        log = api.get("/v1/webhooks/deliveries").json()["deliveries"]
        return len(log) == count and all(each["status"] != "pending" for each in log) and log

    return eventually(deliveries)


def test_a_webhook_is_signed_and_retried_with_backoff_but_never_redirected(lateo, api, inbox):
    inbox.answers += [500, 307]
    job = accepted(api, drill() | {"webhook_url": inbox.url, "label": "S-17", "tags": {"plate": "9"}})
    [delivery] = settled(api, 1)
    assert delivery["status"] == "delivered"
    assert [attempt["status_code"] for attempt in delivery["attempts"]] == [500, 307, 204]
    first, second, third = (datetime.fromisoformat(attempt["at"]) for attempt in delivery["attempts"])
    assert (second - first).total_seconds() >= 0.2
    assert (third - second).total_seconds() >= 0.6

    checker = Webhook(api.get("/v1/webhooks/secret").json()["secret"])
    assert [(each.path, each.headers["webhook-id"]) for each in inbox.messages] == [
        ("/hook", delivery["id"])
    ] * 3
    for message in inbox.messages:
        payload = checker.verify(message.body, message.headers)
        assert payload["type"] == "job.ended"
        assert payload["data"] == {
            "id": job["id"],
            "status": "succeeded",
            "label": "S-17",
            "tags": {"plate": "9"},
            "url": f"{lateo.url}/v1/jobs/{job['id']}",
        }
    assert lateo.new_project().get("/v1/webhooks/deliveries").json()["deliveries"] == []


def test_every_ending_is_announced_and_a_batchs_once(api, inbox, gate):
    hook = {"webhook_url": inbox.url}
    jobs = [drill(mishap="no_fit") | hook, drill(gate=str(gate), seconds=100) | hook, *[drill()] * 60]
    batch = accepted(api, {"jobs": jobs} | hook)
    api.http.post(f"/v1/jobs/{batch['job_ids'][1]}/cancel")
    settled(api, 3)
    assert sorted((each.type, each.data["status"]) for each in inbox.messages) == [
        ("batch.ended", "ended"),
        ("job.ended", "cancelled"),
        ("job.ended", "failed"),
    ]


def test_one_projects_silent_receiver_holds_up_no_others(lateo, api, inbox):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hook = {"webhook_url": f"http://127.0.0.1:{silent.getsockname()[1]}/"}
        flood = accepted(api, {"jobs": [drill() | hook] * 70}, wait=60)
        accepted(lateo.new_project(), drill() | {"webhook_url": inbox.url})
        eventually(lambda: inbox.messages, seconds=10)
        api.http.delete(f"/v1/batches/{flood['id']}")


def test_an_unlisted_host_is_refused(api, inbox):
    unlisted = {"webhook_url": inbox.url.replace("127.0.0.1", "localhost")}
    for request in (drill() | unlisted, {"jobs": [drill()]} | unlisted):
        assert refusal(api.submit(request), 422)["errors"][0]["pointer"] == "/webhook_url"


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://LIMS.example/hook", True),
        ("http://lims.example:8080/", True),
        ("https://strict.example/", True),
        ("https://strict.example:444/", False),
        ("https://lims.example.other.example/", False),
        ("https://lims.example@other.example/", False),
        ("https://other.example/lims.example", False),
        ("ftp://lims.example/", False),
        ("https://lims.example/\0", False),
        ("https://[", False),
        ("", False),
    ],
)
def test_hosts_match_exactly(url, allowed):
    assert is_allowed(url, ["lims.example", "strict.example:443"]) == allowed
