"""What is fitted and shown is what the page says, whatever was changed or gone back to on the way."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import (
    error_at,
    in_both_browsers,
    job_id,
    wait_for_answer,
    wait_for_figures,
    wait_for_preview,
    without_figures,
)
from tests.service.jobs import CLARKE_CSV

pytestmark = in_both_browsers


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "donors.csv").write_text(CLARKE_CSV)
    return path


def fitted_counts(page, api):
    return api.table(api.job(job_id(page), wait=200), "phenotypes")["observed"].to_list()


def test_a_file_that_was_saved_again_is_never_fitted_as_it_was(page, api, run, file):
    file.write_text(CLARKE_CSV.replace("186", "-86"))
    page.goto("/new/abo")
    picker, send = page.locator("[type=file]"), page.get_by_role("button", name="Run", exact=True)
    picker.set_input_files(file)
    send.click()
    expect(error_at(page, "/input/counts")).to_contain_text("row 2, column 'A'")
    # Of the same size, and then of another.
    for text in (CLARKE_CSV, CLARKE_CSV.replace("186", "1860")):
        expect(page.locator("[aria-busy]")).to_have_count(0)
        file.write_text(text)
        send.click()
        expect(error_at(page, "/input/counts")).to_contain_text(
            "donors.csv has been saved again since you chose it"
        )
        picker.set_input_files(file)
        expect(page.locator(".preview tbody td").first).to_have_text(text.split()[1].split(",")[0])
    run()
    assert fitted_counts(page, api) == [1860, 38, 13, 284]
    assert [each["name"] for each in api.get("/v1/files").json()["files"]] == ["donors.csv"]


def test_back_brings_the_whole_form_and_it_takes_the_same_file_again(page, api, run, file):
    page.goto("/new/abo")
    page.locator("[type=file]").set_input_files(file)
    page.get_by_text("Starts, stopping").click()
    page.get_by_label("Restarts").fill("3")
    page.get_by_label("Accelerate").uncheck()
    page.get_by_label("Tags").fill("plate: 7")
    first = run()
    wait_for_answer(page)
    page.go_back()
    expect(page.get_by_label("Restarts")).to_have_value("3")
    file.write_text(CLARKE_CSV.replace("186", "200"))
    page.get_by_role("button", name="Run", exact=True).click()
    expect(error_at(page, "/input/counts")).to_contain_text("again")
    page.locator("[type=file]").set_input_files(file)
    assert run() | {"input": None} == first | {"input": None}
    assert fitted_counts(page, api) == [200, 38, 13, 284]


def test_back_shows_the_sample_and_the_rows_that_the_menus_name(page, api):
    rows = [{"population": f"site {n}", "A": 40 + 100 * n, "B": 9, "AB": 3, "O": 50} for n in range(5)]
    page.goto(f"/jobs/{api.run('abo', {'counts': rows})['id']}")
    wait_for_figures(page)
    figure = page.locator("[data-name=phenotypes]")
    figure.get_by_label("Population").select_option(label="site 3")
    page.get_by_label("Find in frequencies").fill("site 4")
    expect(page.locator("#estimates tbody tr")).to_have_count(3)
    page.get_by_role("link", name="Files", exact=True).click()
    expect(page.locator("h1")).to_have_text("Files")
    page.go_back()
    wait_for_figures(page)
    expect(figure.locator("option:checked")).to_have_text("site 3")
    assert figure.locator(".plot").evaluate("plot => plot.data[0].y") == [340, 9, 3, 50]
    expect(page.get_by_label("Find in frequencies")).to_have_value("site 4")
    expect(page.locator("#estimates tbody td:first-child")).to_have_text(["site 4"] * 3)


def test_pasted_data_is_edited_and_a_label_goes_with_its_data(page, api, run, file):
    page.goto("/new/abo?example=true")
    expect(page.get_by_label("Label")).to_have_value("Clarke 1959")
    page.get_by_label("Paste counts").fill(CLARKE_CSV.replace("186", "190"))
    assert run()["label"] is None
    wait_for_answer(page)
    page.get_by_role("link", name="Run again").click()
    expect(page.get_by_label("Paste counts")).to_have_value(CLARKE_CSV.replace("186", "190"))
    page.get_by_label("Paste counts").fill(CLARKE_CSV.replace("186", "191"))
    run()
    assert fitted_counts(page, api) == [191, 38, 13, 284]

    for label, expected in ("old.csv", "donors.csv"), ("Ward 7", "Ward 7"):
        wait_for_answer(page)
        request = api.request("abo", {"counts": api.upload(CLARKE_CSV, "old.csv")}) | {"label": label}
        page.goto(f"/new/abo?again={api.submit(request).json()['id']}")
        page.locator("[type=file]").set_input_files(file)
        assert run()["label"] == expected


def test_run_makes_one_job_however_often_it_is_pressed(page, api):
    without_figures(page)
    page.goto("/new/abo?example=true")
    wait_for_preview(page)
    # The first answer is lost. Then Run is pressed all the while, until the job's page has replaced this one.
    page.evaluate("""() => {
      const real = fetch;
      window.fetch = (path, options) => {
        if (path !== "/v1/jobs") return real(path, options);
        window.fetch = real;
        return real(path, options).then(() => Promise.reject(new TypeError()));
      };
    }""")
    send = page.get_by_role("button", name="Run", exact=True)
    send.click()
    expect(error_at(page, "")).to_contain_text("could not be reached")
    send.evaluate("button => void setInterval(() => button.click(), 1)")
    expect(page.get_by_role("link", name="Run again")).to_be_visible()
    assert len(api.get("/v1/jobs").json()["jobs"]) == 1
