"""Restarts for costly models: try every start cheaply, and finish only the promising ones."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from lateo.em.ascent import Ascent
from lateo.em.fit import Fit, choose
from lateo.em.kernels import CONVERGED, DEGENERATE, MAX_ITERATIONS, SCREENED_OUT
from lateo.em.model import Model
from lateo.em.runner import Runner
from lateo.em.search import climb_all, search, starter
from lateo.em.settings import Settings
from lateo.em.trace import STOP_REASONS
from lateo.records import StageHistory


@dataclass(frozen=True)
class Screen:
    model: Model[Any]
    """The same parameters on a subsample, or the full model itself for short runs. It draws the starts."""
    steps: int
    tolerance: float
    keep: int
    """How many distinct, sound starts to finish."""
    margin: float = np.inf
    """A start that trails the best sound one by more than this is not finished."""
    lead: float = np.inf
    """Nor is one that, after `steps` more on the full model, trails a converged one by more than this."""


def screened_search(model: Model[Any], screen: Screen, settings: Settings, runner: Runner) -> Fit:
    """`search` for a model of one block. A start that the user gave is always finished."""
    # On the model itself a trial is the first part of one climb, and may turn out to be all of it.
    paused = screen.model is model
    if paused and settings.max_iterations <= screen.steps:
        return search(model, settings, runner)
    cheap = replace(
        settings, tolerance=screen.tolerance, max_iterations=min(screen.steps, settings.max_iterations)
    )
    start = starter(screen.model, cheap)
    trials = _stacked(climb_all(screen.model, range(settings.restarts), start, cheap, runner, "screening"))
    reached = trials.objective.tolist()
    leaders = _leaders(reached, trials.stops.tolist(), cheap.same_optimum)
    ranked = list(dict.fromkeys(leaders.values()))

    done = (trials.stops == CONVERGED) & (paused and screen.tolerance <= settings.tolerance)
    ended = replace(trials, stops=np.where(done | (trials.stops == DEGENERATE), trials.stops, SCREENED_OUT))
    given = [0] if settings.start is not None and not done[0] else []
    budget = settings.max_iterations - paused * screen.steps
    first_leg = min(budget, screen.steps) if screen.lead < np.inf else budget

    def go_on(starts: list[int], steps: int, same_model: bool) -> None:
        leg = replace(settings, max_iterations=steps)
        finish = _stacked(climb_all(model, starts, ended.parameters.__getitem__, leg, runner))
        _continue(ended, starts, finish, same_model)

    batch, taken = given, list(given)
    # A start may collapse only when it is run to the end. The next in line then takes its place.
    while batch := batch + _next_in_line(ranked, reached, ended.stops.tolist(), taken, screen):
        go_on(batch, first_leg, paused)
        unfinished = [each for each in batch if ended.stops[each] == MAX_ITERATIONS and first_leg < budget]
        ended.stops[unfinished] = SCREENED_OUT
        bar = ended.objective[ended.stops == CONVERGED].max(initial=-np.inf) - screen.lead
        if hopeful := [each for each in unfinished if ended.objective[each] >= bar or each in given]:
            go_on(hopeful, budget - first_leg, True)
        batch, taken = [], taken + batch

    for history, stop in zip(ended.history, ended.stops.tolist(), strict=False):
        history.stop_reason = STOP_REASONS[stop]
    fit = choose([(model, ended)], settings)
    # Starts that met in the screen would have gone on together.
    followers = [each for each in leaders if ended.stops[each] == SCREENED_OUT]
    fit.reached[followers] = fit.reached[[leaders[each] for each in followers]]
    return fit


def _stacked(ascents: list[Ascent]) -> Ascent:
    """One ascent, with arrays of its own."""
    *arrays, histories = zip(*(vars(ascent).values() for ascent in ascents), strict=True)
    parameters, objective, iterations, stops, gap = map(np.concatenate, arrays)
    return Ascent(parameters, objective, iterations, stops, gap, list(chain(*histories)))


def _leaders(reached: list[float], stops: list[int], same_optimum: float) -> dict[int, int]:
    """For each sound start, best first: the best start that converged to the same place, or else itself."""
    leaders: dict[int, int] = {}
    leader = None
    sound = (each for each, stop in enumerate(stops) if stop != DEGENERATE)
    for each in sorted(sound, key=lambda each: -reached[each]):
        if stops[each] != CONVERGED:
            leaders[each] = each
            continue
        if leader is None or reached[leader] - reached[each] > same_optimum:
            leader = each
        leaders[each] = leader
    return leaders


def _next_in_line(
    ranked: list[int], reached: list[float], stops: list[int], taken: list[int], screen: Screen
) -> list[int]:
    viable = [each for each in ranked if stops[each] != DEGENERATE]
    return [
        each
        for each in viable[: screen.keep]
        if reached[each] >= reached[viable[0]] - screen.margin
        and stops[each] == SCREENED_OUT
        and each not in taken
    ]


def _continue(ended: Ascent, starts: list[int], finish: Ascent, paused: bool) -> None:
    """Replace the trials of these starts by their outcomes over both stages."""
    ended.parameters[starts], ended.objective[starts] = finish.parameters, finish.objective
    ended.stops[starts], ended.gap[starts] = finish.stops, finish.gap
    ended.iterations[starts] = finish.iterations + paused * ended.iterations[starts]
    for each, history in zip(starts, finish.history, strict=False):
        earlier, ended.history[each] = ended.history[each], history
        if not paused:
            history.stages = [StageHistory(name="screening", objective=earlier.objective)]
            continue
        history.start_objective, history.start_parameters = earlier.start_objective, earlier.start_parameters
        history.stages = earlier.stages
        history.objective[:0], history.step[:0] = earlier.objective, earlier.step
        if history.parameters is not None and earlier.parameters is not None:
            history.parameters[:0] = earlier.parameters
