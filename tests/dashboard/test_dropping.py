"""From dropped files to a job or a batch."""

import io
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from playwright.sync_api import expect

from lateo.kinds import all_kinds
from tests.dashboard.browser import (
    PHONE,
    download,
    error_at,
    fits_the_screen,
    job_id,
    wait_for_preview,
)
from tests.service.jobs import CLARKE_CSV

PED = "".join(f"f{n} p{n} 0 0 1 -9 A {'AG'[n % 2]} C {'CT'[n % 3 == 0]}\n" for n in range(12))
MAP = "1 rs1 0 100\n1 rs2 0 200\n"


def choose(page, *files):
    """Each is a name and its content."""
    encoded = ((name, content.encode() if isinstance(content, str) else content) for name, content in files)
    picker = page.locator("[type=file]").first
    picker.set_input_files([{"name": name, "mimeType": "", "buffer": content} for name, content in encoded])


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def give_role(page, column, role):
    page.get_by_label(f"Role of {column}", exact=True).select_option(role)
    wait_for_preview(page)
    expect(page.get_by_label(f"Role of {column}", exact=True)).to_have_value(role)


def test_a_workbook_leads_to_its_kind_and_its_sheet_and_columns_are_picked(page, run):
    rng = np.random.default_rng(0)
    cells = pl.DataFrame(rng.normal(size=(30, 3)).round(2), ["cd4", "cd8, <b>", "ssc"])
    counts = rng.integers(1, 5, 30)
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        cells.head(5).write_excel(book, "Monday")
        cells.with_columns(well=pl.format("w{}", pl.int_range(30)), n=counts).write_excel(book, "Tuesday")
    page.goto("/new")
    choose(page, ("cells.xlsx", content.getvalue()))
    expect(error_at(page, "/input/input")).to_have_text(
        "cells.xlsx: The workbook has several worksheets. Choose one under Sheet."
    )
    page.get_by_role("combobox", name="Sheet").select_option("Tuesday")
    wait_for_preview(page)
    expect(page.locator("#suited button:visible").first).to_have_text("Mixture clustering")
    expect(page.locator(".preview tbody tr").first.locator("td")).to_have_text(
        [*map(str, cells.row(0)), "w0", str(counts[0])]
    )
    expect(page.get_by_label("Role of well")).to_have_value("unused")
    expect(page.get_by_label("Components", exact=True)).to_be_visible()
    expect(page.get_by_label("Criterion")).to_be_hidden()

    page.get_by_label("Another kind").select_option(label="Copy-number calls")
    expect(error_at(page, "/input/bins")).to_contain_text("cells.xlsx")
    page.get_by_role("button", name="Mixture clustering").click()
    expect(page.locator("h1")).to_have_text("Mixture clustering")
    wait_for_preview(page)
    give_role(page, "ssc", "unused")
    give_role(page, "n", "weight")
    give_role(page, "well", "id")
    page.get_by_role("button", name="Set distributions").click()
    page.get_by_label("transform of cd4").select_option("arcsinh")
    page.get_by_label("Components", exact=True).fill("1")
    page.set_viewport_size(PHONE)
    assert fits_the_screen(page)
    request = run()
    assert (request["label"], request["input"]["data"]["sheet"]) == ("cells.xlsx", "Tuesday")
    assert request["options"] == {
        "columns": ["cd4", "cd8, <b>"],
        "weight_column": "n",
        "id_column": "well",
        "transform": {"cd4": "arcsinh"},
        "components": 1,
    }


def test_an_encoding_is_asked_for_and_a_message_leads_to_its_field(page, api, run):
    page.goto("/new/abo")
    choose(
        page, ("donors.csv", "région,x,A,B,AB,O\nÎle,u,186,38,13,284\nNord,v,40,9,3,50\n".encode("cp1252"))
    )
    expect(error_at(page, "/input/counts")).to_contain_text("or choose its Encoding.")
    page.get_by_role("combobox", name="Encoding").select_option("cp1252")
    expect(page.locator(".preview tbody")).to_contain_text("Île")
    error_at(page, "/input/counts").get_by_role("button", name="Group column").click()
    page.get_by_label("Group column").select_option("région")
    expect(page.get_by_label("Role of région")).to_have_value("group")
    expect(error_at(page, "/input/counts")).to_be_hidden()
    run()
    assert set(api.table(api.job(job_id(page), wait=200), "frequencies")["population"]) == {"Île", "Nord"}


