"""Runs every benchmark beside its peers, one after another. Arguments go to each: `--scale`, `--seed`."""

import subprocess
import sys

NAMES = [
    "alleles",
    "genome",
    "haplotypes",
    "association",
    "transcripts",
    "alignments",
    "mixture",
    "hmm",
    "cnv",
    "ancestry",
    "service",
    "isolation",
    "dashboard",
    "interfaces",
]

failed = []
for name in NAMES:
    print(f"\n## {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *sys.argv[1:]]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
