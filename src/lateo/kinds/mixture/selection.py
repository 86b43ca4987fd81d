"""The search for each candidate's best fit, and the choice among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lateo.arrays import Floats
from lateo.em.fit import Fit
from lateo.em.runner import Runner
from lateo.em.screening import Screen, screened_search
from lateo.em.search import search
from lateo.em.settings import Draw, Settings
from lateo.kinds.fitting import settings_for
from lateo.kinds.mixture.model import Mixture
from lateo.kinds.mixture.plan import SCREEN_STEPS, Plan
from lateo.latent.candidates import criteria, fit_each
from lateo.latent.schema import STRUCTURES

_ROWS_AT_ONCE = 1 << 16
# In the log units of a subsample.
_SCREEN_TOLERANCE = 0.01
# Surplus components creep uphill for thousands of iterations, to gain a few log units that change no choice.
# So on many rows every candidate is first fitted roughly, and only those this near the best are fitted again.
_ROUGH_PAST_ROWS, _ROUGH_TOLERANCE, _CONTENDING = 2000, 0.25, 15.0


@dataclass(frozen=True)
class Comparison:
    """By candidate."""

    fits: list[Fit]
    settings: list[Settings]
    scores: dict[str, Floats]
    deviance: Floats
    """What chooses: BIC, ICL or −2 ELBO."""


def compare(
    plans: Sequence[Plan],
    models: Sequence[Mixture],
    start: tuple[Floats, Floats, Floats] | None,
    runner: Runner,
) -> Comparison:
    options = plans[0].options
    wanted = [
        replace(
            settings_for(options, plan.restarts, plan.tolerance, start and model.pack(*start)),
            # A candidate gets the same starts whichever others are tried beside it.
            stream=(plan.components, STRUCTURES.index(plan.structure)),
            first_fit=number,
        )
        for number, (plan, model) in enumerate(zip(plans, models, strict=True), 1)
    ]
    settings = list(wanted)
    if len(plans) > 1 and plans[0].data.rows > _ROUGH_PAST_ROWS and options.tolerance is None:
        settings = [replace(each, tolerance=_ROUGH_TOLERANCE) for each in wanted]
    fits: dict[int, Fit] = {}
    penalties, waiting = np.zeros(len(plans)), list(range(len(plans)))
    while waiting:
        found = fit_each(
            [models[each] for each in waiting],
            lambda at: _best_fit(plans[waiting[at]], models[waiting[at]], settings[waiting[at]], runner),
            sum(plans[each].seconds for each in waiting),
            runner,
        )
        for each, fit in zip(waiting, found, strict=True):
            fits[each] = fit
            if fit.sound[0] and options.method == "em":
                penalties[each] = _doubt(models[each], fit, runner)
        scores = criteria(list(fits.values()), models[0].observations, options.method)
        scores["icl"] = scores["bic"] + penalties
        deviance = -2 * scores["elbo"] if options.method == "vb" else scores[options.criterion]
        near = np.flatnonzero(deviance < np.fmin.reduce(deviance) + _CONTENDING).tolist()
        waiting[:] = [each for each in near if settings[each] is not wanted[each]]
        for each in waiting:
            settings[each] = wanted[each]
    return Comparison(list(fits.values()), settings, scores, deviance)


def _best_fit(plan: Plan, model: Mixture, settings: Settings, runner: Runner) -> Fit:
    if plan.finished == plan.restarts:
        return search(model, settings, runner)
    if plan.sampled_rows == model.family.rows:
        screen = Screen(model, SCREEN_STEPS, settings.tolerance, plan.finished)
    else:
        sample = model.subsample(settings.rng(Draw.SUBSAMPLE), plan.sampled_rows)
        tolerance = _SCREEN_TOLERANCE * model.observations / plan.sampled_rows
        screen = Screen(sample, SCREEN_STEPS, tolerance, plan.finished)
    return screened_search(model, screen, settings, runner)


def _doubt(model: Mixture, fit: Fit, runner: Runner) -> float:
    """What ICL adds to BIC (Biernacki, Celeux and Govaert 2000), with hard assignments as in mclust."""
    penalty = 0.0
    for first in range(0, model.family.rows, _ROWS_AT_ONCE):
        runner.tick()
        last = min(first + _ROWS_AT_ONCE, model.family.rows)
        logs = np.log(model.assign(fit.parameters[0], first, last).probability)
        penalty -= 2 * float(logs.sum() if model.weights is None else logs @ model.weights[first:last])
    return penalty
