"""Varied starting points. States may differ in their values, or only in when they hold, so both are tried."""

from collections.abc import Iterator

import numpy as np

from lateo.arrays import Floats
from lateo.families.family import Family
from lateo.families.partition import with_trace
from lateo.models.regrouping import merges

# A state starts from a window of rows whose length is drawn on a log scale between these.
_SHORTEST_WINDOW, _LONGEST_WINDOW = 10, 2000
# Most series stay in a state for some steps. Random transitions are lopsided, but drawn towards the shares.
_STAY, _LOPSIDED, _TOWARDS_SHARES = 0.8, 0.5, 0.2
# Each state hears a little of the others' windows, so that none starts with a zero or a collapsed variance.
_OVERHEARD = 0.02


def draw_start(family: Family, rng: np.random.Generator, restart: int) -> tuple[Floats, Floats, Floats]:
    """The initial and transition probabilities, and the family's parameters."""
    k, (turn, way) = family.components, divmod(restart, 3)
    shares, emissions = family.start(rng, restart - turn)
    if way == 0:
        transition = _sticky(shares, _STAY)
    elif way == 1:
        transition = (rng.dirichlet(np.full(k, _LOPSIDED), k) + _TOWARDS_SHARES * shares) / (
            1 + _TOWARDS_SHARES
        )
    else:
        longest = max(1, min(family.rows // k, _LONGEST_WINDOW))
        length = max(1, int(longest * min(1, _SHORTEST_WINDOW / longest) ** rng.random()))
        emissions = _from_windows(family, emissions, length, rng)
        transition = _sticky(np.full(k, 1 / k), 1 - 1 / (length + 1))
    return np.full(k, 1 / k), transition, emissions


def starts_from_states(family: Family, posteriors: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
    """As `draw_start`, from another fit's (state, row) `posteriors`, whose surplus states are merged."""
    k, ways = family.components, posteriors[None]
    while ways.shape[1] > k:
        ways = merges(ways[0], family.points)
    for members, emissions in zip(ways, family.from_members(with_trace(ways)), strict=True):
        # One more step of each sort keeps every transition possible.
        steps = members[:, :-1] @ members[:, 1:].T + 1
        yield np.full(k, 1 / k), steps / steps.sum(axis=1, keepdims=True), emissions


def _sticky(shares: Floats, stay: float) -> Floats:
    return stay * np.eye(len(shares)) + (1 - stay) * shares


def _from_windows(family: Family, emissions: Floats, length: int, rng: np.random.Generator) -> Floats:
    """Each state fitted to a stretch of rows. They are in order, which suits a left-to-right chain."""
    k = family.components
    firsts = np.sort(rng.integers(family.rows - length + 1, size=k))
    terms, weights = family.prepare(emissions[None]), np.eye(k) + _OVERHEARD / k
    statistics = [
        family.gather(terms, int(first), np.repeat(own[None, :, None], length, axis=2))
        for first, own in zip(firsts, weights, strict=True)
    ]
    fitted = family.maximise(np.sum(statistics, axis=0), emissions[None], np.zeros(family.size, np.bool_))[0]
    mixed: Floats = (1 - _OVERHEARD) * fitted + _OVERHEARD * emissions
    return mixed if np.isfinite(mixed).all() else emissions
