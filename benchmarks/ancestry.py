"""Ancestry from one start, from upload to result, beside fastmixture2 on the same files and cores.

`--cases` chooses among those in `CASES`; `large` takes some minutes, and is left out by default. `--peer` is
fastmixture2's program. `real` needs plink2, bcftools and Debian's shapeit4-example.
"""

import shutil
import subprocess
from pathlib import Path

import bed_reader
import numpy as np

from benchmarks import harness
from lateo.em.runner import usable_cores
from tests.kinds.ancestry.cohorts import NO_CALL, log_likelihood, simulate

# People, sites, components and Fst
CASES = {
    "usual": (2000, 50_000, 5, 0.05),
    "few": (2000, 50_000, 3, 0.05),
    "many": (2000, 50_000, 10, 0.05),
    "weak": (2000, 50_000, 5, 0.005),
    "real": None,
    "large": (5000, 200_000, 5, 0.05),
}
REAL = Path("/usr/share/doc/shapeit4/examples/test")
REAL_COMPONENTS = 3


def real_panel(stem):
    """503 Europeans of the 1000 Genomes Project, at every SNP in 3 Mb of chromosome 20."""
    merged = stem.with_suffix(".bcf")
    for command in (
        ["bcftools", "merge", REAL / "reference.vcf.gz", REAL / "unphased.vcf.gz", "-o", merged],
        ["plink2", "--bcf", merged, "--mac", "1", "--max-alleles", "2", "--make-bed", "--out", stem],
    ):
        subprocess.run(command, check=True, capture_output=True)
    return {"genotypes": stem.with_suffix(".bed")} | {
        key: stem.with_suffix(f".{key}") for key in ("bim", "fam")
    }


def scored(bed, proportions, frequencies):
    """The peer's files, by the obvious sum that the tests hold lateo's log-likelihood to."""
    with bed_reader.open_bed(bed) as file:
        copies = file.read(dtype="int8").T
    copies[copies < 0] = NO_CALL
    proportions = proportions / proportions.sum(axis=1, keepdims=True)
    return log_likelihood(copies, proportions, frequencies)


def compare(service, name, given, folder):
    stem = folder / name
    if CASES[name] is None:
        files, components = real_panel(stem), REAL_COMPONENTS
    else:
        people, sites, components, fst = CASES[name]
        files = simulate(people, int(sites * given.scale), components, given.seed, fst).as_bed(stem)
    sizes = [len(files[key].read_text().splitlines()) for key in ("fam", "bim")]
    case = f"ancestry: {name}, {sizes[0]:,} × {sizes[1]:,}, K = {components}"

    def ours(**options):
        return harness.end_to_end(service, "ancestry", files, ["proportions", "frequencies"], **options)

    plain = ours(components=components, restarts=1, uncertainty="none")
    with_errors = ours(components=components, restarts=1)
    figures = {
        "with_errors": with_errors.seconds,
        "allowed_mb": round(3e-6 * files["genotypes"].stat().st_size + 500),
    }
    if peer := shutil.which(given.peer):
        command = [peer, "-b", stem, "-k", str(components), "-t", str(usable_cores()), "-o", stem]
        theirs = harness.measure(lambda: subprocess.run(command, check=True, capture_output=True))
        their_fit = (np.loadtxt(next(folder.glob(f"{name}.*.{each}"))) for each in "QP")
        ahead = plain.value["result"]["fit"]["log_likelihood"] - scored(files["genotypes"], *their_fit)
        figures |= {
            "peer_seconds": theirs.seconds,
            "speedup": theirs.seconds / plain.seconds,
            "log_units_ahead": ahead,
        }
    harness.report(case, plain, **figures)
    if given.defaults:
        chosen = ours()
        harness.report(
            f"{case}, no options", chosen, chose=chosen.value["result"]["tables"]["components"]["row_count"]
        )


def main():
    given = harness.arguments(__doc__, cases="usual,few,many,weak,real", peer="fastmixture2", defaults=False)
    with harness.warm_service(warm=False) as service, harness.scratch() as folder:
        # Either lane's worker may take a job, and each loads the kernels when it first needs them.
        for restarts in 1, 200:
            service.run(
                "ancestry", simulate(64, 700, 2, 0).as_bed(folder / "first"), components=2, restarts=restarts
            )
        for name in given.cases.split(","):
            compare(service, name, given, folder)


if __name__ == "__main__":
    main()
