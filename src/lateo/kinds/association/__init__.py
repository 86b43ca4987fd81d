"""The association of haplotypes with a trait."""

from lateo.kinds.association.example import EXAMPLE
from lateo.kinds.association.schema import LIMITS, AssociationInput, AssociationOptions
from lateo.kinds.kind import FIT_TABLES, Computation, Kind, Presentation, Ranking


def _computation() -> Computation[AssociationOptions]:
    from lateo.kinds.association import estimate, read

    return Computation(read.read, estimate.estimate, appeals=read.is_more_than_groups)


def _presentation() -> Presentation:
    from lateo.kinds.association import figures, prose

    return Presentation(prose.headline, prose.methods, figures.figures)


KINDS = (
    Kind(
        name="association",
        title="Haplotype association",
        description="Odds ratios and tests for the effect of haplotypes on a disease, a measurement or a "
        "count, with covariates, in unrelated people or trios, and in windows along a chromosome.",
        input=AssociationInput,
        options=AssociationOptions,
        load_computation=_computation,
        load_presentation=_presentation,
        tables={
            "effects": "The effect of each haplotype and covariate, with standard errors and 95% intervals",
            "tests": "Tests of all haplotypes and of each. `adjusted_p_value` allows for multiple testing",
            "windows": "With `window`, the test of each run of loci. The other tables are for the best one",
            "frequencies": "Haplotype frequencies, and the term that each haplotype counts towards",
            "study": "What was taken for the trait and the cases, and how many samples were used",
            "loci": "The loci, in the order of the haplotypes' alleles",
            **FIT_TABLES,
        },
        rankings={
            **dict.fromkeys(("effects", "tests", "windows"), Ranking("the smallest p-values", ["p_value"])),
            "frequencies": Ranking("the commonest", ["-frequency"]),
        },
        limits=LIMITS,
        example=EXAMPLE,
    ),
)
