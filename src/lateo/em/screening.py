"""Restarts for costly models: try every start cheaply, and finish only the promising ones."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lateo.em.ascent import Ascent
from lateo.em.fit import Fit, choose
from lateo.em.kernels import CONVERGED, DEGENERATE, SCREENED_OUT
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
    trials = _split(climb_all(screen.model, range(settings.restarts), start, cheap, runner, "screening"))
    leaders = _leaders(trials, cheap.same_optimum)
    ranked = list(dict.fromkeys(leaders.values()))

    strict = paused and screen.tolerance <= settings.tolerance
    finished = {each: trial for each, trial in enumerate(trials) if strict and trial.stops[0] == CONVERGED}
    batch = [0] if settings.start is not None and 0 not in finished else []
    rest = replace(settings, max_iterations=settings.max_iterations - paused * screen.steps)
    # A start may collapse only when it is run to the end. The next in line then takes its place.
    while batch := batch + _next_in_line(ranked, trials, finished, batch, screen):
        ascents = climb_all(model, batch, lambda each: trials[each].parameters, rest, runner)
        finished |= zip(batch, _split(ascents), strict=True)
        batch = []

    ended = [_whole(trial, finished.get(each), paused) for each, trial in enumerate(trials)]
    fit = choose([(model, ascent) for ascent in ended], settings)
    # Starts that met in the screen would have gone on together.
    for follower, leader in leaders.items():
        if follower not in finished:
            fit.reached[follower] = fit.reached[leader]
    return fit


def _split(ascents: list[Ascent]) -> list[Ascent]:
    """One ascent for each row."""
    return [
        Ascent(*(field[row : row + 1] for field in vars(ascent).values()))
        for ascent in ascents
        for row in range(len(ascent.stops))
    ]


def _leaders(trials: list[Ascent], same_optimum: float) -> dict[int, int]:
    """For each sound start, best first: the best start that converged to the same place, or else itself."""
    leaders: dict[int, int] = {}
    leader = None
    sound = (each for each, trial in enumerate(trials) if trial.stops[0] != DEGENERATE)
    for each in sorted(sound, key=lambda each: -trials[each].objective[0]):
        if trials[each].stops[0] != CONVERGED:
            leaders[each] = each
            continue
        if leader is None or trials[leader].objective[0] - trials[each].objective[0] > same_optimum:
            leader = each
        leaders[each] = leader
    return leaders


def _next_in_line(
    ranked: list[int], trials: list[Ascent], finished: dict[int, Ascent], taken: list[int], screen: Screen
) -> list[int]:
    viable = [each for each in ranked if each not in finished or finished[each].stops[0] != DEGENERATE]
    return [
        each
        for each in viable[: screen.keep]
        if trials[each].objective[0] >= trials[viable[0]].objective[0] - screen.margin
        and each not in finished
        and each not in taken
    ]


def _whole(trial: Ascent, finish: Ascent | None, paused: bool) -> Ascent:
    """A start's outcome over both of its stages."""
    if finish is None:
        stop = DEGENERATE if trial.stops[0] == DEGENERATE else SCREENED_OUT
        for history in trial.history:
            history.stop_reason = STOP_REASONS[stop]
        return replace(trial, stops=np.array([stop]))
    if finish is trial:
        return trial
    for history, earlier in zip(finish.history, trial.history, strict=True):
        if not paused:
            history.stages = [StageHistory(name="screening", objective=earlier.objective)]
            continue
        history.start_objective, history.start_parameters = earlier.start_objective, earlier.start_parameters
        history.objective[:0], history.step[:0] = earlier.objective, earlier.step
        if history.parameters is not None and earlier.parameters is not None:
            history.parameters[:0] = earlier.parameters
    return replace(finish, iterations=finish.iterations + paused * trial.iterations)
