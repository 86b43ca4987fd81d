"""Copy-number calls beside DNAcopy's `segment`, and on a whole genome of small bins."""

import subprocess

import polars as pl

import lateo
from benchmarks.harness import arguments, measure, report, scratch
from tests.kinds.cnv.genomes import accuracy, genome

_SEGMENT = """
suppressMessages(library(DNAcopy))
files <- commandArgs(TRUE)
bins <- read.csv(files[1])
set.seed(1)
data <- CNA(bins$log2, bins$chromosome, bins$start, data.type = "logratio", presorted = TRUE)
if (files[3] == "True") data <- smooth.CNA(data)
undo <- if (files[3] == "True") "sdundo" else "none"
seconds <- system.time(found <- segment(data, undo.splits = undo, undo.SD = 2, verbose = 0))[["elapsed"]]
write.csv(found$output, files[2], row.names = FALSE)
cat(seconds)
"""
# About half of a single gain's log2 ratio.
_THRESHOLD = 0.3


def dnacopy(bins, smoothed=False):
    """The seconds that `segment` takes, and its segments past a threshold as calls."""
    with scratch() as folder:
        files = folder / "bins.csv", folder / "segments.csv"
        bins.write_csv(files[0])
        (folder / "segment.R").write_text(_SEGMENT)
        command = ["Rscript", folder / "segment.R", *files, str(smoothed)]
        seconds = float(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
        found = pl.read_csv(files[1], schema_overrides={"loc.start": pl.Float64, "loc.end": pl.Float64})
    level = pl.col("seg.mean")
    return seconds, found.filter(level.abs() > _THRESHOLD).select(
        chromosome="chrom",
        start="loc.start",
        end=pl.col("loc.end") + (bins["end"][0] - bins["start"][0]),
        type=pl.when(level > 0).then(pl.lit("gain")).otherwise(pl.lit("loss")),
    )


def scores(calls, truth):
    right, called, found, events = accuracy(calls, truth)
    return {"precision": right / max(called, 1), "recall": found / events}


def main():
    given = arguments(__doc__, cases="peer,genome")
    lateo.fit("cnv", genome(given.seed, 2000, 2)[0])
    if "peer" in given.cases:
        bins, truth = genome(given.seed, int(500_000 * given.scale), 60, longest=int(2000 * given.scale))
        seconds, calls = dnacopy(bins)
        report(f"{bins.height:,} bins, DNAcopy", seconds=seconds, **scores(calls, truth))
        for case, options in {"defaults": {}, "no errors": {"uncertainty": "none"}}.items():
            ours = measure(lambda options=options: lateo.fit("cnv", bins, **options), repeats=3)
            figures = scores(ours.value.tables["calls"], truth)
            report(f"{bins.height:,} bins, lateo.fit, {case}", ours, ratio=seconds / ours.seconds, **figures)
    if "genome" in given.cases:
        bins, truth = genome(given.seed, int(3_000_000 * given.scale), 200, longest=int(5000 * given.scale))
        with scratch() as folder:
            bins.write_csv(path := folder / "genome.csv")
            case = f"{bins.height:,} bins, lateo.fit from CSV"
            del bins
            ours = measure(lambda: lateo.fit("cnv", path))
        report(case, ours, **scores(ours.value.tables["calls"], truth))


if __name__ == "__main__":
    main()