def test_many_files_or_a_zip_make_a_batch_with_one_table(page, api):
    files = {f"site {n}.csv": CLARKE_CSV.replace("186", str(180 + n)) for n in (2, 10, 1)}
    page.goto("/new")
    choose(page, *files.items(), ("bad.csv", CLARKE_CSV.replace("38", "-38")))
    wait_for_preview(page)
    page.get_by_role("button", name="site 10.csv", exact=True).click()
    expect(page.locator(".preview tbody")).to_contain_text("190")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(error_at(page, "/input/counts")).to_contain_text("bad.csv, row 2, column 'B'")
    page.get_by_role("button", name="Remove bad.csv").click()
    page.get_by_label("Label").fill("Three sites")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.locator("#batch .card.sheet tbody tr")).to_have_count(9)
    name, content = download(page, page.get_by_role("link", name="Download frequencies as CSV"))
    separate = pl.read_csv(content).drop("job_id")
    assert name == "Three-sites_frequencies.csv"
    for label, text in files.items():
        alone = api.table(api.run("abo", {"counts": api.upload(text)}), "frequencies")
        assert separate.filter(label=label)["frequency"].to_list() == alone["frequency"].to_list()

    page.goto("/new")
    hidden = {"__MACOSX/sites/._site 1.csv": "\0", "sites/.DS_Store": "\0"}
    choose(page, ("sites.ZIP", zipped({f"sites/{name}": text for name, text in files.items()} | hidden)))
    wait_for_preview(page)
    page.get_by_role("button", name="Run", exact=True).click()
    _, content = download(page, page.get_by_role("link", name="Download frequencies as CSV"))
    assert (
        pl.read_csv(content).drop("job_id").sort("label", "allele").equals(separate.sort("label", "allele"))
    )


def test_files_that_belong_together_make_one_job_each(page, api):
    page.goto("/new")
    samples = "samples.csv", "id,clinic\n" + "".join(f"p{n},c{n // 6}\n" for n in range(12))
    choose(page, ("b.ped", PED), ("a.map", MAP), ("a.ped", PED), ("b.map", MAP.replace("rs", "snp")), samples)
    wait_for_preview(page)
    page.get_by_role("button", name="Haplotype frequencies").click()
    expect(page.locator("h1")).to_have_text("Haplotype frequencies")
    give_role(page, "clinic", "group")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.locator(".job")).to_have_text(["a.ped", "b.ped"])
    for job in api.get("/v1/jobs").json()["jobs"]:
        provenance = api.job(job["id"], wait=300)["result"]["provenance"]
        names = {name: each["name"] for name, each in provenance["inputs"].items()}
        assert names == {"genotypes": job["label"], "map": job["label"][0] + ".map", "samples": "samples.csv"}
        assert provenance["options"]["group_column"] == "clinic"


@pytest.mark.parametrize(
    ("content", "outcome"),
    [
        (zipped({"run/a/x.csv": "1", "run/b/x.csv": "2"}), ["a/x.csv", "b/x.csv"]),
        (zipped({"../x.csv": "1", "/etc/y.csv": "2"}), ["../x.csv", "etc/y.csv"]),
        (zipped({"s1/quant.sf": "1", "s1/aux_info/eq_classes.txt.gz": "2"}), ["all.zip"]),
        (zipped({".DS_Store": "1"}), "holds no file"),
        (zipped({"a.csv": "1", "b.csv": ""}), "b.csv: The file is empty"),
        (zipped({"a.csv": CLARKE_CSV}).replace(b"186", b"187"), "damaged"),
        (zipped({f"{n}.csv": "1" for n in range(10_001)}), "There are 10,001 files"),
        (CLARKE_CSV, "damaged"),
    ],
    ids=range(8),
)
def test_what_a_zip_unpacks_to(api, service, content, outcome):
    path, json = (
        f"/files/{api.upload(content, 'all.zip')['file']}/unpack",
        {"Accept": "application/problem+json"},
    )
    assert service.new_project().http.post(path, headers=json).status_code == 404
    answer = api.http.post(path, headers=json).json()
    if isinstance(outcome, str):
        assert outcome in answer["detail"]
    else:
        assert [file["name"] for file in answer] == outcome


@pytest.mark.parametrize(
    "kind",
    [each for each in all_kinds().values() if "model_from" in each.options.model_fields],
    ids=lambda kind: kind.name,
)
def test_every_kind_that_scores_says_which_options_apply(kind):
    assert {"model_from"} < set(kind.options.for_scoring()) < set(kind.options.model_fields)
