"""Which haplotypes get a coefficient, and which is their baseline."""

import numpy as np

from lateo.arrays import Ints
from lateo.errors import InputError
from lateo.formats.genotypes.calls import JOINER
from lateo.formats.tables.cells import listed
from lateo.kinds.association.covariates import Term
from lateo.kinds.association.design import Design
from lateo.kinds.association.phasing import FEWEST_CARRIERS, Phasing
from lateo.kinds.association.schema import RARE


def haplotype_terms(design: Design, phasing: Phasing, baseline: str | None) -> tuple[Ints, list[Term]]:
    """With their places among the phasing's."""
    names = phasing.names(phasing.common)
    base = 0 if baseline is None else _place_of(baseline, names)
    is_term = design.has_carriers(phasing) & (np.arange(len(names) + 1) != base)
    if not (names and is_term.any()):
        raise too_few_haplotypes(phasing)
    places = np.flatnonzero(is_term)
    return places, [Term([*names, RARE][at], names[base], at) for at in places.tolist()]


def _place_of(baseline: str, names: list[str]) -> int:
    """It may be written in any letter case, and without its joiners if that leaves no doubt."""
    if baseline in names:
        return names.index(baseline)
    alike = [
        at
        for at, name in enumerate(names)
        if baseline.upper() in (name.upper(), name.upper().replace(JOINER, ""))
    ]
    if len(alike) != 1:
        message = f"baseline: Choose a haplotype that reaches `min_frequency`: {listed(names, 10)}."
        raise InputError(message, "/options/baseline")
    return alike[0]


def too_few_haplotypes(phasing: Phasing) -> InputError:
    if phasing.common == 0:
        problem = (
            "No haplotype of so many loci reaches `min_frequency`. Choose fewer `loci`, or set a `window`"
        )
    elif phasing.inheritance == "recessive" and phasing.common > 1:
        problem = f"Besides the baseline, no haplotype has {FEWEST_CARRIERS['recessive']} homozygotes"
    else:
        problem = (
            "There is nothing to test: the haplotypes hardly vary, or covariates explain them or the trait"
        )
    return InputError(f"{problem}.", "/input/genotypes")
