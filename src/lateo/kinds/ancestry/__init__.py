"""Each person's shares of ancestry, from a genome-wide matrix of genotypes."""

from lateo.kinds.ancestry.example import EXAMPLE
from lateo.kinds.ancestry.schema import LIMITS, AncestryInput, AncestryOptions
from lateo.kinds.kind import FIT_TABLES, Computation, Export, Kind, Presentation, Ranking


def _computation() -> Computation[AncestryOptions]:
    from lateo.kinds.ancestry import estimate, read

    return Computation(read.read, estimate.estimate, appeals=read.has_many_sites)


def _presentation() -> Presentation:
    from lateo.kinds.ancestry import exports, figures, prose

    return Presentation(prose.headline, prose.methods, figures.figures, exports.WRITERS, exports.can_write)


KINDS = (
    Kind(
        name="ancestry",
        title="Ancestry proportions",
        description="Each person's shares of ancestry, and how many ancestral populations there are, from "
        "SNPs across the genome.",
        input=AncestryInput,
        options=AncestryOptions,
        load_computation=_computation,
        load_presentation=_presentation,
        tables={
            "proportions": "Each person's share of each component, with standard errors and 95% intervals",
            "components": "Each component's share of all ancestry, and its label if it has one",
            "groups": "Each group's mean share of each component",
            "frequencies": "Each component's allele frequencies",
            "models": "The numbers of components that were tried, with their held-out errors",
            "candidates": "The proportions under each number of components, matched with each other",
            "relatives": "Pairs of people whose residuals show them to be close relatives",
            "left_out": "The sites that were not used, and why",
            **FIT_TABLES,
        },
        rankings={"relatives": Ranking("the closest", ["-correlation"])},
        exports={
            "ancestry.Q": Export("The proportions as ADMIXTURE writes them, with a line for each person"),
            "ancestry.P": Export("The frequencies as ADMIXTURE writes them, with a line for each site"),
        },
        limits=LIMITS,
        example=EXAMPLE,
    ),
)
