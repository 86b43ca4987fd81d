"""What follows from a chain's parameters, with errors by the delta method or from the bootstrap."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from lateo.arrays import Floats
from lateo.em.bootstrap import spread_of
from lateo.em.information import Information
from lateo.em.intervals import Z_95, Summary, wald_limits
from lateo.em.segments import Constraint, Segment
from lateo.em.uncertainty import Uncertainty
from lateo.families.autoregression import Autoregression
from lateo.families.part import Quantity
from lateo.kinds.hmm.build import continuous_in
from lateo.kinds.hmm.state import HmmState
from lateo.models.chain import MarkovChain
from lateo.models.log_linear import LogLinear, Rates
from lateo.models.transitions import Transitions

TRANSITIONS, EMISSIONS = 1, 2
_NUDGE = 1e-6  # of a parameter, for a derivative
_VECTORS_AT_ONCE = 256
_SQUARINGS = 50  # 10¹⁵ steps, by which any chain that data could show has settled
_ROUNDING = 1e-9


class Derived(NamedTuple):
    quantities: list[Quantity]
    constraint: Constraint
    part: int
    """Of the model, whose (vector, parameter) values `function` takes."""
    function: Callable[[Floats], Floats]


def derived(model: MarkovChain, state: HmmState) -> Iterator[Derived]:
    """Covariates are at their centre."""
    transitions, family, states = model.transitions, continuous_in(model.family), range(state.form.states)
    if isinstance(family, Autoregression) and not state.predictors:
        names, centre, scale = family.data.names, family.data.centre, family.data.scale
        means = [Quantity("mean", 0, k, name) for k in states for name in names]
        yield Derived(means, "real", EMISSIONS, lambda own: centre + scale * family.settled_means(own))
    if len(states) == 1:
        return
    one_step = partial(transitions.one_step, covariates=np.zeros((len(state.covariate_scale), 1)))
    if isinstance(transitions, Rates):
        moves = [Quantity("transition", 0, i, to_component=j) for i in states for j in states]
        yield Derived(moves, "simplex", TRANSITIONS, one_step)
    if isinstance(transitions, LogLinear) and state.covariates:
        moves = [
            Quantity("coefficient", 0, i, "intercept", to_component=j)
            for i in states
            for j in states
            if i != j
        ]
        intercepts = partial(transitions.intercepts, centre=np.array(state.covariate_centre))
        yield Derived(moves, "real", TRANSITIONS, intercepts)
    stationary, stays = ([Quantity(name, 0, k) for k in states] for name in ("stationary", "mean_stay"))
    yield Derived(stationary, "simplex", TRANSITIONS, lambda own: _stationary(one_step(own)[:, 0]))
    yield Derived(stays, "positive", TRANSITIONS, partial(_mean_stays, transitions))


def summarised(each: Derived, model: MarkovChain, parameters: Floats, errors: Uncertainty | None) -> Summary:
    span = model.split(np.arange(model.size))[each.part]
    estimate = _evaluated(each, parameters[None, span])[0]
    spread = np.full((3, len(estimate)), np.nan)
    if errors and (information := errors.information):
        own = parameters[span]
        nudges = _NUDGE * np.where(model.non_negative[span], own, 1)
        moved = np.flatnonzero(information.axes[0, span].any(axis=1))
        changes = (
            _evaluated(each, own + nudges[moved, None] * np.equal.outer(moved, range(len(own)))) - estimate
        )
        # What is certain moves only by rounding.
        slopes = (
            np.where(np.abs(changes) > _ROUNDING * _NUDGE * np.abs(estimate), changes, 0)
            / nudges[moved, None]
        )
        about = Information((slopes.T @ information.axes[0, span[moved]])[None], information.observed_share)
        rows = model.visits(parameters[None])[0, [quantity.component for quantity in each.quantities]]
        spread[0] = about.errors()[0]
        reach = spread[0] * stdtrit(about.freedom(rows), 0.975) / Z_95
        spread[1:] = wald_limits([Segment(each.constraint, len(estimate))], estimate, reach)
    if errors and errors.method == "bootstrap" and errors.replicates is not None:
        offset, factor = model.units
        refits = ((errors.replicates[:, 0] - offset) / factor)[:, span]
        known = ~np.isnan(estimate if errors.information is None else spread[0])
        spread[:, known] = spread_of(_evaluated(each, refits)[:, None, known])[:, 0]
    return Summary(estimate, *spread)


def _evaluated(each: Derived, vectors: Floats) -> Floats:
    """(vector, quantity), with NaN for what is not finite."""
    values = np.empty((len(vectors), len(each.quantities)))
    for first in range(0, len(vectors), _VECTORS_AT_ONCE):
        some = slice(first, first + _VECTORS_AT_ONCE)
        with np.errstate(all="ignore"):
            values[some] = each.function(vectors[some]).reshape(values[some].shape)
    return np.where(np.isfinite(values), values, np.nan)


def _stationary(matrices: Floats) -> Floats:
    """The long-run shares of the states, or NaN where those depend on the first state."""
    # Staying half the time changes no share, and lets a cycle settle.
    matrices = matrices + np.eye(matrices.shape[1])
    for _ in range(_SQUARINGS):
        matrices = matrices @ matrices
        matrices /= matrices.sum(axis=2, keepdims=True)
    return np.where(np.ptp(matrices, axis=1).max(axis=1, keepdims=True) < _ROUNDING, matrices[:, 0], np.nan)


def _mean_stays(transitions: Transitions, parameters: Floats) -> Floats:
    return 1 / transitions.leaving(parameters)
