"""What to doubt in a fitted hidden Markov model."""

import numpy as np

from lateo.arrays import Bools
from lateo.em.fit import Fit
from lateo.kinds.hmm.model import HiddenMarkov
from lateo.kinds.hmm.series import HmmState
from lateo.latent.parameters import Estimates
from lateo.latent.student import Student
from lateo.records import Notice

_UNVISITED = 0.5
# Past these, simulated 95% intervals cover less than 93% (verification/hmm.py).
_FEWEST_ROWS, _MOST_MISSING = 30, 0.95


def cautions(model: HiddenMarkov, fit: Fit, estimates: Estimates) -> list[Notice]:
    visits, family = model.visits(fit.parameters)[0], model.family
    found = {}
    if (unvisited := visits < _UNVISITED).any():
        found["unvisited_state"] = (
            f"No row belongs to state {_numbers(unvisited)}, so its parameters say nothing. Fit fewer states."
        )
    if not np.isnan(estimates.summary.se).all():
        if (small := (visits < _FEWEST_ROWS) & ~unvisited).any():
            found["small_state"] = (
                f"Fewer than {_FEWEST_ROWS} rows belong to state {_numbers(small)}, so take its intervals "
                "as a rough guide."
            )
        at_zero = model.probabilities & (fit.parameters[0] == 0)
        if at_zero[model.states :].any() or model.at_limit(fit.parameters).any():
            found["boundary"] = (
                "Some estimates lie at an end of their range, such as a probability of 0. They have no "
                "standard error, and the other errors take them as given."
            )
        information = estimates.information
        # Student's degrees of freedom are mostly missing information, however well states separate.
        if (
            information
            and information.missing_information[0] > _MOST_MISSING
            and not isinstance(family, Student)
        ):
            found["overlapping_states"] = (
                "The data hardly tell some states apart, so the intervals may be too narrow. Check them with "
                "`uncertainty: bootstrap`, or fit fewer states."
            )
    return [Notice(code=code, message=message) for code, message in found.items()]


def decoding_cautions(state: HmmState) -> list[Notice]:
    initial = state.summarised().estimate[: state.states]
    if state.states == 1 or initial.max() < 0.999:
        return []
    message = (
        f"The model starts every sequence in state {initial.argmax() + 1}, as a fit to one sequence always "
        "does, so the first rows lean that way. To avoid it, fit with `start.initial` given and `fixed: "
        "[initial]`."
    )
    return [Notice(code="certain_first_state", message=message)]


def _numbers(marked: Bools) -> str:
    return ", ".join(str(state + 1) for state in np.flatnonzero(marked))
