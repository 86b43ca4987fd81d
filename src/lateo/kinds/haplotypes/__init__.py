"""Haplotype frequencies and phases from unphased genotypes."""

from lateo.kinds.haplotypes.example import EXAMPLE
from lateo.kinds.haplotypes.schema import HaplotypesInput, HaplotypesOptions
from lateo.kinds.kind import FIT_TABLES, Export, Kind

LIMITS = {
    "samples": 2_000_000,
    "loci": 500,
    "calls": 100_000_000,
    "alleles": 5_000,
    "populations": 1_000,
    "pairs": 10_000_000,
    "phases": 5_000_000,
    "permuted_individuals": 10_000_000,
    "locus_pairs": 5_000,
    "haplotypes_with_errors": 4_000,
}

KINDS = (
    Kind(
        name="haplotypes",
        title="Haplotype frequencies",
        description="Haplotype frequencies, phases and linkage disequilibrium from unphased SNP, HLA or "
        "other genotypes.",
        package=__name__,
        input=HaplotypesInput,
        options=HaplotypesOptions,
        tables={
            "frequencies": "Haplotype frequencies with standard errors and 95% intervals",
            "phases": "Each sample's haplotype pairs with their posterior probabilities",
            "alleles": "Allele frequencies with standard errors and 95% intervals",
            "linkage": "r² and D′ for pairs of loci",
            "equilibrium": "A likelihood-ratio test that the loci are independent",
            "comparison": "With groups, a permutation test that they share haplotype frequencies",
            "differences": "With groups, each haplotype's difference in frequency from the first group",
            "loci": "The loci, in the order of the haplotypes' alleles",
            **FIT_TABLES,
        },
        exports={"phased.vcf": Export("Each sample's likeliest pair of haplotypes, as a phased VCF file")},
        limits=LIMITS,
        example=EXAMPLE,
    ),
)
