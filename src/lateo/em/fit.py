"""Every start's outcome, and the choice among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Bools, Floats, Ints
from lateo.em.ascent import Ascent
from lateo.em.kernels import CONVERGED, DEGENERATE, ROUNDING
from lateo.em.model import Model
from lateo.em.settings import Settings
from lateo.records import History

# Starts tie if their objectives are this close while some parameter is this far apart.
_TIED_OBJECTIVE = 1e-6
_TIED_DISTANCE = 0.01


class Start(NamedTuple):
    """Where one start ended: its last stage's model, and (blocks, size) parameters."""

    model: Model[Any]
    parameters: Floats


@dataclass(frozen=True)
class Fit:
    """The best start for each block. Arrays are by block unless they say otherwise."""

    model: Model[Any]
    parameters: Floats
    objective: Floats
    iterations: Ints
    stops: Ints
    gap: Floats
    best_restart: Ints
    """Counts from 0."""
    tied: Bools
    """Other parameters fit as well. Left to the kind when each start has a model of its own."""
    starts: Sequence[Start]
    reached: Floats
    """(start, block): the objective that each start reached, or -inf if it was degenerate or set aside."""
    same_optimum: float
    history: list[History]

    @property
    def at_best(self) -> Bools:
        """(start, block)"""
        return np.asarray(self.reached > self.reached.max(axis=0) - self.same_optimum)

    @property
    def sound(self) -> Bools:
        return np.less(self.stops, DEGENERATE)


def choose(ended: Sequence[tuple[Model[Any], Ascent]], settings: Settings) -> Fit:
    """The best of these starts. Each ascent holds one or more of them, in order, with all their blocks."""
    blocks = ended[0][0].blocks

    def by_start(name: str, *shape: int) -> NDArray[Any]:
        arrays = [getattr(ascent, name) for _, ascent in ended]
        return (np.concatenate(arrays) if len(arrays) > 1 else arrays[0]).reshape(-1, blocks, *shape)

    objective, iterations, stops, gap = map(by_start, ("objective", "iterations", "stops", "gap"))
    starts = [
        Start(model, parameters)
        for model, ascent in ended
        for parameters in ascent.parameters.reshape(-1, blocks, model.size)
    ]
    reached = np.where(stops < DEGENERATE, objective, -np.inf)
    rounding = (
        10 * ROUNDING * max(ended[0][0].observations, np.abs(reached[reached > -np.inf]).max(initial=0))
    )
    # Within the tolerance, a start that converged is worth more than one that ran out of iterations.
    best = (reached + (stops == CONVERGED) * (settings.tolerance + rounding)).argmax(axis=0)
    chosen = best, np.arange(blocks)
    model = starts[best[0]].model
    if all(other is model for other, _ in ended):
        unordered = by_start("parameters", model.size)
        ordered = model.canonical(unordered.reshape(-1, model.size)).reshape(unordered.shape)
        parameters = ordered[chosen]
        level = (stops == CONVERGED) & (reached > objective[chosen] - _TIED_OBJECTIVE)
        tied = (level & (np.abs(ordered - parameters).max(axis=2) > _TIED_DISTANCE)).any(axis=0)
    else:
        parameters, tied = model.canonical(starts[best[0]].parameters), np.zeros(blocks, np.bool_)
    return Fit(
        model,
        parameters,
        objective[chosen],
        iterations[chosen],
        stops[chosen],
        gap[chosen],
        best,
        tied,
        starts,
        reached,
        settings.same_optimum + rounding,
        [history for _, ascent in ended for history in ascent.history],
    )
