"""Every kind, method and export through Python, HTTP and the command line, at three sizes.

The inputs have other seeds and shapes than the benchmarks that the code was tuned on. Options are the
defaults, so each time includes restarts and standard errors. Prints Markdown tables of seconds.
"""

import json
import subprocess
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

import lateo
from benchmarks import alleles, association_data, haplotypes_data, harness, hmm, mixture, transcripts_data
from lateo.formats.tables.write import FORMATS
from lateo.kinds import all_kinds
from tests.kinds.ancestry import cohorts
from tests.kinds.cnv.genomes import genome
from tests.service.deployment import LATEO


def populations(size, seed, folder):
    counts = alleles.simulate(np.random.default_rng(seed), size)
    return {"counts": pl.DataFrame(counts, schema=alleles.PHENOTYPES).with_row_index("population")}


def microsatellite(size, seed, folder):
    rng = np.random.default_rng(seed)
    first, second = rng.choice(np.arange(8, 20), (2, size), p=rng.dirichlet(np.full(12, 3.0)))
    people = pl.DataFrame({"population": rng.integers(1, 6, size), "first": first, "second": second})
    return {"counts": people.select("population", genotype=pl.format("{}/{}", "first", "second"))}


def genotypes(size, seed, folder):
    return {"genotypes": haplotypes_data.simulate(size, 18, 0.01, seed)[0]}


def cases_and_controls(size, seed, folder):
    return {"genotypes": association_data.study(size, 12, missing=0.01, seed=seed)[0]}


def chromosome(size, seed, folder):
    copies = association_data.chromosome(2000, size, seed)[0]
    return association_data.write_bed(folder, copies, np.random.default_rng(seed).integers(2, size=2000))


def classes(size, seed, folder):
    sample = transcripts_data.simulate(seed, size / 205_000, depth=0.5)
    return sample.for_salmon(folder) | {"genes": sample.genes(folder)}


def clusters(size, seed, folder):
    return {"data": pl.DataFrame(mixture.simulate(size, 5, 3, 1.5, seed)[0], orient="row")}


def series(size, seed, folder):
    return {"data": pl.DataFrame({"value": hmm.generate("gaussian", 3, size, seed)[0]})}


def driven(spacing, size, seed, folder):
    return {"data": hmm.twin.driven(size, seed, 20, spacing)}


