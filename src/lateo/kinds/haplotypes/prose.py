"""Haplotype frequencies in words."""

from collections.abc import Iterator

from lateo.kinds.haplotypes.schema import CROSSING
from lateo.present.prose import references, words
from lateo.present.prose.methods import search, software, uncertainty, warned
from lateo.records import PlainResult

_LONGEST_NAME = 60


def headline(result: PlainResult) -> str:
    frequencies = result.tables["frequencies"]
    samples, loci = result.tables["phases"]["id"].n_unique(), result.tables["loci"].height
    data = f"{words.counted(samples, 'sample')} typed at {words.counted(loci, 'locus', 'loci')}"
    if "comparison" in result.tables:
        test = result.tables["comparison"].row(0, named=True)
        lead = f"Haplotype frequencies were estimated for {test['populations']:,} groups, from {data}."
        if (p := test["p_value"]) is None:
            return lead
        where = ""
        if (one := test.get("haplotype_p_value")) is not None:
            # Bonferroni's correction, for two tests
            p, is_in_one = min(2 * min(p, one), 1), 2 * one < words.SIGNIFICANT
            where = f", most in {test['haplotype']}" * (is_in_one and len(test["haplotype"]) <= _LONGEST_NAME)
        return f"{lead} They {words.differ(p)} between the groups{where} (permutation {words.p_value(p)})."
    top = frequencies.row(0, named=True)
    name = f", {top['haplotype']}," if len(top["haplotype"]) <= _LONGEST_NAME else ""
    doubt = words.interval(top)
    if top["flag"] == "not_identified":
        doubt = ", but other haplotypes would explain the data as well"
    elif top["flag"] and doubt:
        doubt += ", which is only a rough guide in these data"
    return (
        f"The fit to {data} has {words.counted(frequencies.height, 'haplotype')}, "
        f"{(frequencies['frequency'] >= 0.01).sum():,} of them at 1% or more. The commonest{name} has a "
        f"frequency of {top['frequency']:.3g}{doubt}."
    )


def methods(result: PlainResult) -> str:
    return " ".join([*_estimation(result), *_intervals(result), *_tests(result)])


def _estimation(result: PlainResult) -> Iterator[str]:
    options = result.provenance.options
    sampled = options["method"] == "mcem"
    algorithm = (
        f"ascent-based Monte Carlo EM ({references.CAFFO}), with phases sampled by a particle filter "
        f"({references.FEARNHEAD}) where they were too many to list"
        if sampled
        else f"the EM algorithm ({references.DEMPSTER}; {references.EXCOFFIER})"
    )
    yield (
        "Haplotype frequencies were estimated by maximum likelihood under Hardy–Weinberg proportions with "
        f"{software(result)}, by {algorithm}. Any missing or ambiguous alleles were summed over."
    )
    if options["fields"]:
        yield f"Allele names were cut to {words.counted(options['fields'], 'field')}."
    if warned(result, "phase_used"):
        yield "The phases that the input gave were taken as known."
    if warned(result, "mixed_resolution") and "hardy_weinberg" in result.tables:
        yield "A name with fewer fields was taken for any of its subtypes in the data."
    if warned(result, "phase_ignored") or options.get("use_phase") is False:
        yield "Any phase that the input gave was ignored."
    if options["weight_column"]:
        yield "Each sample was weighted by the number of individuals that it stands for."
    if "mendelian_errors" in result.tables:
        yield (
            "Parents and a child were fitted together, as their founders' chromosomes without recombination, "
            "unless they had a Mendelian error. Further relatives were phased but not counted."
        )
    elif options["relatives"] == "leave_out" and warned(result, "relatives"):
        yield "Samples with a parent or an earlier sibling in the pedigree were phased but not counted."
    stages = {stage.name for history in result.history for stage in history.stages}
    if stages - {CROSSING}:
        yield "Loci were inserted progressively, and unlikely haplotype pairs trimmed on the way."
    yield search(result, acceleration="") if sampled else search(result)
    if CROSSING in stages:
        yield "Starts were improved with each other's phases of genotypes that share rare haplotypes."
    if options["smooth_phases"] and "mendelian_errors" not in result.tables:
        yield (
            "Any sample with a haplotype of its own was phased by the other samples' frequencies, with new "
            f"haplotypes weighted as mosaics of common ones ({references.LI_STEPHENS}) or, where a "
            "locus has many alleles, mostly by their frequencies."
        )


def _intervals(result: PlainResult) -> Iterator[str]:
    intervals = f"Clopper–Pearson intervals at each estimate's effective sample size ({references.KORN})"
    errors = f"({references.LOUIS}), given that the haplotypes not found are absent, with 95% {intervals}"
    yield from uncertainty(result, "frequencies", "the individuals", errors)
    if (
        result.tables["loci"].height > 1
        and "hardy_weinberg" in result.tables
        and result.provenance.options["uncertainty"] == "information"
    ):
        yield (
            "Where phase was hidden, an interval was widened to cover the estimate with each sample's own "
            "rare haplotypes judged by the other samples, and a rare haplotype's lower limit discounted two "
            "copies."
        )
    if "differences" in result.tables and result.tables["differences"]["ci_low"].count():
        yield f"The interval for a difference between groups joins their own two ({references.NEWCOMBE})."


def _tests(result: PlainResult) -> Iterator[str]:
    if result.tables["linkage"]["r2"].count():
        yield f"r² and D′ ({references.LEWONTIN}) come from a separate fit to each pair of loci."
        if (result.tables["loci"]["alleles"] > 2).any():
            yield f"With more than two alleles they are Cramér's V² and a weighted D′ ({references.HEDRICK})."
            if "allele_linkage" in result.tables:
                yield f"Asymmetric linkage disequilibrium is that of {references.THOMSON}."
    if "hardy_weinberg" in result.tables and result.tables["hardy_weinberg"]["exact_p_value"].count():
        yield (
            "Each locus was tested for Hardy–Weinberg proportions among the samples of known genotype: "
            f"exactly for two alleles ({references.WIGGINTON}), and by permutation for more "
            f"({references.GUO})."
        )
    equilibrium = result.tables["equilibrium"]
    against = ["χ²"] if equilibrium["p_value"].count() else []
    if equilibrium["permutation_p_value"].count():
        against.append(words.counted(result.provenance.options["permutations"], "permutation"))
    if against:
        yield (
            "Linkage equilibrium of all the loci together was tested by the likelihood ratio, against "
            f"{words.listed(against)}."
        )
    if "comparison" in result.tables and (count := result.tables["comparison"]["permutations"][0]):
        yield (
            "The groups were compared by their likelihood ratio, against "
            f"{words.counted(count, 'permutation')} of the labels."
        )
        if result.tables["comparison"].row(0, named=True).get("haplotype"):
            yield (
                "They were also compared by the largest score statistic of any haplotype at 1% or more, "
                "and the lesser of the two p-values was doubled."
            )
