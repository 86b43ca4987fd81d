"""Haplotype frequencies and phases from unphased genotypes."""

from lateo.kinds.haplotypes.example import EXAMPLE
from lateo.kinds.haplotypes.schema import LIMITS, HaplotypesInput, HaplotypesOptions
from lateo.kinds.kind import FIT_TABLES, Computation, Export, Kind, Presentation, Ranking


def _computation() -> Computation[HaplotypesOptions]:
    from lateo.kinds.haplotypes import estimate, read

    return Computation(read.read, estimate.estimate, appeals=read.is_linked, appeals_unread=True)


def _presentation() -> Presentation:
    from lateo.kinds.haplotypes import exports, figures, prose

    return Presentation(prose.headline, prose.methods, figures.figures, exports.WRITERS)


KINDS = (
    Kind(
        name="haplotypes",
        title="Haplotype frequencies",
        description="Haplotype frequencies, phases and linkage disequilibrium from unphased SNP, HLA or "
        "other genotypes.",
        input=HaplotypesInput,
        options=HaplotypesOptions,
        load_computation=_computation,
        load_presentation=_presentation,
        tables={
            "frequencies": "Haplotype frequencies with standard errors and 95% intervals",
            "phases": "Each sample's haplotype pairs with their posterior probabilities",
            "alleles": "Allele frequencies with standard errors and 95% intervals",
            "hardy_weinberg": "Each locus's exact or Monte Carlo test of Hardy–Weinberg proportions",
            "linkage": "r², D′ and asymmetric linkage disequilibrium for pairs of loci",
            "allele_linkage": "D, D′ and r² for each pair of alleles at two loci",
            "equilibrium": "A likelihood-ratio test that the loci are independent",
            "comparison": "With groups, a permutation test that they share haplotype frequencies",
            "differences": "With groups, each haplotype's difference in frequency from the reference group",
            "mendelian_errors": "With families, the calls that a child cannot have inherited",
            "loci": "The loci, in the order of the haplotypes' alleles",
            **FIT_TABLES,
        },
        rankings={
            **dict.fromkeys(("frequencies", "alleles"), Ranking("the commonest", ["-frequency"])),
            **dict.fromkeys(("linkage", "allele_linkage"), Ranking("the highest r²", ["-r2"])),
            "hardy_weinberg": Ranking("the smallest p-values", ["exact_p_value"]),
            "differences": Ranking("the commonest", ["-frequency_2", "-frequency_1"]),
        },
        exports={"phased.vcf": Export("Each sample's likeliest pair of haplotypes, as a phased VCF file")},
        limits=LIMITS,
        example=EXAMPLE,
    ),
)
