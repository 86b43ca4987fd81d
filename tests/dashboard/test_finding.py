"""Finding jobs in the list, and comparing them."""

import polars as pl
from playwright.sync_api import expect

from tests.dashboard.browser import PHONE, download, fits_the_screen
from tests.service.jobs import CLARKE

UNLIKE = {"kind": "abo", "input": {"counts": {"A": 10, "B": 10, "AB": 400, "O": 400}}}


def ended(api, *requests):
    return [api.submit(request, wait=200).json() for request in requests]


def test_the_list_gives_answers_marks_doubts_and_is_searched_as_it_reads(page, api):
    first, *_ = ended(
        api,
        CLARKE | {"label": "Étude", "tags": {"plate": "7", "site": "north"}},
        CLARKE | {"label": "Short", "tags": {"plate": "7"}, "options": {"max_iterations": 1}},
        UNLIKE | {"label": "Mixed", "tags": {"plate": "8", "site": "north"}},
    )
    page.goto("/")
    labels = page.locator(".job")
    expect(page.locator(".status")).to_have_text(["Failed its checks", "Did not converge", "Succeeded"])
    expect(page.locator(".gist").last).to_contain_text(
        "Among 521 individuals, the allele frequencies are O 0.736"
    )
    for search, found in {
        "plate: 7": ["Short", "Étude"],
        "north mixed": ["Mixed"],
        "étude": ["Étude"],
        "short": ["Short"],
        f"…{first['id'][-6:]}": ["Étude"],
        "": ["Mixed", "Short", "Étude"],
    }.items():
        page.get_by_role("searchbox").fill(search)
        expect(labels).to_have_text(found)
    page.get_by_role("link", name="site: north").first.click()
    expect(labels).to_have_text(["Mixed", "Étude"])
    page.get_by_role("link", name="plate: 7").click()
    expect(labels).to_have_text(["Étude"])
    page.get_by_label("site: north").uncheck()
    page.get_by_label("Only doubtful").check()
    expect(labels).to_have_text(["Short"])


def test_selected_jobs_are_compared_and_stacked_and_a_rerun_links_to_its_origin(page, api, run):
    origin, other = ended(api, CLARKE | {"label": "first"}, UNLIKE | {"label": "other"})
    page.goto(f"/new/abo?again={origin['id']}")
    page.get_by_text("More options").click()
    page.get_by_label("Inbreeding").fill("0.2")
    page.get_by_label("Label").fill("inbred")
    run()
    expect(page.get_by_role("link", name="Compare the two")).to_be_visible()
    page.get_by_role("link", name="first").click()
    expect(page.locator("h1")).to_have_text("first")

    page.goto("/?search=first")
    page.get_by_label("Select first").check()
    page.goto("/?search=inbred")
    page.get_by_label("Select all").check()
    page.get_by_role("link", name="Compare").click()
    expect(page.locator("#options > .card tr", has_text="Inbreeding").locator("td")).to_have_text(
        ["0.0", "0.2"]
    )
    expect(page.locator("#options > .card")).not_to_contain_text("Seed")
    expect(page.locator("#fits")).not_to_contain_text("different inputs")
    jobs = [origin, api.job(api.get("/v1/jobs", label="inbred").json()["jobs"][0]["id"])]
    scores = [f"−{-job['result']['fit']['log_likelihood']:.3f}" for job in jobs]
    expect(page.locator("#fits tr", has_text="Log-likelihood").locator("td")).to_have_text(scores)
    tables = [api.table(job, "frequencies") for job in jobs]
    of_b = [f"{table.filter(allele='B')['frequency'].item():.4f}" for table in tables]
    expect(page.locator("#estimates tbody tr").nth(1).locator("td")).to_contain_text(["B", *of_b])

    page.locator("summary", has_text="Allele frequencies").click()
    expect(page.locator("#tables tbody td:nth-child(2)")).to_have_text(["first"] * 3 + ["inbred"] * 3)
    stacked = pl.read_csv(download(page, page.get_by_role("link", name="Download frequencies as CSV"))[1])
    assert stacked.drop("job_id", "label").equals(pl.concat(tables))
    page.set_viewport_size(PHONE)
    assert fits_the_screen(page)

    api.http.delete(f"/v1/jobs/{origin['id']}")
    text = api.get("/compare", job=[origin["id"], jobs[1]["id"], other["id"]]).text
    assert "1 of the selected jobs has been deleted" in text and "different inputs" in text
    assert "Rerun of a job that has been deleted" in api.get(f"/jobs/{jobs[1]['id']}").text


def test_jobs_of_another_project_are_neither_compared_nor_stacked(api, service):
    theirs = service.new_project().submit({"jobs": [CLARKE | {"label": "secret"}]}, wait=200).json()
    [id] = theirs["job_ids"]
    [mine] = ended(api, CLARKE | {"rerun_of": id})
    assert (
        "secret" not in api.get("/compare", job=[id, mine["id"]]).text + api.get(f"/jobs/{mine['id']}").text
    )
    for path in ("/stack/fits", "/stack/fits/file"):
        for query in ({"job": [mine["id"], id]}, {"batch": theirs["id"]}):
            assert api.http.get(path, params=query).status_code == 404
    for path in ("state", "tables/fits/file"):
        assert api.http.get(f"/jobs/{id}/{path}").status_code == 404
