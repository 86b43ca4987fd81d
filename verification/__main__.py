"""Runs every simulation study and prints one Markdown table. `--scale` goes to each."""

import subprocess
import sys

print("| Study | Measure | Finding | Verdict |\n|---|---|---|---|", flush=True)
for name in [
    "alleles",
    "haplotypes",
    "association",
    "transcripts",
    "mixture",
    "mixture_forms",
    "mixture_choice",
    "hmm",
    "hmm_forms",
    "cnv",
    "ancestry",
]:
    subprocess.run([sys.executable, "-m", f"verification.{name}", *sys.argv[1:]], check=True)
