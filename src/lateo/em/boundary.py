"""Probabilities whose estimate is exactly zero, which EM only ever approaches."""

from dataclasses import replace
from typing import Any

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.em.ascent import climb
from lateo.em.fit import Fit
from lateo.em.kernels import CONVERGED, ROUNDING
from lateo.em.model import Model
from lateo.em.runner import Runner
from lateo.em.settings import Settings

# Size alone misleads, so it only proposes what to try at zero, boldest first. The likelihood decides.
_SUSPECT_BELOW = (1e-3, 1e-4, 1e-5, 1e-6, 1e-8, 1e-12)
# Zeroing a true boundary estimate hardly moves the objective. A larger loss is not worth a refit.
_HOPELESS_LOSS = 1e-3
_PROBE, _GROWTH_ALLOWED, _REVIVED, _REVIVALS = 1e-10, 1 + 1e-4, 1e-5, 3


def settle_boundaries(fit: Fit, settings: Settings, runner: Runner) -> Fit:
    """Refit with small probabilities at zero. Keep that where it is no worse and the KKT conditions hold."""
    model = fit.model
    positive = model.probabilities & (fit.parameters > 0) & fit.sound[:, None]
    tried = positive & (fit.parameters < _SUSPECT_BELOW[0])
    if not tried.any():
        return fit
    parameters, objective, stops = fit.parameters.copy(), fit.objective.copy(), fit.stops.copy()
    rounding = 10 * ROUNDING * np.maximum(np.abs(objective), model.observations)
    tried[:] = False
    unsettled = np.ones(model.blocks, np.bool_)
    for threshold in _SUSPECT_BELOW:
        suspects = positive & (fit.parameters < threshold)
        blocks = np.flatnonzero(unsettled & suspects.any(axis=1) & (suspects != tried).any(axis=1))
        tried = suspects
        if not len(blocks):
            continue
        # A simplex of over 1,000 entries may be all suspects. It then becomes NaN, which is not hopeful.
        with np.errstate(divide="ignore", invalid="ignore"):
            zeroed = model.normalised(np.where(suspects[blocks], 0, fit.parameters[blocks]))
        hopeful = model.expect(zeroed, blocks)[1] >= objective[blocks] - _HOPELESS_LOSS - rounding[blocks]
        blocks, zeroed = blocks[hopeful], zeroed[hopeful]
        for _ in range(_REVIVALS):
            if not len(blocks):
                break
            refit = climb(model, zeroed, settings, runner, blocks)
            growing = _would_grow(model, refit.parameters, suspects[blocks], blocks)
            again = growing.any(axis=1)
            no_worse = refit.objective >= objective[blocks] - min(settings.tolerance, 1e-6) - rounding[blocks]
            kept = ~again & no_worse & (refit.stops == CONVERGED)
            settled = blocks[kept]
            parameters[settled], objective[settled] = refit.parameters[kept], refit.objective[kept]
            stops[settled], unsettled[settled] = CONVERGED, False
            blocks, zeroed = (
                blocks[again],
                model.normalised(np.where(growing, _REVIVED, refit.parameters)[again]),
            )
    return replace(fit, parameters=parameters, objective=objective, stops=stops)


def _would_grow(model: Model[Any], parameters: Floats, suspects: Bools, blocks: Ints) -> Bools:
    """The KKT test. EM multiplies a tiny probability by its gradient over the Lagrange multiplier."""
    zeros = suspects & (parameters == 0)
    probed = np.where(zeros, _PROBE, parameters)
    updated = model.maximise(model.expect(probed, blocks)[0], probed, blocks)
    return np.asarray(zeros & (updated > _PROBE * _GROWTH_ALLOWED))
