"""Transcript abundances beside kallisto and salmon, from upload to the downloaded table with its errors.

`--case` picks some of em, vb, bootstrap and reads, with commas between. Each side has every core.
"""

import os
import subprocess

import numpy as np
import polars as pl
from scipy.special import digamma, gammaln

from benchmarks.harness import arguments, end_to_end, measure, report, scratch, warm_service
from benchmarks.transcripts_data import simulate

THREADS = str(os.cpu_count())
BOOTSTRAPS = 20
PRIOR = 0.01


def log_likelihood(simulation, counts):
    return simulation.reads @ np.log(simulation.weights @ (counts / counts.sum()))


def elbo(simulation, counts):
    """Of the Dirichlet posterior with these counts, from the simulation and not from either program."""
    posterior = counts * (simulation.reads.sum() / counts.sum()) + PRIOR
    logs = digamma(posterior) - digamma(posterior.sum())
    divergence = (
        gammaln(posterior.sum())
        - gammaln(PRIOR * len(counts))
        - (gammaln(posterior) - gammaln(PRIOR) - (posterior - PRIOR) * logs).sum()
    )
    return simulation.reads @ np.log(simulation.weights @ np.exp(logs)) - divergence


def run(folder, *command):
    return measure(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True)).seconds


def kallisto(folder, *options):
    fixed = ["-i", "kallisto.idx", "-e", "matrix.ec", "-l", "200", "-s", "20", "-t", THREADS, "-o", "out"]
    seconds = run(folder, "kallisto", "quant-tcc", *fixed, *options, "tcc.tsv")
    return seconds, pl.read_csv(folder / "out" / "abundance.tsv", separator="\t")["est_counts"].to_numpy()


def salmon(folder):
    options = ["-e", "eq_classes.txt", "-l", "U", "-p", THREADS, "-o", "out"]
    seconds = run(folder, "salmon", "--no-version-check", "quant", *options)
    return seconds, pl.read_csv(folder / "out" / "quant.sf", separator="\t")["NumReads"].to_numpy()


def compare(case, service, simulation, ours, objective, peer):
    """`peer` gives its seconds and its counts; both sides' counts are scored by `objective`."""
    fit, counts = ours.value["result"]["fit"], service.table(ours.value, "abundance")["count"].to_numpy()
    figures = {"stop": fit["stop_reason"], "gap": fit["optimality_gap"]}
    if peer:
        seconds, theirs = peer()
        ahead = objective(simulation, counts) - objective(simulation, theirs)
        figures |= {
            "peer_seconds": seconds,
            "ratio": seconds / ours.seconds,
            f"{objective.__name__}_ahead": ahead,
        }
    report(f"{case}, {len(counts):,} transcripts, {simulation.reads.sum():,} reads", ours, **figures)


def em(service, simulation, folder, options):
    ours = end_to_end(service, "transcripts", simulation.for_kallisto(folder), "abundance", options.repeats)
    peer = options.peers and (lambda: kallisto(folder))
    compare("em beside kallisto quant-tcc", service, simulation, ours, log_likelihood, peer)


def vb(service, simulation, folder, options):
    ours = end_to_end(service, "transcripts", simulation.for_salmon(folder), "abundance", method="vb")
    compare(
        "vb beside salmon -e", service, simulation, ours, elbo, options.peers and (lambda: salmon(folder))
    )


def bootstrap(service, simulation, folder, options):
    files = simulation.for_kallisto(folder)

    def round_trip():
        job = service.run("transcripts", files, bootstraps=BOOTSTRAPS)
        service.export(job, "bootstraps.tsv")
        return job

    ours = measure(round_trip, 1, [*service.processes, *service.workers()])
    peer = options.peers and (lambda: kallisto(folder, "-b", str(BOOTSTRAPS)))
    case = (
        f"{BOOTSTRAPS} bootstraps beside kallisto, both at scale {options.scale * options.bootstrap_scale:g}"
    )
    compare(case, service, simulation, ours, log_likelihood, peer)


def reads(service, simulation, folder, options):
    files, shown = simulation.as_read_table(folder, np.random.default_rng(options.seed)), set()

    def round_trip():
        job = service.submit(service.request("transcripts", files)).json()
        while job["status"] in ("queued", "running"):
            job = service.job(job["id"], wait=1)
            if (job["progress"] or {}).get("activity") == "reading":
                shown.add(job["progress"].get("done"))
        service.download(job, "abundance")
        return job

    ours = measure(round_trip, 1, [*service.processes, *service.workers()])
    size = f"{files['assignments'].stat().st_size / 1e9:.2f} GB"
    compare(
        f"shuffled read table of {size} ({len(shown)} steps of progress seen)",
        service,
        simulation,
        ours,
        None,
        None,
    )


def main():
    cases = {case.__name__: case for case in (em, vb, bootstrap, reads)}
    options = arguments(__doc__, case=",".join(cases), bootstrap_scale=0.1, repeats=3, peers=True, warm=True)
    simulations = {}
    with warm_service(warm=options.warm) as service:
        if not options.warm:
            with scratch() as folder:
                service.run("transcripts", simulate(0, 0.2).for_kallisto(folder))
        for name in options.case.split(","):
            scale = options.scale * (options.bootstrap_scale if name == "bootstrap" else 1)
            if scale not in simulations:
                simulations[scale] = simulate(options.seed, scale)
            with scratch() as folder:
                cases[name](service, simulations[scale], folder, options)


if __name__ == "__main__":
    main()
