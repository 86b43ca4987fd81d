"""How a genome passes between copy-number states."""

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.em.segments import Segment
from lateo.families.part import Quantity
from lateo.kinds.cnv.states import States
from lateo.models.smoothing import RESTART, Moves
from lateo.models.transitions import Transitions

# Rates of entry and exit are per typical spacing. A state that could be left at once would do no more than
# absorb outliers.
MOST_RATES = np.array([0.05, 0.2])
# Imagined data: changes into and out of an altered state, in so many spacings.
_PRIOR_CHANGES, _PRIOR_SPACINGS = np.array([0.1, 2.0]), np.array([100.0, 100.0])
# Distances are rounded to within 9%, and kept within these octaves of the typical one.
_STEPS_PER_OCTAVE, _SHORTEST_OCTAVE, _LONGEST_OCTAVE = 4, -6, 24


class ByDistance(Transitions):
    """Over a distance d, a state with rate r is left with probability (1 − e^(−2rd)) / 2.

    So even a long gap leaves it an even chance. The base state has one rate, and the others share one.
    """

    segments = (Segment("positive", 2),)

    def __init__(self, states: States, distances: Floats, spacing: float) -> None:
        """`distances` are in units of `spacing` bases."""
        self.states, self.distances, self.kinds = states, distances, len(distances)
        self.units = np.zeros(2), np.full(2, 1e6 / spacing)  # per megabase
        self._stay = np.eye(len(states.shares))

    def matrices(self, parameters: Floats) -> Floats:
        leaving = -np.expm1(-2 * self._reach(parameters))[:, :, self.states.altered.astype(int), None] / 2
        return np.asarray(leaving * self.states.destinations + (1 - leaving) * self._stay)

    def maximise(self, statistics: Floats, parameters: Floats, fixed: Bools) -> Floats:
        (stays, leaves), reach = self._stays_and_leaves(statistics), self._reach(parameters)
        # Leaving is an odd number of Poisson events and staying an even one. Their expected numbers:
        events = (reach * (leaves / np.tanh(reach) + stays * np.tanh(reach))).sum(axis=1)
        exposure = ((leaves + stays) * self.distances[:, None]).sum(axis=1)
        return np.asarray(np.minimum((events + _PRIOR_CHANGES) / (exposure + _PRIOR_SPACINGS), MOST_RATES))

    def score(self, statistics: Floats, parameters: Floats) -> Floats:
        (stays, leaves), tanh = self._stays_and_leaves(statistics), np.tanh(self._reach(parameters))
        by_reach = leaves * (1 / tanh - 1) + stays * (tanh - 1)
        of_prior = _PRIOR_CHANGES / parameters - _PRIOR_SPACINGS
        return np.asarray((by_reach * self.distances[:, None]).sum(axis=1) + of_prior)

    def log_prior(self, parameters: Floats) -> Floats:
        """Up to a constant."""
        return np.asarray((_PRIOR_CHANGES * np.log(parameters) - _PRIOR_SPACINGS * parameters).sum(axis=1))

    def at_limit(self, parameters: Floats) -> Bools:
        return np.asarray(parameters >= MOST_RATES)

    def quantities(self) -> list[Quantity]:
        return [Quantity("entry_rate", 0), Quantity("exit_rate", 1)]

    def _reach(self, parameters: Floats) -> Floats:
        """(vector, distance, [neutral, altered]): rate × distance."""
        return parameters[:, None] * self.distances[:, None]

    def _stays_and_leaves(self, counts: Floats) -> list[Floats]:
        """Each is shaped like `_reach`."""
        groups = np.column_stack([~self.states.altered, self.states.altered]).astype(np.float64)
        return [(counts * marked).sum(axis=3) @ groups for marked in (self._stay, 1 - self._stay)]


def moves_between(chromosome: Ints, middles: Floats) -> tuple[Moves, Floats, float]:
    """Distances are rounded on a log scale, so that a few transition matrices serve every bin."""
    within, gaps = np.diff(chromosome) == 0, np.abs(np.diff(middles))
    positive = gaps[within & (gaps > 0)]
    spacing = float(np.median(positive)) if len(positive) else 1.0
    octaves = np.log2(np.clip(gaps / spacing, 2.0**_SHORTEST_OCTAVE, 2.0**_LONGEST_OCTAVE)) - _SHORTEST_OCTAVE
    steps = np.rint(octaves * _STEPS_PER_OCTAVE).astype(np.int64)
    used = np.bincount(steps[within], minlength=steps.max() + 1) > 0
    moves = np.full(len(middles), RESTART, np.uint32)
    moves[1:][within] = used.cumsum()[steps[within]]
    return moves, 2.0 ** (np.flatnonzero(used) / _STEPS_PER_OCTAVE + _SHORTEST_OCTAVE), spacing
