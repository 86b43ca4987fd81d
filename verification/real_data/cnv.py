"""Purities agree within 0.05 and ploidies within 0.2. Calls agree if nine bins in ten go the same way."""

import gzip

import polars as pl

import lateo
from verification.real_data import DOCS, R_LIBRARY, Row, from_r

_CNVKIT = DOCS / "cnvkit/examples/test"
_SEGMENT = """
library(DNAcopy); set.seed(1); bins <- read.csv('{}')
smoothed <- smooth.CNA(CNA(bins$log2, bins$chromosome, bins$start, presorted = TRUE))
found <- segment(smoothed, verbose = 0)$output
data.frame(level = rep(found$seg.mean, found$num.mark))
"""
_ASCAT = """
library(ASCAT); setwd('{}')
invisible(capture.output({{
  data <- ascat.loadData('log2.txt', 'baf.txt', 'zero.txt', 'normal.txt', chrs = 1)
  found <- ascat.runAscat(ascat.aspcf(data, seed = 1), gamma = 1)
}}))
data.frame(purity = found$aberrantcellfraction, ploidy = found$ploidy)
"""
_PURECN = """
load('{}/PureCN/data/purecn.example.output.rda')
as.data.frame(purecn.example.output$results[[1]][c('purity', 'ploidy')])
"""
_TITAN = """
load('{}/TitanCNA/data/EMresults.rda')
data.frame(purity = 1 - tail(convergeParams$n, 1), ploidy = tail(convergeParams$phi, 1))
"""


def doubts(result):
    codes = {each.code for each in result.warnings}
    return "; no single answer" * ("rival_solutions" in codes) + "; fails a check" * ("model_misfit" in codes)


def beside_purity(data, input, peer_name, peer):
    result = lateo.fit("cnv", input)
    ours, theirs = result.tables["samples"].select("purity", "ploidy").row(0), peer.row(0)
    said = "{:.2f}, ploidy {:.2f}".format
    is_near = abs(ours[0] - theirs[0]) <= 0.05 and abs(ours[1] - theirs[1]) <= 0.2
    return Row(data, f"Purity {said(*ours)}{doubts(result)}", f"{peer_name}: {said(*theirs)}", is_near)


def beside_dnacopy(folder, data, input, threshold):
    """DNAcopy gets the autosomes' corrected ratios. A segment so far from their median is a change."""
    result = lateo.fit("cnv", input)
    bins = (
        result.tables["states"].drop_nulls("copy_number").filter(~pl.col("chromosome").str.contains("X|Y|23"))
    )
    bins.write_csv(path := folder / "bins.csv")
    level = from_r(_SEGMENT.format(path))["level"]
    level -= level.median()
    ours, theirs = (bins["copy_number"] - 2).sign(), level.sign() * (level.abs() > threshold)
    alike = (ours == theirs).mean()
    return Row(
        data,
        f"{(ours != 0).mean():.0%} of bins changed{doubts(result)}",
        f"DNAcopy, past {threshold}: {(theirs != 0).mean():.0%}. Alike in {alike:.1%}",
        alike >= 0.9,
    )


def exome():
    """The VCF's allele depths contradict its fractions, `FA`, in most records. PureCN reads the fractions."""
    files = R_LIBRARY / "PureCN/extdata"
    calls = pl.read_csv(
        gzip.decompress((files / "example_vcf.vcf.gz").read_bytes()), separator="\t", comment_prefix="##"
    )
    tumour, normal = (
        calls.select(
            chromosome="#CHROM", position="POS", baf=pl.nth(at).str.split(":").list.get(4).cast(float)
        )
        for at in (9, 10)
    )
    names = {
        "bins": "example_tumor.txt.gz",
        "reference": "example_normal.txt.gz",
        "gc": "example_intervals.txt",
    }
    input = {key: files / name for key, name in names.items()} | {
        "variants": tumour,
        "normal_variants": normal,
    }
    data = "A tumour's exome, with its normal and allele fractions (`r-bioc-purecn`)"
    return beside_purity(data, input, "PureCN's stored fit", from_r(_PURECN.format(R_LIBRARY)))


def breast():
    names = {"bins": "test_tum", "reference": "test_norm", "gc": "gc", "mappability": "map"}
    input = {key: R_LIBRARY / f"TitanCNA/extdata/{name}_chr2.wig" for key, name in names.items()}
    input["variants"] = R_LIBRARY / "TitanCNA/extdata/test_alleleCounts_chr2.txt"
    data = "Chromosome 2 of a breast tumour's genome (Shah et al. 2012; `r-bioc-titancna`)"
    return beside_purity(data, input, "TITAN's stored fit", from_r(_TITAN.format(R_LIBRARY)))


def snp_array(folder):
    probes = from_r("PSCBS::exampleData('paired.chr01')").filter(pl.col("CT") > 0).unique("x").sort("x")
    probes = probes.select(
        "chromosome", position="x", log2=(pl.col("CT") / 2).log(2), baf="betaT", normal="betaN", zero=0
    )
    for name in "log2", "baf", "normal", "zero":
        values = pl.col(name) if name == "log2" else pl.col(name).clip(0, 1)
        own = probes.with_row_index("snp").select("snp", "chromosome", "position", S=values)
        own.write_csv(folder / f"{name}.txt", separator="\t")
    input = {
        "bins": probes.drop("normal", "zero"),
        "normal_variants": probes.select("chromosome", "position", baf="normal"),
    }
    data = "Chromosome 1 of a tumour on a SNP array, with its normal (`r-cran-pscbs`)"
    return beside_purity(data, input, "ASCAT", from_r(_ASCAT.format(folder)))


def rows(folder):
    yield exome()
    yield breast()
    yield snp_array(folder)
    data = "The cell line GM13330 on an array (Snijders et al. 2001; `r-bioc-dnacopy`)"
    yield beside_dnacopy(folder, data, from_r("DNAcopy::coriell[c(2, 3, 5)]"), 0.3)
    data = "A tumour on a gene panel, as ratios (`p2-20_2`, `cnvkit`)"
    yield beside_dnacopy(folder, data, _CNVKIT / "formats/p2-20_2.cnr", 0.1)
    for data, name in (
        ("Picard's coverage of that panel, `p2-9_1` against `p2-9_5`", "p2-9_1"),
        ("The same, `p2-5_5` against `p2-9_5`", "p2-5_5"),
    ):
        sample, normal = (_CNVKIT / f"picard/{each}.targetcoverage.csv" for each in (name, "p2-9_5"))
        yield beside_dnacopy(folder, data, {"bins": sample, "reference": normal}, 0.1)
