"""A fitted model as it is applied to new rows."""

import numpy as np

from lateo.arrays import Floats
from lateo.formats.variables import COUNTS
from lateo.kinds.hmm.start import not_estimated, places
from lateo.kinds.hmm.state import HmmState
from lateo.models.chain import MarkovChain

_UNSEEN = 0.5  # events: what Jeffreys' prior allows for one that never happened


def for_new_rows(model: MarkovChain, state: HmmState) -> Floats:
    """An estimate of 0 is fair, and a bad prediction. So each estimate is given at least half an event."""
    parameters = np.array(state.parameters)
    if model.variational:
        return parameters
    chances = np.full(model.size, float(state.total))
    chances[places(model, {"initial"})] = state.sequences
    chances[places(model, {"transition"})] = state.steps
    chances[places(model, {"transition_rate"})] = state.steps / (state.usual_gap or 1)
    counts = {each.name for each, kind in zip(state.codings, state.form.types, strict=True) if kind in COUNTS}
    is_raised = model.may_vanish.copy()
    is_raised[
        [
            each.place
            for each in model.quantities()
            if each.column in counts and each.parameter != "dispersion"
        ]
    ] = True
    is_raised &= ~not_estimated(model, state)
    return model.normalised(
        np.where(is_raised, np.maximum(parameters, _UNSEEN / chances), parameters)[None]
    ).ravel()
