"""They agree if both find an association or neither does, and effects differ by under a third of an error.

conda-forge has gap.datasets and SNPassoc. Put only those two in the folder `R_LIBS`: the rest of conda's
library is for another version of R, and would hide Debian's haplo.stats.
"""

import polars as pl
from scipy.special import chdtrc

import lateo
from benchmarks.association import beside_glm, haplo_stats
from verification.real_data import Row, from_r, shell

_GAP = "data({0}, package = 'gap.datasets'); {0}"
_ASTHMA = "data(asthma, package = 'SNPassoc'); asthma[c('country', 'bmi', 'casecontrol', {})]"
DATA = {
    "APOE and APOC1 in 353 people with or without schizophrenia (`r-gap.datasets`)": (
        _GAP.format("apoeapoc"),
        None,
    ),
    "APOE and 8 SNPs in 499 people with or without Alzheimer's disease (`r-gap.datasets`)": (
        _GAP.format("nep499"),
        None,
    ),
    "3 SNPs and asthma in 1,578 people of 10 countries (`r-snpassoc`)": (
        _ASTHMA.format("'rs184448', 'rs324396', 'rs324957'"),
        None,
    ),
    "3 other SNPs and their body mass index": (
        _ASTHMA.format("'rs10238983', 'rs4941643', 'rs3794381'"),
        "bmi",
    ),
}
_FAMILIES = """
library(snpStats); data(families)
calls <- sub('/', ' ', as(genotypes[, 'rs62927'], 'character')); calls[calls == 'NA'] <- '0 0'
pedData[is.na(pedData)] <- 0; cbind(pedData, calls)
"""


def rows(folder):
    for data, (program, column) in DATA.items():
        (table := from_r(program)).write_csv(path := folder / "study.csv")
        result = lateo.fit("association", path, trait_column=column)
        options, effects = result.provenance.options, result.tables["effects"].drop_nulls("frequency")
        peer = haplo_stats(_for_the_peer(table, result), options["trait"], min_info=1e-5)
        ours, theirs = (
            result.tables["tests"]["p_value"][0],
            chdtrc(peer["score"]["df"], peer["score"]["statistic"]),
        )
        apart = beside_glm(effects, peer["glm"])["apart"]
        given = f"{effects['estimate'].count()} of {effects.height} effects given"
        yield Row(
            data,
            f"Global p = {ours:.2g}; {given}{'; fails a check' * (result.fit.model_check == 'failed')}",
            f"haplo.score: p = {theirs:.2g}. haplo.glm's effects differ by at most {apart.max():.2f} errors",
            (ours < 0.05) == (theirs < 0.05) and apart.count() == effects.height and apart.max() < 1 / 3,
        )
    yield _trios(folder)


def _for_the_peer(table, result):
    """Two columns a locus, the trait as `y`, and what lateo adjusted for."""
    options, columns = result.provenance.options, {}
    for locus in result.tables["loci"]["locus"]:
        for side, name in enumerate([f"{locus}.a1", f"{locus}.a2"]):
            columns[name] = table[name] if name in table else table[locus].str.slice(side, 1)
    trait = table[options["trait_column"]]
    columns["y"] = trait if options["case"] is None else (trait.cast(str) == options["case"]).cast(int)
    return (
        pl.DataFrame(columns).hstack(table.select(*filter(None, [options["group_column"]]))).drop_nulls("y")
    )


def _trios(folder):
    pedigree = from_r(_FAMILIES)
    pedigree.write_csv(folder / "trios.ped", separator=" ", include_header=False, quote_style="never")
    (folder / "trios.map").write_text("1 rs62927 0 1\n")
    result = lateo.fit("association", {"genotypes": folder / "trios.ped", "map": folder / "trios.map"})
    shell(folder, "plink1.9 --file trios --tdt --out trios")
    peer = dict(zip(*map(str.split, (folder / "trios.tdt").read_text().splitlines()), strict=True))
    effect, p_value = result.tables["effects"].row(0, named=True), result.tables["tests"]["p_value"][0]
    return Row(
        "A SNP in 1,500 children with type 1 diabetes and their parents (`r-bioc-snpstats`)",
        f"Transmission p = {p_value:.2g}; relative risk {effect['ratio']:.3f}",
        f"PLINK: p = {float(peer['P']):.2g}; {float(peer['OR']):.3f}",
        (p_value < 0.05) == (float(peer["P"]) < 0.05)
        and abs(effect["ratio"] / float(peer["OR"]) - 1) < effect["se"] / 3,
    )
