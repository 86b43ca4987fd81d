"""Job pages and reports, in Chromium."""

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from lateo.kinds import all_kinds
from tests.dashboard.browser import (
    PHONE,
    download,
    drag_across,
    fits_the_screen,
    job_id,
    sign_in,
    wait_for_figures,
)

MARKUP = '<a href="//x.example">A</a><b>&amp;</script>'
CLARKE = {"counts": {"A": 186, "B": 38, "AB": 13, "O": 284}}


def drawn_figures(page):
    wait_for_figures(page)
    figures = page.locator(".figure").all()
    for figure in figures:
        expect(figure.locator(".main-svg .trace path, .main-svg .hm image").first).to_be_attached()
    return [figure.get_attribute("data-name") for figure in figures]


@pytest.mark.parametrize("kind", all_kinds())
def test_each_kind_from_its_example_to_a_table_and_a_report(page, api, kind, tmp_path):
    page.goto("/")
    page.locator(f"[data-kind={kind}]").get_by_role("button", name="Run the example").click()
    names = drawn_figures(page)
    assert len(names) >= 2 and names[-1] == "convergence"
    job, headline = api.job(job_id(page)), page.locator(".headline").inner_text()
    fit, main = job["result"]["fit"], next(iter(all_kinds()[kind].tables))
    expect(page.locator(".facts")).to_contain_text(f"Convergedafter {fit['iterations']} iteration")
    expect(page.locator(".warnings li")).to_have_count(len(job["result"]["warnings"]))
    name, table = download(page, page.get_by_role("link", name=f"Download {main} as CSV"))
    assert name.endswith(f"_{main}.csv") and table == api.download(job, main)

    _, report = download(page, page.get_by_role("link", name="Download the report"))
    (tmp_path / "report.html").write_bytes(report)
    page.set_viewport_size(PHONE)
    assert fits_the_screen(page)
    page.context.set_offline(True)
    page.goto((tmp_path / "report.html").as_uri())
    assert set(drawn_figures(page)) == set(names)
    expect(page.locator(".headline")).to_have_text(headline)
    expect(page.locator("#methods")).to_contain_text(f"lateo {job['result']['provenance']['version']}")
    for described in job["result"]["provenance"]["inputs"].values():
        expect(page.locator("#provenance")).to_contain_text(described["sha256"])


def test_users_text_stays_text(page, api):
    rows = [{"population": name, "A": 40, "B": 9, "AB": 3, "O": 50} for name in (MARKUP[:25], "007")]
    request = api.request("abo", {"counts": api.upload(pl.DataFrame(rows).write_csv(), MARKUP)})
    job = api.submit(request | {"label": MARKUP, "tags": {"<i>": MARKUP}}, wait=200).json()
    page.goto("/")
    expect(page.locator(".job")).to_have_text(MARKUP)
    page.get_by_role("link", name="<i>").click()
    expect(page.locator(".filters")).to_contain_text(f"<i>: {MARKUP}")
    page.goto(f"/compare?job={job['id']}")
    expect(page.locator("#estimates th").last).to_contain_text(MARKUP)
    expect(page.locator("main b, main i")).to_have_count(0)
    for path in (f"/jobs/{job['id']}", f"/v1/jobs/{job['id']}/report"):
        page.goto(path)
        wait_for_figures(page)
        expect(page.locator("h1")).to_have_text(MARKUP)
        expect(page.locator("[data-name=frequencies] .legendtext")).to_have_text([MARKUP[:25], "007"])
        expect(page.locator("#provenance")).to_contain_text(f"Tag <i>{MARKUP}")
        expect(page.locator("main b, main i, .plot a[*|href]")).to_have_count(0)

    phenotypes = {"<b>+": ["<b>/<b>", "<b>/%{x}"], "</script>": ["%{x}/%{x}"]}
    job = api.run("alleles", {"counts": {"<b>+": 60, "</script>": 40}}, phenotypes=phenotypes)
    page.goto(f"/v1/jobs/{job['id']}/report")
    wait_for_figures(page)
    expect(page.locator("[data-name=frequencies] .ytick")).to_have_text(["<b>", "%{x}"])
    expect(page.locator("[data-name=phenotypes] .xtick")).to_have_text(["<b>+", "</script>"])
    expect(page.locator("[data-name=surface] .xtitle")).to_have_text("Frequency of <b>")


def test_tables_are_paged_sorted_and_searched_by_keyboard(page, api):
    rows = [{"population": f"site {n}", "A": 40 + n, "B": 9, "AB": 3, "O": 50} for n in range(150)]
    job = api.run("abo", {"counts": rows})
    whole = api.table(job, "frequencies")
    page.goto(f"/jobs/{job['id']}")
    sheet = page.locator("#estimates")
    populations = sheet.locator("tbody td:first-child")

    sheet.get_by_role("button", name="frequency").press("Enter")
    by_frequency = whole.sort("frequency", descending=True)["population"].to_list()
    expect(populations).to_have_text(by_frequency[:12])
    page.keyboard.press("Enter")
    expect(populations).to_have_text(by_frequency[::-1][:12])
    sheet.get_by_role("button", name="Next").press("Enter")
    expect(sheet.locator(".pager")).to_contain_text("Rows 13 to 24 of 450")
    page.keyboard.press("Enter")
    expect(populations).to_have_text(by_frequency[::-1][24:36])
    sheet.get_by_role("searchbox").fill("SITE 149")
    expect(populations).to_have_text(["site 149"] * 3)

    page.locator("summary", has_text="How each fit ended").press("Enter")
    expect(page.locator("#tables details[open] .pager")).to_contain_text("of 150")


