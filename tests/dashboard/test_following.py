"""Pages of unfinished jobs, on a service that has no workers, so that jobs wait at no cost."""

import json

import pytest
from playwright.sync_api import expect

from lateo_store import leases
from tests.dashboard.browser import drag_across, in_both_browsers, without_figures, x_range
from tests.service.deployment import Deployment, eventually
from tests.service.jobs import CLARKE


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("idle"), warm=False) as deployment:
        deployment.prepare()
        deployment.start("api")
        deployment.wait_until_ready("/healthz")
        yield deployment


@pytest.fixture
def job(api):
    id = api.submit(CLARKE).json()["id"]
    yield id
    api.http.delete(f"/v1/jobs/{id}")


def test_cancel_asks_first_and_works_beside_six_tabs(page, api, job):
    unwanted = api.submit(CLARKE).json()["id"]
    tabs = [page.context.new_page() for _ in range(6)]
    for tab in tabs:
        without_figures(tab)
        tab.goto(f"/jobs/{job}")
    without_figures(page)
    page.goto(f"/jobs/{unwanted}")
    page.bring_to_front()
    page.once("dialog", lambda dialog: dialog.dismiss())
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("button[aria-busy]")).to_have_count(0)
    assert api.job(unwanted)["status"] == "queued"
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator(".headline")).to_contain_text("cancelled")
    for tab in tabs:
        tab.close()


def test_a_page_says_why_it_is_out_of_date(page, api, job):
    without_figures(page)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"/jobs/{job}")
    page.context.set_offline(True)
    expect(page.locator("#stale")).to_contain_text("could not be reached")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#alert")).to_contain_text("could not be reached")
    page.context.set_offline(False)
    expect(page.locator("#stale")).to_be_hidden()
    api.http.post(f"/v1/jobs/{job}/cancel")
    expect(page.locator(".headline")).to_contain_text("cancelled")
    api.http.delete(f"/v1/jobs/{job}")
    expect(page.locator("#stale")).to_contain_text("This job has been deleted")

    page.goto("/")
    page.evaluate("() => fetch('/sign-out', { method: 'POST' }).then(() => {})")
    expect(page.locator("#stale")).to_contain_text("Your sign-in has ended")


@in_both_browsers
def test_a_job_that_ends_does_not_hold_a_reader_who_is_leaving(page, api, job):
    without_figures(page)
    page.goto(f"/jobs/{job}")
    held = []
    page.route("**/files", lambda route: held.append(route))
    # Playwright's own click would wait for the next page.
    page.evaluate("() => void setTimeout(() => location.assign('/files'))")
    eventually(lambda: page.wait_for_timeout(20) or held)
    api.http.post(f"/v1/jobs/{job}/cancel")
    page.wait_for_timeout(1300)
    held[0].continue_()
    expect(page.locator("h1")).to_have_text("Files")


def test_a_running_jobs_figure_keeps_its_zoom_as_it_grows(page, service, job):
    claim = leases.claim(service.store, "short", "a test")

    def climb(iterations):
        objective = [-1 / n for n in range(1, iterations + 1)]
        history = {
            "fit": 1,
            "restart": 1,
            "stop_reason": None,
            "objective": objective,
            "step": [0] * iterations,
        }
        leases.save_history(service.store, claim.id, job, json.dumps([history]).encode())
        page.wait_for_function(
            "last => document.querySelector('.plot').data?.[0].x.at(-1) === last", arg=iterations
        )

    page.goto(f"/jobs/{job}")
    climb(20)
    figure = page.locator(".figure")
    drag_across(page, figure, 0.25, 0.5)
    page.wait_for_function("() => document.querySelector('.plot').layout.xaxis.range[1] < 12")
    zoomed = x_range(figure)
    climb(40)
    assert x_range(figure) == zoomed
