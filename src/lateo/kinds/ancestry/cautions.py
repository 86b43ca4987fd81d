"""Warnings about the people and their proportions."""

from itertools import compress

import numpy as np

from lateo.arrays import Floats
from lateo.formats.tables.cells import listed
from lateo.kinds.ancestry.read import Cohort
from lateo.kinds.ancestry.uncertainty import ProportionErrors
from lateo.present.prose.words import counted
from lateo.records import Notice

_NOTABLE_PULL = 0.1  # which shows in a bar chart


def cautions(cohort: Cohort, proportions: Floats, errors: ProportionErrors) -> list[Notice]:
    found, is_typed = {}, cohort.matrix.calls_by_person > 0
    if not is_typed.all():
        untyped = listed(compress(cohort.ids, ~is_typed))
        found["untyped_samples"] = f"Some people have no call at any site, and so no proportions: {untyped}."
    if errors.method != "none" and proportions.shape[1] > 1:
        if not cohort.reference and errors.regression.weakest < 1:
            found["not_identified"] = (
                "Some components differ no more than chance would make them, so their proportions and "
                "intervals mean nothing. Use fewer `components`."
            )
        elif (pull := _pull(proportions, errors.intervals.corrected)) > _NOTABLE_PULL:
            found["drawn_to_middle"] = (
                "Noise makes people look more mixed than they are: `proportion` shrinks their differences by "
                f"{pull:.0%}. The intervals and `corrected` allow for that."
            )
        if undetermined := int(is_typed.sum()) - len(errors.regression.people):
            found["errors_omitted"] = (
                f"The calls of {counted(undetermined, 'person', 'people')} cannot tell all the components "
                "apart, so their proportions have no errors and should not be quoted."
            )
    return [Notice(code=code, message=message) for code, message in found.items()]


def _pull(fitted: Floats, corrected: Floats) -> float:
    """How far the fitted proportions are drawn to their mean, as a share of the way."""
    is_known = ~np.isnan(corrected[:, 0])
    if np.count_nonzero(is_known) < 2:
        return 0.0
    deviations = fitted[is_known] - fitted[is_known].mean(axis=0)
    return float(1 - np.vdot(deviations, deviations) / max(np.vdot(deviations, corrected[is_known]), 1e-9))
