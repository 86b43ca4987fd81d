"""Who may see the pages, and who may post to them."""

import httpx
import pytest

from lateo_service.auth import SESSION_COOKIE
from lateo_service.dashboard.sign_in import sign_in_link
from lateo_store.keys import revoke_key

CLARKE = {"counts": {"A": 186, "B": 38, "AB": 13, "O": 284}}


@pytest.fixture
def guest(service):
    """What a browser on one of the service's own pages would send."""
    with httpx.Client(base_url=service.url, headers={"Origin": service.url}, trust_env=False) as client:
        yield client


def test_a_key_gives_a_guarded_cookie_and_leads_to_the_page_that_was_wanted(guest, api):
    assert (
        guest.get("/new/abo?example=true").headers["location"]
        == "/sign-in?next=%2Fnew%2Fabo%3Fexample%3Dtrue"
    )
    assert "unknown" in guest.post("/sign-in", data={"key": "wrong"}).text
    assert not guest.cookies
    response = guest.post("/sign-in", data={"key": f" {api.key}\n", "next": "/new/abo?example=true"})
    assert response.headers["location"] == "/new/abo?example=true"
    cookie = response.headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and api.key not in cookie
    policy = guest.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    guest.post("/sign-out")
    assert guest.get("/").headers["location"] == "/sign-in"


@pytest.mark.parametrize(
    "wanted", ["//x.example", "/\\x.example", "https://x.example", "/\t/x.example", "?a"]
)
def test_signing_in_never_leads_to_another_site(guest, api, wanted):
    assert guest.post("/sign-in", data={"key": api.key, "next": wanted}).headers["location"] == "/"


def test_another_site_can_neither_sign_in_nor_use_the_cookie(guest, api):
    elsewhere = {"Origin": "https://x.example"}
    assert guest.post("/sign-in", data={"key": api.key}, headers=elsewhere).status_code == 403
    guest.post("/sign-in", data={"key": api.key})
    for path in ("/sign-out", "/v1/jobs"):
        assert guest.post(path, json={"kind": "abo", "input": CLARKE}, headers=elsewhere).status_code == 403
    assert guest.get("/").status_code == 200


def test_a_link_signs_in_once_and_the_cookie_dies_with_its_key(guest, api, service):
    link = sign_in_link(service.store, service.url, api.key)
    assert api.key not in link
    assert SESSION_COOKIE in guest.get(link).cookies
    again = guest.get(link)
    assert "has been used" in again.text and not again.cookies
    assert guest.get("/").status_code == 200
    revoke_key(service.store.database, api.key)
    assert guest.get("/").status_code == 303


def test_another_projects_job_is_not_found(guest, api, service):
    id = service.new_project().run("abo", CLARKE)["id"]
    guest.post("/sign-in", data={"key": api.key})
    for path in (
        "/jobs/{}",
        "/jobs/{}/tables/fits",
        "/jobs/{}/figures/surface",
        "/new/abo?again={}",
        "/v1/jobs/{}/report",
    ):
        assert guest.get(path.format(id)).status_code == 404
    assert id not in guest.get("/").text


def test_a_read_only_key_is_offered_no_change(guest, service):
    job = service.run("abo", CLARKE)
    guest.post("/sign-in", data={"key": service.new_project("default", read_only=True).key})
    text = guest.get(f"/jobs/{job['id']}").text
    assert "Download the report" in text and "Delete" not in text and "/new" not in text
    assert "read-only" in guest.get("/new/abo").text


def test_a_signed_link_opens_the_report(guest, api):
    links = api.http.post(f"/v1/jobs/{api.run('abo', CLARKE)['id']}/links").json()
    assert "Among 521 individuals" in guest.get(links["report"]).text


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/?status=lost", 422),
        ("/new/nothing", 404),
        ("/new/mixture?again={}", 404),
        ("/jobs/{}/tables/nothing", 404),
        ("/jobs/{}/tables/fits?page=0", 422),
        ("/jobs/{}/tables/fits?page=999999999999999999999&sort=99&find=(", 200),
        ("/jobs/{}/figures/nothing", 404),
        ("/jobs/{}/figures/surface?window=nan&window=1", 422),
        ("/jobs/{}/figures/surface?window=1", 422),
    ],
)
def test_a_mistyped_address_gets_a_page(api, path, status):
    response = api.http.get(path.format(api.run("abo", CLARKE)["id"]))
    assert (response.status_code, response.headers["content-type"]) == (status, "text/html; charset=utf-8")
