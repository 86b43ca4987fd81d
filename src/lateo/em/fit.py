"""Every start's outcome, and the choice among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Bools, Floats, Ints
from lateo.em.ascent import Ascent
from lateo.em.kernels import DEGENERATE
from lateo.em.model import Model
from lateo.em.ranking_kernels import rank
from lateo.em.settings import Settings
from lateo.records import History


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
    first, blocks = ended[0][0], ended[0][0].blocks

    def by_row(name: str) -> NDArray[Any]:
        return np.concatenate([getattr(ascent, name) for _, ascent in ended])

    objective, iterations, stops, gap = map(by_row, ("objective", "iterations", "stops", "gap"))
    starts = [
        Start(model, parameters)
        for model, ascent in ended
        for parameters in ascent.parameters.reshape(-1, blocks, model.size)
    ]
    alike = all(model is first for model, _ in ended)
    ordered = (
        np.ascontiguousarray(first.canonical(by_row("parameters"))) if alike else np.empty((len(stops), 0))
    )
    scales = float(first.observations), float(settings.tolerance)
    reached, rows, tied, rounding = rank(objective, stops, ordered, blocks, *scales)
    best = rows // blocks
    model, own = starts[best[0]]
    return Fit(
        model,
        ordered[rows] if alike else model.canonical(own),
        objective[rows],
        iterations[rows],
        stops[rows],
        gap[rows],
        best,
        tied,
        starts,
        reached.reshape(-1, blocks),
        settings.same_optimum + rounding,
        [history for _, ascent in ended for history in ascent.history],
    )
