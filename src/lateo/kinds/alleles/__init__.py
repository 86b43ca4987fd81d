"""Allele frequencies from phenotype counts, by gene counting."""

from lateo.kinds.alleles.schema import (
    LIMITS,
    AboOptions,
    AllelesInput,
    AllelesOptions,
    CountsInput,
    CountsOptions,
)
from lateo.kinds.kind import FIT_TABLES, Computation, Kind, Presentation, Ranking

_TABLES = {
    "frequencies": "Allele frequencies with standard errors and 95% intervals",
    "goodness_of_fit": "Tests of Hardy–Weinberg proportions",
    "phenotypes": "Observed and expected phenotype counts",
    "genotypes": "Expected genotype counts",
    "covariance": "Covariances of the frequencies",
    "homogeneity": "With several populations, a likelihood-ratio test that they share frequencies",
    "inbreeding": "With `inbreeding` set to `estimate`, Wright's F with its error and 95% interval",
    "surface": "With the option `surface`, the log-likelihood on a grid",
    **FIT_TABLES,
}
_RANKINGS = {
    "goodness_of_fit": Ranking("the smallest p-values", ["exact_p_value", "p_value"]),
    "phenotypes": Ranking("the commonest", ["-observed"]),
    "genotypes": Ranking("the commonest", ["-expected"]),
}


def _computation() -> Computation[CountsOptions]:
    from lateo.kinds.alleles import estimate, read, together

    return Computation(read.read, estimate.estimate, together.estimate_together)


def _presentation() -> Presentation:
    from lateo.kinds.alleles import figures, prose

    return Presentation(prose.headline, prose.methods, figures.figures)


KINDS = (
    Kind[CountsOptions](
        name="abo",
        title="ABO allele frequencies",
        description="Frequencies of the A, B and O alleles from blood group counts.",
        input=CountsInput,
        options=AboOptions,
        load_computation=_computation,
        load_presentation=_presentation,
        tables=_TABLES | {"classical": "Bernstein's and Wiener's estimates"},
        rankings=_RANKINGS,
        limits=LIMITS,
        # Clarke et al. 1959, BMJ 1:603
        example={"input": {"counts": {"A": 186, "B": 38, "AB": 13, "O": 284}}, "label": "Clarke 1959"},
    ),
    Kind[CountsOptions](
        name="alleles",
        title="Allele frequencies",
        description="Allele frequencies from phenotype counts, or at each locus of a file of genotypes.",
        input=AllelesInput,
        options=AllelesOptions,
        load_computation=_computation,
        load_presentation=_presentation,
        tables=_TABLES | {"loci": "With a file of genotypes or several systems, the loci"},
        rankings=_RANKINGS,
        limits=LIMITS,
        example={
            "input": {"counts": {"A1": 31, "A2": 6, "B": 39, "A1B": 5, "A2B": 0, "O": 95}},
            "options": {"system": "A1A2BO"},
            "label": "Sokoto, Ibrahim et al. 2020",
        },
    ),
)
