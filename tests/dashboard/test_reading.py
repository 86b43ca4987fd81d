"""Tables, figures and files as a reader meets them."""

import random

import polars as pl
import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import (
    PHONE,
    download,
    drag_across,
    wait_for_figures,
    without_figures,
    x_range,
)
from tests.service.deployment import eventually

A4_WIDTH = 718  # CSS pixels between margins of 1 cm
TRANSCRIPTS = [f"ENST{n:011}.12" for n in range(60)]


@pytest.fixture
def liver(api):
    """The later a transcript is listed, the more reads it has."""
    reads = [(f"{name}-{read}", name) for n, name in enumerate(TRANSCRIPTS) for read in range(n)]
    input = {
        "assignments": api.upload(
            pl.DataFrame(reads, ["read_id", "transcript_id"], orient="row").write_csv()
        ),
        "lengths": [
            {"transcript_id": name, "length": 12_345, "effective_length": 12_100} for name in TRANSCRIPTS
        ],
        "genes": [{"transcript_id": name, "gene_id": name.replace("T", "G")} for name in TRANSCRIPTS],
    }
    return api.submit(api.request("transcripts", input) | {"label": "Liver 7/ü"}, wait=300).json()


def in_view(cell):
    """Whether nothing covers or clips either end of it."""
    return cell.evaluate("""cell => {
      cell.closest(".scroll").scrollIntoView();
      const { left, right, top } = cell.getBoundingClientRect();
      return [left + 2, right - 2].every((x) => cell.contains(document.elementFromPoint(x, top + 5)));
    }""")


def as_printed(page):
    """BiDi cannot emulate paper, so the styles for print are made to apply to the screen."""
    page.set_viewport_size({"width": A4_WIDTH, "height": 1000})
    page.evaluate("""() => {
      for (const { media } of [...document.styleSheets].flatMap((sheet) => [...sheet.cssRules])) {
        const other = (medium) => (medium === "print" ? "screen" : "print");
        if (media) media.mediaText = media.mediaText.replace(/print|screen/, other);
      }
    }""")


def test_a_wide_table_fits_and_a_report_has_its_most_abundant_rows(page, liver):
    without_figures(page)
    page.goto(f"/jobs/{liver['id']}")
    row = page.locator("#estimates tbody tr").nth(1)
    assert all(map(in_view, row.locator("td").all()))
    expect(row.locator("td").last).to_have_text("imprecise")
    expect(page.locator("#exports code")).to_contain_text(["quant.sf", "gene_tpm.tsv"])
    expect(page.locator("#exports")).not_to_contain_text("bootstraps.tsv")
    assert download(page, page.get_by_role("link", name="quant.sf"))[0] == "Liver-7-ü_quant.sf"
    page.set_viewport_size(PHONE)
    page.locator("#estimates .scroll").evaluate("table => table.scrollTo(9999, 0)")
    assert in_view(row.get_by_text(TRANSCRIPTS[1])) and in_view(row.locator("td").last)

    page.goto(f"/v1/jobs/{liver['id']}/report")
    sheet = page.locator(".sheet").first
    expect(sheet.locator("td:nth-child(2)")).to_have_text(TRANSCRIPTS[::-1][:50])
    expect(sheet.locator(".pager")).to_have_text("50 of 60 rows: the most abundant.")
    as_printed(page)
    for table in page.locator(".data").all():
        assert all(map(in_view, table.locator("thead th").all()))


def test_chromosomes_sort_naturally_and_numbers_are_found_and_saved_as_shown(page, api):
    noise, names = random.Random(1), [f"chr{name}" for name in (1, 2, 3, 9, 10, 11, 22, "X")]
    bins = [
        {"sample": sample, "chromosome": name, "position": 2_000_000 * (at + 1), "log2": noise.gauss(0, 0.1)}
        for sample in ("T 10", "T 9")
        for name in names
        for at in range(20)
    ]
    job = api.submit(api.request("cnv", {"bins": bins}, sex="female") | {"label": "Tumours"}, wait=300).json()
    page.goto(f"/jobs/{job['id']}")
    wait_for_figures(page)
    (sheet := page.locator("[data-name=segments]")).locator("summary").click()
    sheet.get_by_role("button", name="chromosome").click()
    expect(sheet.locator("td:nth-child(2)")).to_have_text([name for name in names[:6] for _ in range(2)])
    sheet.get_by_role("button", name="sample").click()
    expect(sheet.locator("td:first-child")).to_have_text(["T 9"] * 8 + ["T 10"] * 4)

    (sheet := page.locator("details[data-name=states]")).locator("summary").click()
    states = api.table(job, "states")
    cell = sheet.locator("td", has_text="−").first
    shown, exact = cell.inner_text(), float(cell.get_attribute("title"))
    sheet.get_by_role("searchbox").fill(shown)
    expect(sheet.locator("tbody tr")).to_have_count(1)
    assert pl.read_csv(download(page, sheet.get_by_role("link", name="CSV"))[1])["log2"].to_list() == [exact]
    start = states["start"].max()
    sheet.get_by_role("searchbox").fill(f"{start:,}")
    name, content = download(page, sheet.get_by_role("link", name="Parquet"))
    assert name == f"Tumours_states_{start:,}.parquet".replace(",", "-")
    assert pl.read_parquet(content).equals(
        states.filter((pl.col("start") == start) | (pl.col("end") == start))
    )

    genome = page.locator("[data-name=genome]")
    genome.get_by_label("Sample").select_option(label="T 9")
    wait_for_figures(page)
    assert download(page, genome.get_by_text("SVG"))[0] == "Tumours_genome_T-9.svg"
    whole = x_range(genome)
    drag_across(page, genome, 0.4, 0.6)
    wait_for_figures(page)
    assert (zoomed := x_range(genome)) != whole
    page.reload()
    wait_for_figures(page)
    assert x_range(genome) == pytest.approx(zoomed)
    genome.locator(".nsewdrag").first.dblclick(force=True)
    eventually(lambda: x_range(genome) == whole)
