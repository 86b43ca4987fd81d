"""What to doubt in a fitted hidden Markov model."""

import numpy as np

from lateo.arrays import Bools, Floats
from lateo.em.intervals import Summary
from lateo.kinds.hmm.parameters import moves_without_slopes
from lateo.kinds.hmm.state import HmmState
from lateo.models.chain import MarkovChain
from lateo.records import Notice

_UNVISITED = 0.5  # expected rows, which round to none
# Past these, simulated 95% intervals cover less than 93% (verification/hmm.py).
# A state is blurred if its rows are worth less than that share of rows whose state is known.
_FEWEST_ROWS, _FEWEST_IF_BLURRED, _BLURRED = 30, 60, 0.5


def cautions(model: MarkovChain, state: HmmState) -> list[Notice]:
    parameters, summary = np.array([state.parameters]), state.summarised()
    visits, found = model.visits(parameters)[0], {}
    held = {(each.component, each.to_component) for each in model.quantities() if model.fixed[each.place]}
    if moot := sorted(moves_without_slopes(model, state) - held):
        moves = ", ".join(f"{origin + 1}→{(target or 0) + 1}" for origin, target in moot)
        found["separation"] = (
            f"These moves have no coefficients: {moves}. They never happen, or a covariate foretells them "
            "without fail. Use more rows, or fewer covariates or states."
        )
    if (unvisited := visits < _UNVISITED).any():
        found["unvisited_state"] = (
            f"No row belongs to state {_numbers(unvisited)}, so its parameters say nothing. Fit fewer states."
        )
    if not np.isnan(summary.se).all():
        if (small := (visits < _FEWEST_ROWS) & ~unvisited).any():
            found["small_state"] = (
                f"Fewer than {_FEWEST_ROWS} rows belong to state {_numbers(small)}, so take its intervals "
                "as a rough guide."
            )
        # A few sequences nearly always put `initial` there, which is no news.
        if model.at_limit(parameters[0])[model.initial.size :].any():
            found["boundary"] = (
                "Some estimates lie at an end of their range, such as a probability of 0. They have no "
                "standard error, and the other errors take them as given."
            )
        enough = np.minimum(_BLURRED * model.steps_from(parameters)[0], _FEWEST_IF_BLURRED)
        if (blurred := _worth_in_rows(model, summary) < enough).any():
            found["overlapping_states"] = (
                f"The data hardly tell state {_numbers(blurred)} from the others, so the intervals may be "
                "too narrow. Use more rows, or fit fewer states."
            )
    return [Notice(code=code, message=message) for code, message in found.items()]


def _worth_in_rows(model: MarkovChain, summary: Summary) -> Floats:
    """For each state, how many rows of known state would give its chance of staying the same error."""
    stays = [each.place for each in model.quantities() if each.to_component == each.component]
    # A chain in continuous time has no such chance.
    stay, error = (each[stays] if stays else np.full(1, np.nan) for each in (summary.estimate, summary.se))
    return np.asarray(stay * (1 - stay) / error**2)


def _numbers(marked: Bools) -> str:
    return ", ".join(str(state + 1) for state in np.flatnonzero(marked))
