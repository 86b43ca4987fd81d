"""They agree if lateo's likelihood is no lower, and no haplotype of 5% or more differs by 0.01."""

import polars as pl

import lateo
from verification.real_data import Row, from_r

_HAPLO_EM = """
library(haplo.stats)
typed <- as.matrix(read.csv('{path}', colClasses = 'character', na.strings = ''))
fit <- haplo.em(typed, miss.val = NA, control = haplo.em.control(iseed = 1))
names <- do.call(paste, c(lapply(fit$haplotype, as.character), sep = '~'))
data.frame(haplotype = names, theirs = fit$hap.prob, log_likelihood = fit$lnlike)
"""
_HLA = """
data(hla.demo, package = 'haplo.stats')
typed <- hla.demo[paste0(rep(c('DQB', 'DRB', 'B'), each = 2), c('.a1', '.a2'))]
typed[typed == 0] <- NA; typed
"""
_HAPMAP = """
library(snpStats); data(ld.example)
dosages <- as({}.1mb[, 201:215], 'numeric')
typed <- do.call(cbind, lapply(1:15, function(at) 1 + cbind(dosages[, at] > 0, dosages[, at] > 1)))
colnames(typed) <- paste0(rep(colnames(dosages), each = 2), c('.a1', '.a2')); typed
"""
DATA = {
    "HLA-DQB, DRB and B of 220 vaccinated people (`r-cran-haplo.stats`)": _HLA,
    "10 SNPs of 1,000 simulated cases and controls (`seqhap.dat`, `r-cran-haplo.stats`)": (
        "data(seqhap.dat, package = 'haplo.stats'); seqhap.dat[-1]"
    ),
    "15 SNPs of 90 Europeans (HapMap; `r-bioc-snpstats`)": _HAPMAP.format("ceph"),
    "The same SNPs of 90 Yoruba": _HAPMAP.format("yri"),
}


def rows(folder):
    for data, program in DATA.items():
        from_r(program, infer_schema=False).write_csv(path := folder / "typed.csv")
        result, peer = lateo.fit("haplotypes", path), from_r(_HAPLO_EM.format(path=path))
        both = result.tables["frequencies"].join(peer, "haplotype", "full").fill_null(0)
        common = both.filter(pl.max_horizontal("frequency", "theirs") >= 0.05)
        gap = (common["frequency"] - common["theirs"]).abs().max()
        ours, theirs = result.fit.log_likelihood, peer["log_likelihood"][0]
        yield Row(
            data,
            f"Log-likelihood −{-ours:,.2f}",
            f"haplo.em: −{-theirs:,.2f}. The {common.height} common haplotypes differ by at most {gap:.4f}",
            ours > theirs - 0.01 and gap < 0.01,
        )
