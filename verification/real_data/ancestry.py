"""They agree if, at lateo's K, it is not 1 log unit lower and proportions differ by under 0.01."""

import os

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score

import lateo
from benchmarks.ancestry import scored
from tests.kinds.ancestry.cohorts import matrix_of
from verification.real_data import DOCS, Row, from_r, shell

_PEER = os.environ.get("FASTMIXTURE2", "fastmixture2")
# Writes the matrix `snps` as PLINK's files, and gives each person's population.
_SNPSTATS = """
library(snpStats); {choice}; count <- ncol(snps)
capture.output(write.plink('{stem}', snps = snps, chromosome = map$chromosome, position = map$position,
                           allele.1 = rep('A', count), allele.2 = rep('B', count)))
data.frame(known)
"""
_FROM_SNPSTATS = {
    "90 Europeans and 90 Yoruba in trios, at 603 SNPs in 1 Mb (HapMap; `r-bioc-snpstats`)": (
        "data(ld.example); snps <- rbind(ceph.1mb, yri.1mb); known <- rep(1:2, each = 90); "
        " map <- list(chromosome = rep(22, 603), position = support.ld$Position)"
    ),
    "400 Britons at 9,445 SNPs in no order (`testdata`, `r-bioc-snpstats`)": (
        "data(testdata); snps <- Autosomes; known <- rep(1, 400); "
        "map <- data.frame(chromosome = rep(1, 9445), position = 0)"
    ),
    "1,000 people made from HapMap's Europeans and East Asians, on chromosome 10 (`r-bioc-snpstats`)": (
        "data(for.exercise); snps <- snps.10; known <- subject.support$stratum; map <- snp.support"
    ),
}
_LIVERS = "427 human livers, at a SNP every 100 kb (Schadt et al. 2008; `gemma-doc`)"


def compared(data, stem, known=None):
    files = {"genotypes": stem.with_suffix(".bed")} | {
        key: stem.with_suffix(f".{key}") for key in ("bim", "fam")
    }
    result = lateo.fit("ancestry", files)
    ours, used = matrix_of(result), stem.with_name("used")
    count, is_typed = ours.shape[1], ~np.isnan(ours[:, 0])
    result.tables["frequencies"].select(pl.col("locus").unique()).write_csv(used, include_header=False)
    shell(
        stem.parent,
        f"plink1.9 --bfile {stem} --extract used --keep-allele-order --make-bed --out used",
        f"rm -f used.*.[PQ] && {_PEER} -b used -k {count} -o used",
    )
    theirs, frequencies = (np.loadtxt(next(stem.parent.glob(f"used.*.{each}")), ndmin=2) for each in "QP")
    ahead = result.fit.log_likelihood - scored(used.with_suffix(".bed"), theirs, frequencies)
    ours, theirs = ours[is_typed], theirs[is_typed]
    gap = np.abs(ours - theirs[:, linear_sum_assignment(ours.T @ theirs, maximize=True)[1]]).mean()
    said = f"K = {count}"
    if known is not None:
        index = adjusted_rand_score(known.filter(is_typed), ours.argmax(axis=1))
        said += f" for {known.n_unique()} known" + f", ARI {index:.2f}" * (known.n_unique() > 1)
    said += "; fails a check" * (result.fit.model_check == "failed")
    level = (
        f"{abs(ahead):,.0f} log units {'lower' if ahead > 0 else 'higher'}" if abs(ahead) > 1 else "as likely"
    )
    beside = f"fastmixture2 at that K: {level}"
    return Row(data, said, f"{beside}. Proportions differ by {gap:.3f}", ahead > -1 and gap < 0.01)


def rows(folder):
    for data, choice in _FROM_SNPSTATS.items():
        known = from_r(_SNPSTATS.format(choice=choice, stem=folder / "panel"))["known"]
        yield compared(data, folder / "panel", known)
    shell(
        folder,
        *(f"zcat {DOCS}/gemma/example/HLC.{each}.gz > all.{each}" for each in ("bed", "bim", "fam")),
        "plink1.9 --bfile all --bp-space 100000 --make-bed --out panel",
    )
    yield compared(_LIVERS, folder / "panel")
