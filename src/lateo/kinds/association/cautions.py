"""What to know before an analysis's effects are quoted."""

from collections.abc import Iterator

import numpy as np

from lateo.columns import Table
from lateo.formats.tables.cells import listed
from lateo.kinds.association.analysis import Analysis
from lateo.kinds.association.schema import MOSTLY_RARE
from lateo.kinds.association.unrelated import Unrelated

# With fewer a term, a logistic regression's bias is often serious (Vittinghoff and McCulloch 2007).
_FEWEST_EVENTS = 5


def cautions(analysis: Analysis, effects: Table, rare: float) -> Iterator[tuple[str, str]]:
    """Codes and messages. `rare` is the frequency of the pooled haplotypes."""
    terms, flags, design = np.asarray(effects["term"]), np.asarray(effects["flag"]), analysis.design
    if names := listed(terms[flags == "separated"]):
        message = (
            f"There is no finite estimate for {names}, as happens when all who have a haplotype or a "
            "category are cases, or none is. The score tests still hold. Raise `min_frequency`, or merge "
            "categories."
        )
        yield "separation", message
    if names := listed(terms[flags == "not_identified"]):
        message = (
            f"The data cannot tell the effects of {names} from those of other terms, so they have no "
            "estimate. Leave out any covariate that is constant or follows from others."
        )
        yield "not_identified", message
    if names := listed(terms[flags == "circular"]):
        message = (
            f"The genotypes hardly say who carries {names}, and the fit picked the carriers by their trait. "
            "That proves nothing, so no effect is given, and the others may be too large. The score tests "
            "still hold. If the trait is a skewed measurement, analyse its logarithm."
        )
        yield "circular_effect", message
    if rare > MOSTLY_RARE:
        message = (
            f"Rare haplotypes make up {rare:.0%} of the chromosomes. Their phases are doubtful, and pooling "
            "may hide their effects. Choose fewer `loci`, or a shorter `window`."
        )
        yield "many_rare_haplotypes", message
    if isinstance(design, Unrelated) and design.trait == "binomial":
        fewer = min(design.values.sum(), design.units - design.values.sum())
        if fewer < _FEWEST_EVENTS * (len(terms) - 1):
            message = (
                f"There are under {_FEWEST_EVENTS} cases, or controls, for each term, so odds ratios tend to "
                "be too far from 1. Quote `adjusted_p_value`. Use fewer covariates, or raise `min_frequency`."
            )
            yield "few_cases", message
