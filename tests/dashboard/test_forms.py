"""Each kind's form, and the API's description."""

import pytest
from playwright.sync_api import expect

from lateo.kinds import all_kinds
from tests.dashboard.browser import error_at, job_id, wait_for_answer, wait_for_preview
from tests.service.jobs import CLARKE_CSV


@pytest.mark.parametrize("kind", all_kinds().values(), ids=all_kinds())
def test_the_example_as_text_gives_the_examples_result(page, api, run, kind):
    page.goto(f"/new/{kind.name}?example=true")
    options = page.locator("[data-option]").evaluate_all("all => all.map(each => each.dataset.option)")
    assert set(kind.options.model_fields) - set(options) <= {"method", "bootstraps", "model_from"}
    wait_for_preview(page)
    expect(page.locator("form .error:visible")).to_have_count(0)
    assert run()["options"] == kind.example.get("options", {})
    pasted = api.job(job_id(page), wait=300)
    inline = api.run(kind.name, kind.example["input"], **kind.example.get("options", {}))
    assert pasted["result"]["fit"] == inline["result"]["fit"]


def test_a_file_from_the_form_goes_with_its_job_and_a_kept_one_can_be_deleted(page, api, run):
    api.upload("x", "<b>kept</b>.csv")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/new/abo")
    page.get_by_label("Paste counts").fill(CLARKE_CSV.replace("186", "18"))
    wait_for_preview(page)
    page.get_by_label("Paste counts").fill(CLARKE_CSV)
    run()
    id = api.job(job_id(page), wait=300)["id"]
    page.goto("/files")
    page.get_by_role("link", name=id[-6:]).click()
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    page.get_by_role("link", name="Files", exact=True).click()
    expect(page.locator("tbody td:first-child")).to_have_text(["<b>kept</b>.csv"])
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No files are stored")).to_be_visible()


def test_errors_are_shown_at_their_fields_in_the_forms_words(page, run):
    page.goto("/new/abo")
    send = page.get_by_role("button", name="Run", exact=True)
    send.click()
    expect(error_at(page, "/input/counts")).to_have_text("Choose a file or paste a table.")

    page.get_by_label("Paste counts").fill(CLARKE_CSV.replace("38", "-38"))
    send.click()
    expect(error_at(page, "/input/counts")).to_contain_text("row 2, column 'B'")

    page.get_by_label("Paste counts").fill(CLARKE_CSV)
    page.get_by_text("Starts, stopping").click()
    page.get_by_label("Restarts").fill("0")
    page.get_by_label("Tolerance").fill("0,5")
    page.get_by_text("Starts, stopping").click()
    send.click()
    expect(error_at(page, "/options/restarts")).to_have_text(
        "Give a whole number, at least 1 and at most 10,000."
    )
    expect(error_at(page, "/options/tolerance")).to_have_text(
        "Give a number with a point for any decimals, above 0."
    )
    expect(error_at(page, "/input/counts")).to_be_hidden()
    expect(page.get_by_label("Restarts")).to_be_focused()

    page.get_by_label("Restarts").fill("3")
    page.get_by_label("Tolerance").fill("1e-9")
    page.get_by_label("Start", exact=True).fill("{frequencies")
    send.click()
    expect(error_at(page, "/options/start")).to_contain_text("not JSON")
    page.get_by_label("Start", exact=True).fill("")
    assert run()["options"] == {"restarts": 3, "tolerance": 1e-9}


def test_a_dropped_file_runs_and_runs_again_with_other_options(page, run):
    page.goto("/new/abo")
    files = page.evaluate_handle(
        "text => { const all = new DataTransfer(); all.items.add(new File([text], '<b>.csv')); return all }",
        CLARKE_CSV,
    )
    page.locator("h1").dispatch_event("drop", {"dataTransfer": files})
    expect(page.locator(".chosen strong")).to_have_text("<b>.csv")
    page.get_by_label("Tags").fill("plate: 7\nrun: 10:30")
    page.get_by_text("Starts, stopping").click()
    page.get_by_label("Seed").fill(str(2**63 - 1))
    page.get_by_label("Accelerate").uncheck()
    first = run()
    assert first["options"] == {"seed": 2**63 - 1, "accelerate": False}
    assert (first["label"], first["tags"]) == ("<b>.csv", {"plate": "7", "run": "10:30"})
    wait_for_answer(page)
    expect(page.locator("#estimates tbody tr").first).to_contain_text("0.2136")

    origin = job_id(page)
    page.get_by_role("link", name="Run again").click()
    page.get_by_label("Max iterations").fill("2")
    assert run() == first | {"options": first["options"] | {"max_iterations": 2}, "rerun_of": origin}
    wait_for_answer(page)
    expect(page.locator(".facts")).to_contain_text("Did not converge")
    expect(page.locator(".warnings code").first).to_have_text("max_iterations")


def test_lists_survive_the_form_and_a_fit_scores_new_data(page, api, run, tmp_path):
    rows = [{"a, b": n % 7 + 20 * (n % 2), "2": n * 5 % 11, "id": f"{n:03}"} for n in range(80)]
    options = {"columns": ["a, b", "2"], "components": [1, 2], "covariance": ["diag", "full"], "restarts": 4}
    earlier = api.run("mixture", {"data": rows}, **options)
    page.goto(f"/new/mixture?again={earlier['id']}")
    page.get_by_label("Components", exact=True).fill("1-2, 4")
    again = run()
    assert (again["input"], again["options"]) == ({"data": rows}, options | {"components": [1, 2, 4]})

    page.goto(f"/jobs/{earlier['id']}")
    page.get_by_role("link", name="Score new data").click()
    expect(page.locator(".title")).to_contain_text(f"With the model that Job …{earlier['id'][-6:]} fitted")
    offered = page.locator("[data-option]").evaluate_all("all => all.map(each => each.dataset.option)")
    assert set(offered) == {"columns", "id_column", "weight_column", "missing", "seed", "model_from"}
    (tmp_path / "new.tsv").write_text("a, b\t2\n3\t4\n25\t6\n")
    page.locator("[type=file]").set_input_files(tmp_path / "new.tsv")
    assert run()["options"] == {"model_from": earlier["id"]}
    wait_for_answer(page)
    expect(page.locator(".facts")).to_contain_text("Not refitted")


def test_the_api_is_described_with_no_key_and_no_network(visitor, service):
    document = service.get("/openapi.json").json()
    visitor.goto("/docs#submit_job")
    expect(visitor.locator(".method")).to_have_count(sum(map(len, document["paths"].values())))
    visitor.locator("#submit_job").get_by_role("link", name="JobRequest").click()
    visitor.locator("#JobRequest").get_by_role("link", name="AboRequest").click()
    expect(visitor.locator("#AboRequest").get_by_text("webhook_url")).to_be_visible()
    targets = visitor.locator("main a[href^='#']").evaluate_all("all => all.map(each => each.hash.slice(1))")
    assert set(targets) <= set(document["components"]["schemas"])