def test_a_figure_is_saved_and_redrawn_for_a_choice(page, api):
    page.goto(f"/jobs/{api.run('abo', CLARKE)['id']}")
    wait_for_figures(page)
    surface = page.locator("[data-name=surface]")
    assert b"Frequency of A" in download(page, surface.get_by_text("SVG"))[1]
    assert download(page, surface.get_by_text("PNG"))[1].startswith(b"\x89PNG")
    expect(surface.locator(".xtick").last).to_have_text("1")
    surface.get_by_label("Range").select_option(label="Near the maximum")
    expect(surface.locator(".xtick").last).to_have_text("0.35")
    climbs = page.locator("[data-name=convergence]")
    expect(climbs.locator(".scatterlayer .trace")).to_have_count(10)
    climbs.get_by_label("Scale").select_option(label="Distance from the best")
    expect(climbs.locator(".ytitle")).to_have_text("Log-likelihood below the best")


def test_zooming_a_thinned_genome_brings_single_bins(page, api):
    position = np.arange(1, 12_001)
    log2 = np.random.default_rng(0).normal(0.58 * ((position > 5000) & (position < 5400)), 0.15)
    bins = pl.DataFrame({"chromosome": "chr3", "position": position * 1000, "log2": log2})
    page.goto(f"/jobs/{api.run('cnv', {'bins': api.upload(bins.write_csv())})['id']}")
    wait_for_figures(page)
    genome = page.locator("[data-name=genome]")
    expect(genome.locator(".note")).to_contain_text("mean of up to 5 neighbouring bins")
    drag_across(page, genome, 0.4, 0.5)
    expect(genome.locator(".note")).to_be_empty()
    page.reload()
    wait_for_figures(page)
    assert genome.locator(".scatterlayer .trace").first.locator(".point").count() == pytest.approx(
        1200, abs=30
    )
    genome.get_by_role("button", name="Reset").press("Enter")
    expect(genome.locator(".note")).to_contain_text("up to 5 neighbouring bins")
    genome.get_by_role("button", name="Zoom in").press("Enter")
    expect(genome.locator(".note")).to_contain_text("up to 3 neighbouring bins")


def test_a_job_is_followed_from_the_queue_to_its_end(page, api):
    rows = pl.DataFrame(np.random.default_rng(0).normal(size=(40_000, 2)), ["x", "y"])
    data = {"data": api.upload(rows.write_csv())}
    endless = {"components": 8, "restarts": 5000, "tolerance": 1e-12, "accelerate": False}
    page.goto("/")
    page.on("dialog", lambda dialog: dialog.accept())
    slow = api.submit(api.request("mixture", data, **endless) | {"label": "slow"}).json()
    try:
        expect(page.locator("tr", has_text="slow")).to_contain_text("Running")
        page.get_by_role("link", name="slow").click()
        expect(page.locator(".state .detail")).to_contain_text("iteration", timeout=240_000)
        expect(page.locator(".scatterlayer .trace").first).to_be_attached()
        page.get_by_role("button", name="Cancel").click()
        expect(page.locator(".headline")).to_contain_text("cancelled")
        assert api.job(slow["id"])["status"] == "cancelled"

        slow = api.submit(api.request("mixture", data, **endless)).json()
        behind = api.submit(api.request("mixture", data, components=1)).json()
        page.goto(f"/jobs/{behind['id']}")
        expect(page.locator(".headline")).to_have_text("Waiting for a worker")
    finally:
        api.http.post(f"/v1/jobs/{slow['id']}/cancel")
    wait_for_figures(page)
    expect(page.locator(".status")).to_have_text("Succeeded")


def test_a_failed_job_says_why_and_can_be_deleted(page, api):
    too_large_to_check_first = "x,y\n" + "1.25,2.5\n" * 150_000 + "3\n"
    job = api.submit(api.request("mixture", {"data": api.upload(too_large_to_check_first)}), wait=200).json()
    page.goto(f"/jobs/{job['id']}")
    expect(page.locator(".failed .headline")).to_contain_text("row 150002")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No jobs yet")).to_be_visible()


def test_the_list_is_searched_filtered_and_paged(visitor, api):
    requests = [
        {"kind": "abo", "input": CLARKE, "label": f"S-{n}", "tags": {"plate": f"p{n % 2}"}} for n in range(30)
    ]
    api.submit({"jobs": requests}, wait=200)
    (page := visitor).goto("/")
    sign_in(page, api.key)
    labels = page.locator(".job")
    expect(labels).to_have_count(25)
    page.get_by_role("link", name="Older").click()
    expect(labels).to_have_count(5)
    page.get_by_role("searchbox").fill("s-17")
    expect(labels).to_have_text(["S-17"])
    page.get_by_role("searchbox").fill("p1")
    expect(labels).to_have_count(15)
    page.set_viewport_size(PHONE)
    assert fits_the_screen(page)
    page.get_by_label("Status").select_option("failed")
    expect(page.get_by_text("No job matches")).to_be_visible()


def test_a_batch_shows_its_counts_and_gives_its_stacked_tables(page, api):
    request = {"kind": "abo", **all_kinds()["abo"].example}
    batch = api.submit({"jobs": [request] * 2, "label": MARKUP}, wait=200).json()
    page.goto(f"/jobs/{batch['job_ids'][0]}")
    page.get_by_role("link", name="Its batch").click()
    expect(page.locator(".batch h3")).to_have_text(MARKUP)
    expect(page.locator(".batch .status")).to_have_text("2 succeeded")
    table = pl.read_csv(download(page, page.get_by_role("link", name="Download frequencies as CSV"))[1])
    assert table["job_id"].unique(maintain_order=True).to_list() == batch["job_ids"]
