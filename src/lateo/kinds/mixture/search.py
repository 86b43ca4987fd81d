"""The search for one candidate's best fit."""

from dataclasses import replace

import numpy as np

from lateo.em.fit import Fit
from lateo.em.kernels import CONVERGED
from lateo.em.runner import Runner
from lateo.em.screening import Screen, screened_search
from lateo.em.search import search
from lateo.em.settings import Draw, Settings
from lateo.kinds.mixture import moves
from lateo.kinds.mixture.model import Mixture
from lateo.kinds.mixture.plan import SCREEN_STEPS, Plan

# In the log units of a subsample.
_SCREEN_TOLERANCE = 0.01
_SURVEY_STEPS, _SURVEY_RANDOM_STARTS, _FEWEST_SPLITS = 15, 2, 6
# An optimum is in doubt if a smaller share of the starts reached it.
_CONVINCING_SHARE = 0.25
_GAIN_TO_GO_ON = 1.0


def full_search(plan: Plan, model: Mixture, settings: Settings, runner: Runner) -> Fit:
    """The plan's random starts. By default, a best fit that few of them reached is then rearranged."""
    fit = _screened(model, plan.sampled_rows, SCREEN_STEPS, plan.finished, settings, runner)
    if plan.options.restarts or fit.at_best.mean() >= _CONVINCING_SHARE or fit.stops[0] != CONVERGED:
        return fit
    for _ in range(plan.components):
        fewer = moves.merged(model.moments(fit.parameters[0]))
        starts = _splits(plan, fewer, 2)
        given = replace(settings, start=None, restarts=len(starts.counts))
        rows = plan.rearranging_rows(given.restarts)
        keep = plan.finished if rows == plan.data.rows else 1
        more = _screened(model.offering(starts), rows, SCREEN_STEPS, keep, given, runner)
        before, fit = fit.objective[0], _joined(fit, more)
        if fit.objective[0] < before + _GAIN_TO_GO_ON:
            break
    return fit


def survey(plan: Plan, model: Mixture, smaller: Fit, settings: Settings, runner: Runner) -> Fit:
    """A short search, from splits of the fit with one component fewer and a few random starts."""
    assert isinstance(smaller.model, Mixture)
    restarts = _FEWEST_SPLITS
    if smaller.sound[0]:
        starts = _splits(plan, smaller.model.moments(smaller.parameters[0]), 1)
        model, restarts = model.offering(starts), len(starts.counts)
    settings = replace(settings, restarts=restarts + _SURVEY_RANDOM_STARTS)
    return _screened(model, plan.sampled_rows, _SURVEY_STEPS, 1, settings, runner)


def _splits(plan: Plan, whole: moves.Moments, each: int) -> moves.Moments:
    """So many for `each` component. A survey has fewer starts than a full search."""
    most = min(max(each * len(whole.counts), _FEWEST_SPLITS), plan.restarts - _SURVEY_RANDOM_STARTS - 1)
    return moves.splits(whole, most, nested=not plan.structure.tied)


def _screened(model: Mixture, rows: int, steps: int, keep: int, settings: Settings, runner: Runner) -> Fit:
    """Try each start for some `steps` on about so many `rows`, and finish the best to `keep`."""
    if keep >= settings.restarts or not settings.accelerate:
        return search(model, settings, runner)
    if rows == model.family.rows:
        screen = Screen(model, steps, settings.tolerance, keep)
    else:
        sample = model.subsample(settings.rng(Draw.SUBSAMPLE), rows)
        screen = Screen(sample, steps, _SCREEN_TOLERANCE * model.observations / rows, keep)
    return screened_search(model, screen, settings, runner)


def _joined(first: Fit, second: Fit) -> Fit:
    """The better fit, with the starts of both numbered as one search."""
    earlier = len(first.reached)
    # A start that only returns to the fit it came from is no evidence that this is the best.
    reached = np.where(abs(second.reached - first.objective[0]) < first.same_optimum, -np.inf, second.reached)
    second = replace(
        second,
        best_restart=second.best_restart + earlier,
        history=[each.model_copy(update={"restart": each.restart + earlier}) for each in second.history],
    )
    better = second if reached.max() > first.objective[0] else first
    return replace(
        better,
        model=first.model,
        starts=(),
        reached=np.concatenate([first.reached, reached]),
        history=first.history + second.history,
    )
