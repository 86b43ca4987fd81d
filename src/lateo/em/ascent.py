"""The EM loop. There is no other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Bools, Floats, Ints
from lateo.em import kernels
from lateo.em.model import Model
from lateo.em.runner import Runner
from lateo.em.settings import Settings
from lateo.em.trace import MAX_TRACED_FITS, MAX_TRACED_PARAMETERS, Trace
from lateo.records import History

_PASSES_AT_ONCE = 32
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

    run, at_once = (model.compiled_passes, _PASSES_AT_ONCE) if model.compiled_passes else (None, 1)
    passes = 0
    while len(active):
        passes += at_once
        trace.make_room(passes)
        progress = active, candidates, blocks, states, path, model.non_negative, trace.values, rules
        active, candidates = run(at_once, progress) if run else _one_pass(model, *progress)
        runner.tick(passes, states["objective"][0] if len(starts) == 1 else None)

    states["stop"][model.degenerate(path[1], blocks)] = kernels.DEGENERATE
    return Ascent(
        path[1].copy(),
        states["objective"],
        states["iterations"],
        states["stop"],
        states["gap"],
        trace.histories() if trace.labels else [],
    )


def _one_pass(
    model: Model[Any],
    active: Ints,
    candidates: Floats,
    blocks: Ints,
    states: NDArray[Any],
    path: Floats,
    non_negative: Bools,
    trace: Floats,
    rules: kernels.Rules,
) -> tuple[Ints, Floats]:
    """Evaluate the active rows' candidates. Returns the rows still active, with their next ones."""
    in_blocks = blocks if len(active) == len(blocks) else blocks[active]
    statistics, objective = model.expect(candidates, in_blocks)
    updates = model.maximise(statistics, candidates, in_blocks)
    gaps = model.gap(statistics, candidates, in_blocks)
    evaluation = (
        np.ascontiguousarray(objective),
        np.ascontiguousarray(updates),
        _NO_GAPS if gaps is None else gaps,
    )
    still, proposals = kernels.advance(
        active, candidates, *evaluation, states, path, non_negative, trace, rules
    )
    if rules.acceleration == kernels.OWN_LEAP and (leaping := states["phase"][still] == kernels.LEAP).any():
        leaps = model.leap(statistics, candidates, in_blocks)
        proposals[leaping] = leaps[np.searchsorted(active, still[leaping])]
    return still, proposals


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
