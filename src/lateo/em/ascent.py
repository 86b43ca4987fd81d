"""The EM loop. There is no other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lateo.arrays import Floats, Ints
from lateo.em import kernels
from lateo.em.model import Model
from lateo.em.runner import Runner
from lateo.em.settings import Settings
from lateo.em.trace import MAX_TRACED_FITS, MAX_TRACED_PARAMETERS, Trace
from lateo.records import History

_NO_GAPS = np.empty(0)
_FRESH = np.zeros(1, kernels.ROW_STATE)
_FRESH["objective"] = _FRESH["before_jump"] = -np.inf
_FRESH["gap"] = _FRESH["last_gain"] = np.nan
_FRESH["reach"] = 4


@dataclass(frozen=True)
class Ascent:
    """Where each row ended."""

    parameters: Floats
    objective: Floats
    iterations: Ints
    stops: Ints
    gap: Floats
    history: list[History]


def climb(
    model: Model[Any],
    starts: Floats,
    settings: Settings,
    runner: Runner,
    blocks: Ints | None = None,
    restarts: Sequence[int] = (),
) -> Ascent:
    """Iterate each row of `starts` until it stops.

    The rows are all of the model's blocks, over and over, unless `blocks` says otherwise. `restarts` numbers
    those repeats, from 0, and asks for their histories.
    """
    active = np.arange(len(starts))
    if blocks is None:
        blocks = active % model.blocks
    candidates = np.ascontiguousarray(starts, np.float64)
    path = np.empty((3, *candidates.shape))
    path[1] = candidates
    trace = _trace(model, len(starts), settings.first_fit, restarts)
    if trace.labels:
        runner.follow(trace)
    states, rules = trace.states, _rules(model, settings)

    passes, in_blocks = 0, blocks
    while len(active):
        trace.make_room(passes)
        evaluated, here = active, candidates
        if len(active) < len(in_blocks):
            in_blocks = blocks[active]
        statistics, objective = model.expect(here, in_blocks)
        updates = model.maximise(statistics, here, in_blocks)
        gaps = model.gap(statistics, here, in_blocks)
        active, candidates = kernels.advance(
            active,
            here,
            np.ascontiguousarray(objective),
            np.ascontiguousarray(updates),
            _NO_GAPS if gaps is None else gaps,
            states,
            path,
            model.non_negative,
            trace.values,
            rules,
        )
        if rules.acceleration == kernels.OWN_LEAP:
            leaping = states["phase"][active] == kernels.LEAP
            if leaping.any():
                leaps = model.leap(statistics, here, in_blocks)
                candidates[leaping] = leaps[np.searchsorted(evaluated, active[leaping])]
        passes += 1
        runner.tick(passes, objective[0] if len(starts) == 1 else None)

    states["stop"][model.degenerate(path[1], blocks)] = kernels.DEGENERATE
    return Ascent(
        path[1].copy(),
        states["objective"],
        states["iterations"],
        states["stop"],
        states["gap"],
        trace.histories() if trace.labels else [],
    )


def _rules(model: Model[Any], settings: Settings) -> kernels.Rules:
    if model.stochastic or not settings.accelerate:
        acceleration = kernels.NO_ACCELERATION
    else:
        acceleration = kernels.SQUAREM if type(model).leap is Model.leap else kernels.OWN_LEAP
    return kernels.Rules(
        float(settings.tolerance),
        float(model.observations),
        int(settings.max_iterations),
        int(model.plain_steps),
        acceleration,
        not model.stochastic,
    )


def _trace(model: Model[Any], rows: int, first_fit: int | None, restarts: Sequence[int]) -> Trace:
    states = _FRESH.repeat(rows)
    labels: list[tuple[int | None, int]] = []
    if first_fit is not None and restarts:
        summed = model.blocks > MAX_TRACED_FITS
        fits: Sequence[int | None] = [None] if summed else range(first_fit, first_fit + model.blocks)
        labels = [(fit, restart + 1) for restart in restarts for fit in fits]
        states["track"] = np.arange(rows) // (model.blocks if summed else 1)
    small = len(labels) == rows and model.size <= MAX_TRACED_PARAMETERS
    values = np.zeros((32, len(labels) or 1, 2 + small * model.size))
    return Trace(labels, states, values, model.in_user_units if small else None)