def bins(size, seed, folder):
    return {"bins": genome(seed, size, 8, longest=max(10, size // 500))[0]}


def panel(size, seed, folder):
    return cohorts.simulate(300, size, 4, seed, fst=0.1).as_bed(folder / "panel")


@dataclass
class Case:
    kind: str
    make: object
    unit: str
    tiny: int
    usual: int
    options: dict = field(default_factory=dict)
    variant: str = ""
    downloads: bool = False

    @property
    def name(self):
        return f"{self.kind} {self.variant}".strip()


RESAMPLED = {"bootstraps": 20}
CHOOSING = {"components": [1, 2, 3, 4, 5], "covariance": "auto"}
DRIVEN = {"states": 2, "emission": "gaussian", "covariates": ["dose"], "forecast": 3}
CASES = [
    Case("abo", populations, "populations", 1, 5000, downloads=True),
    Case("abo", populations, "populations", 1, 100, {"uncertainty": "bootstrap"}, "bootstrap"),
    Case("alleles", microsatellite, "people", 200, 50_000, {"system": "codominant_null"}),
    Case("haplotypes", genotypes, "samples × 18 SNPs", 50, 3000, downloads=True),
    Case("haplotypes", genotypes, "samples × 18 SNPs", 50, 1000, RESAMPLED, "20 bootstraps"),
    Case("haplotypes", genotypes, "samples × 18 SNPs", 50, 1000, {"method": "mcem"}, "mcem"),
    Case(
        "association",
        cases_and_controls,
        "samples × 12 SNPs",
        200,
        5000,
        {"covariates": "age"},
        downloads=True,
    ),
    Case("association", chromosome, "SNPs × 2,000 samples", 10, 300, {"window": 4}, "windows"),
    Case("transcripts", classes, "transcripts", 200, 40_000),
    Case("transcripts", classes, "transcripts", 200, 40_000, {"method": "vb"}, "vb"),
    Case("transcripts", classes, "transcripts", 200, 10_000, RESAMPLED, "20 bootstraps", downloads=True),
    Case("mixture", clusters, "rows × 5", 150, 50_000, {"components": 3}, downloads=True),
    Case("mixture", clusters, "rows × 5", 150, 5000, {"components": 3, **RESAMPLED}, "20 bootstraps"),
    Case("mixture", clusters, "rows × 5", 150, 2000, CHOOSING, "30 candidates"),
    Case("mixture", clusters, "rows × 5", 150, 50_000, {"components": 3, "method": "vb"}, "vb"),
    Case("hmm", series, "rows", 200, 50_000, {"states": 3}, downloads=True),
    Case("hmm", series, "rows", 200, 5000, {"states": 3, **RESAMPLED}, "20 bootstraps"),
    Case("hmm", series, "rows", 200, 50_000, {"states": 3, "method": "vb"}, "vb"),
    Case("hmm", partial(driven, "even"), "rows", 200, 10_000, DRIVEN, "a covariate and a forecast"),
    Case("hmm", partial(driven, "uneven"), "rows", 200, 10_000, DRIVEN, "the same at uneven times"),
    Case("ancestry", panel, "SNPs × 300 people", 500, 10_000, downloads=True),
    Case("ancestry", panel, "SNPs × 300 people", 500, 10_000, {"components": 4}, "K given"),
    Case("cnv", bins, "bins", 2000, 100_000, downloads=True),
    Case("cnv", bins, "bins", 2000, 20_000, RESAMPLED, "20 bootstraps"),
]


def row(*cells):
    print(
        "|",
        " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def heading(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def seconds(action):
    """One run, or the median of three more if it was too short to trust."""
    once = harness.measure(action).seconds
    return once if once > 0.3 else harness.measure(action, 3).seconds


def as_files(inputs, folder):
    for name, table in inputs.items():
        if isinstance(table, pl.DataFrame):
            inputs[name] = folder / f"{name}.csv"
            table.write_csv(inputs[name], float_precision=6)
    return inputs


def time_interfaces(service, case, size, files, folder):
    """Prints the row, and returns the job."""
    table, jobs = next(iter(all_kinds()[case.kind].tables)), []
    arguments = [case.kind, "--out", folder / "out", "--table", table]
    arguments += [f"--input={name}={path}" for name, path in files.items()]
    arguments += [f"--option={name}={json.dumps(value)}" for name, value in case.options.items()]

    def over_http():
        jobs.append(service.run(case.kind, files, **case.options))
        service.download(jobs[-1], table)

    times = [seconds(lambda: lateo.fit(case.kind, files, **case.options).tables[table]), seconds(over_http)]
    for command in ("submit", "fit"):
        times.append(seconds(lambda command=command: service.command(command, *arguments).check_returncode()))
    row(case.name, f"{size:,} {case.unit}", *times, jobs[-1]["result"]["fit"]["stop_reason"])
    return jobs[-1]


def time_downloads(service, job):
    """Each export, the report, and the longest table in each format."""
    tables, url = job["result"]["tables"], f"/v1/jobs/{job['id']}"
    longest = max(tables, key=lambda name: tables[name]["row_count"])
    paths = {f"{longest} as {format}": f"tables/{longest}?format={format}" for format in FORMATS}
    paths |= {name: f"exports/{name}" for name in all_kinds()[job["kind"]].exports} | {"report": "report"}
    measured = {
        name: harness.measure(lambda path=path: service.http.get(f"{url}/{path}"))
        for name, path in paths.items()
    }
    return {
        name: each.seconds if each.value.status_code == 200 else "refused" for name, each in measured.items()
    }


def cold_starts(service):
    """`lateo fit` on each kind's example: the first time, when kernels compile, and after that."""
    heading("Kind", "First ever `lateo fit`", "Later")
    for kind in all_kinds().values():
        with harness.scratch() as folder:
            (folder / "job.json").write_text(json.dumps({"kind": kind.name, **kind.example}))
            environment = service.environment | {"NUMBA_CACHE_DIR": str(folder / "cache")}

            def run(folder=folder, environment=environment):
                subprocess.run(
                    [LATEO, "fit", folder / "job.json"], env=environment, capture_output=True, check=True
                )

            row(kind.name, harness.measure(run).seconds, harness.measure(run).seconds)
    row("`lateo --help`", "", harness.measure(lambda: service.command("--help"), 9).seconds)


def main():
    given = harness.arguments(__doc__, kinds=",".join(all_kinds()), warm=True, cold=True)
    downloads = {}
    with harness.warm_service(warm=given.warm) as service:
        heading("Job", "Size", "`lateo.fit`", "HTTP", "`lateo submit`", "`lateo fit`", "Stop")
        for case in (case for case in CASES if case.kind in given.kinds.split(",")):
            usual = int(case.usual * given.scale)
            for size in (case.tiny, usual, 10 * usual):
                with harness.scratch() as folder:
                    files = as_files(case.make(size, 9000 + given.seed, folder), folder)
                    if size == case.tiny:
                        lateo.fit(case.kind, files, **case.options)
                        service.run(case.kind, files, **case.options)
                    job = time_interfaces(service, case, size, files, folder)
                if case.downloads and size != case.tiny:
                    for name, taken in time_downloads(service, job).items():
                        downloads.setdefault((case.kind, name), []).append(taken)
        heading("Kind", "Download", "Usual", "Ten times")
        for names, times in downloads.items():
            row(*names, *times)
        if given.cold:
            cold_starts(service)


if __name__ == "__main__":
    main()
