"""They agree if no frequency differs by 0.0005, and the tests differ in their verdict at 1% for no locus."""

import numpy as np
import polars as pl

import lateo
from verification.real_data import DOCS, Row, from_r, shell

_LEVEL = 0.01
# Counts each locus's alleles, and tests it by permuting them.
_GENETICS = """
library(genetics); set.seed(1)
typed <- read.csv('{path}', colClasses = 'character', na.strings = '')
do.call(rbind, lapply(names(typed), function(locus) {{
  own <- genotype(na.omit(typed[[locus]]))
  shares <- summary(own)$allele.freq[, 'Proportion']
  data.frame(locus, allele = names(shares), theirs = shares, p = HWE.chisq(own, B = 2000)$p.value)
}}))
"""
_MICROSATELLITES = "library(adegenet); data({0}); genind2df({0}[pop = '{1}'], sep = '/', usepop = FALSE)"
_HLA = """
data(hla.demo, package = 'haplo.stats'); loci <- c('A', 'B', 'DRB', 'DQB', 'DQA', 'DPB')
pair <- function(locus) {
  two <- hla.demo[paste0(locus, c('.a1', '.a2'))]
  ifelse(rowSums(is.na(two) | two == 0) > 0, NA, paste(two[[1]], two[[2]], sep = '/'))
}
as.data.frame(sapply(loci, pair))
"""


def compared(data, result, peer_name, peer):
    """`peer` has a row for each locus and allele, with the frequency `theirs` and the locus's `p`."""
    both = result.tables["frequencies"].join(peer, ["locus", "allele"])
    assert both.height == peer.height
    gap = (both["frequency"] - both["theirs"]).abs().max()
    p_value = pl.coalesce("exact_p_value", pl.lit(1.0))
    tests = result.tables["goodness_of_fit"].join(peer.unique("locus"), "locus")
    ours, theirs = tests.select(p_value < _LEVEL, pl.col("p") < _LEVEL).get_columns()
    return Row(
        data,
        f"{ours.sum()} of {tests.height:,} loci depart from Hardy–Weinberg proportions",
        f"{peer_name}: {theirs.sum()}, of which {(ours & theirs).sum()} are the same. "
        f"Frequencies differ by at most {gap:.5f}",
        gap < 5e-4 and (ours == theirs).all(),
    )


def beside_genetics(folder, data, program):
    from_r(program, infer_schema=False).write_csv(path := folder / "typed.csv")
    peer = from_r(_GENETICS.format(path=path), schema_overrides={"allele": pl.String})
    return compared(data, lateo.fit("alleles", path), "R's genetics", peer)


def beside_plink(folder):
    shell(
        folder,
        *(
            f"zcat {DOCS}/bio-eagle/examples/EUR_test.{each}.gz > eur.{each}"
            for each in ("bed", "bim", "fam")
        ),
        "plink2 --bfile eur --freq --hardy --out eur",
    )
    frequencies, tests = (pl.read_csv(folder / f"eur.{each}", separator="\t") for each in ("afreq", "hardy"))
    peer = frequencies.join(tests, "ID").select(locus="ID", allele="ALT", theirs="ALT_FREQS", p="P")
    files = {"counts": folder / "eur.bed", "bim": folder / "eur.bim", "fam": folder / "eur.fam"}
    data = "SNPs of 379 Europeans (1000 Genomes; `bio-eagle-examples`)"
    return compared(data, lateo.fit("alleles", files), "PLINK 2", peer)


def japan():
    """The paper gives the groups as percentages, so the counts are right to only four digits."""
    shares = {"O": 29.25, "A": 38.65, "B": 22.15, "AB": 9.95}
    result = lateo.fit("abo", {group: round(4_464_349 * share / 100) for group, share in shares.items()})
    ours, published = result.tables["frequencies"]["frequency"].to_numpy(), [0.2833, 0.1759, 0.5407]
    said = "A {:.4f}, B {:.4f}, O {:.4f}".format
    data = "ABO groups of 4.5 million Japanese (Fujita et al. 1978)"
    return Row(data, said(*ours), f"The paper: {said(*published)}", np.abs(ours - published).max() < 5e-4)


def rows(folder):
    yield japan()
    yield beside_plink(folder)
    yield beside_genetics(folder, "HLA types of 220 vaccinated people (`r-cran-haplo.stats`)", _HLA)
    data = "Microsatellites of Charolais cattle (Laloë et al. 2007; `r-cran-adegenet`)"
    yield beside_genetics(folder, data, _MICROSATELLITES.format("microbov", "Charolais"))
