"""How soon the page of a job with a million rows opens in Chromium. The target is 2 s.

Each kind gets a browser with an empty cache, which fetches and compiles plotly.js on the sign-in page.
"""

import statistics
import time

import numpy as np
import polars as pl

from benchmarks.harness import arguments, measure, report, scratch, warm_service
from tests.dashboard.browser import launched, sign_in

_DRAWN = "() => document.querySelector('.answer') && !document.querySelector('.figure[aria-busy]')"


def mixture(rows, rng):
    values = rng.normal(size=(rows, 2)) + 4 * rng.integers(2, size=(rows, 2))
    return {"data": pl.DataFrame(values, ["x", "y"])}, {"components": 4}, "assignments"


def hmm(rows, rng):
    states = np.cumsum(rng.random(rows) < 0.002) % 3
    return {"data": pl.DataFrame({"x": rng.normal(2.0 * states)})}, {"states": 3, "restarts": 2}, "states"


def cnv(rows, rng):
    index = np.arange(rows)
    levels = rng.choice([0, 0.58, -1], 301, p=[0.9, 0.05, 0.05])[index * 300 // rows]
    bins = {"chromosome": index * 22 // rows + 1, "position": index % (rows // 22 + 1) * 3000 + 1}
    return {"bins": pl.DataFrame(bins | {"log2": rng.normal(levels, 0.25)})}, {}, "states"


def transcripts(rows, rng):
    names = pl.format("T{}", pl.int_range(pl.len()))
    lengths = pl.DataFrame({"length": rng.integers(500, 5000, rows)}).with_columns(transcript_id=names)
    first = (rows * rng.random(rows // 2) ** 6).astype(int)
    read, shared = np.arange(len(first)), rng.random(len(first)) < 0.3
    fits = np.r_[first, (first[shared] ^ 1) % rows]
    reads = {"read_id": np.r_[read, read[shared]], "transcript_id": lengths["transcript_id"].gather(fits)}
    return {"assignments": pl.DataFrame(reads), "lengths": lengths}, {}, "abundance"


def abo(rows, rng):
    counts = rng.multinomial(500, [0.36, 0.08, 0.03, 0.53], rows // 10)
    table = pl.DataFrame(counts, ["A", "B", "AB", "O"]).with_columns(
        population=pl.format("p{}", pl.int_range(pl.len()))
    )
    return {"counts": table}, {}, "covariance"


def visit(page, job):
    """Seconds until the answer is shown, and until every figure is drawn."""
    page.goto("/")
    began = time.perf_counter()
    page.goto(f"/jobs/{job['id']}", wait_until="commit")
    page.wait_for_selector(".answer")
    answered = time.perf_counter() - began
    page.wait_for_function(_DRAWN)
    drawn = time.perf_counter() - began
    assert not page.locator(".figure.empty").count()
    return answered, drawn


def main():
    cases = {case.__name__: case for case in (mixture, hmm, cnv, transcripts, abo)}
    given = arguments(__doc__, kinds=",".join(cases), warm=True, visits=3)
    rows, rng = int(1_000_000 * given.scale), np.random.default_rng(given.seed)
    with scratch() as folder, warm_service(warm=given.warm) as service, launched() as browser:
        for kind in given.kinds.split(","):
            tables, options, longest = cases[kind](rows, rng)
            for name, table in tables.items():
                table.write_parquet(folder / name)
            job = service.run(kind, {name: folder / name for name in tables}, **options)
            page = browser.new_page(base_url=service.url)
            began = time.perf_counter()
            page.goto("/")
            sign_in(page, service.key)
            signing_in = time.perf_counter() - began
            answered, drawn = zip(*(visit(page, job) for _ in range(given.visits)), strict=True)
            page.context.close()
            described = job["result"]["tables"][longest]
            query = f"sort={len(described['columns']) - 2}&page={described['row_count'] // 24}"
            sorting, reporting = (
                measure(lambda path=path: service.get(path))
                for path in (f"/jobs/{job['id']}/tables/{longest}?{query}", f"/v1/jobs/{job['id']}/report")
            )
            report(
                f"dashboard, {kind}, {described['row_count']:,} rows",
                sign_in_seconds=signing_in,
                answer_seconds=max(answered),
                figures_first_seconds=drawn[0],
                figures_later_seconds=statistics.median(drawn[1:]),
                sorted_page_seconds=sorting.seconds,
                report_seconds=reporting.seconds,
            )


if __name__ == "__main__":
    main()
