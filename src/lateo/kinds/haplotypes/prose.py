"""Haplotype frequencies in words."""

import polars as pl

from lateo.result import Result

_LONGEST_NAME = 60


def headline(result: Result) -> str:
    frequencies = result.tables["frequencies"]
    samples, loci = result.tables["phases"]["id"].n_unique(), result.tables["loci"].height
    data = f"{samples:,} sample{'s' * (samples > 1)} typed at {loci:,} {'loci' if loci > 1 else 'locus'}"
    if "comparison" in result.tables:
        test = result.tables["comparison"].row(0, named=True)
        lead = f"Haplotype frequencies were estimated for {test['populations']:,} groups, from {data}."
        if test["p_value"] is None:
            return lead
        verdict = "differ" if test["p_value"] < 0.05 else "show no clear difference"
        return f"{lead} They {verdict} between the groups (permutation p = {test['p_value']:.2g})."
    top = frequencies.row(0, named=True)
    common = frequencies.filter(pl.col("frequency") >= 0.01).height
    name = f", {top['haplotype']}," if len(top["haplotype"]) <= _LONGEST_NAME else ""
    estimate = f"The commonest{name} has a frequency of {top['frequency']:.3g}"
    if top["flag"] == "not_identified":
        estimate += ", but other haplotypes would explain the data as well"
    elif top["ci_low"] is not None:
        estimate += f" (95% interval {top['ci_low']:.3g} to {top['ci_high']:.3g})"
    found = f"{frequencies.height:,} haplotype{'s' * (frequencies.height > 1)}"
    return f"The fit to {data} has {found}, {common:,} of them at 1% or more. {estimate}."


def methods(result: Result) -> str:
    options = result.provenance.options
    algorithm = "the EM algorithm (Dempster, Laird and Rubin 1977; Excoffier and Slatkin 1995)"
    if options["method"] == "mcem":
        algorithm = (
            "ascent-based Monte Carlo EM (Caffo, Jank and Jones 2005), with phases sampled by a particle "
            "filter (Fearnhead and Clifford 2003)"
        )
    sentences = [
        "Haplotype frequencies were estimated by maximum likelihood under Hardy–Weinberg proportions with "
        f"lateo {result.provenance.version}, by {algorithm}, from {options['restarts']} starts "
        f"(seed {options['seed']}) to a tolerance of {options['tolerance']:g} log-likelihood units.",
        "Missing and ambiguous alleles were summed over.",
    ]
    if any(history.stages for history in result.history):
        sentences.append("Loci were inserted progressively, and unlikely haplotype pairs trimmed on the way.")
    if options["smooth_phases"]:
        sentences.append(
            "Samples with a haplotype of their own were phased by the other samples' frequencies, with new "
            "haplotypes weighted as mosaics of common ones (Li and Stephens 2003)."
        )
    if options["fields"]:
        sentences.append(f"Allele names were cut to {options['fields']} fields.")
    if options["weight_column"]:
        sentences.append("Each sample was weighted by the number of individuals that it stands for.")
    if options["relatives"] == "leave_out" and any(each.code == "relatives" for each in result.warnings):
        sentences.append("Samples with a parent or an earlier sibling in the pedigree were not counted.")
    if options.get("bootstraps"):
        sentences.append(
            f"Standard errors and 95% percentile intervals come from {options['bootstraps']:,} bootstrap "
            "resamples of the individuals (Efron 1979)."
        )
    elif options["uncertainty"] != "none":
        sentences.append(
            "Standard errors come from the observed information (Louis 1982; Oakes 1999), and 95% intervals "
            "were made on the logit scale."
        )
    if result.tables["linkage"].height:
        sentences.append(
            "r² and D′ (Lewontin 1964; Hedrick 1987) come from a separate fit to each pair of loci, and "
            "linkage equilibrium was tested by the likelihood ratio (Slatkin and Excoffier 1996)"
            + (f", with {options['permutations']:,} permutations." if options["permutations"] else ".")
        )
    if "comparison" in result.tables and (count := result.tables["comparison"]["permutations"][0]):
        sentences.append(
            f"The groups were compared by their likelihood ratio, against {count:,} permutations of the "
            "labels; intervals for differences follow Newcombe (1998)."
        )
    return " ".join(sentences)
