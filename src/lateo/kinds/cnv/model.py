"""The copy-number model: a Markov chain whose states each have a meaning of their own."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lateo.arrays import Bools, Floats
from lateo.kinds.cnv.levels import PURITY, RESPONSE
from lateo.kinds.cnv.schema import CnvOptions, CnvStart
from lateo.kinds.cnv.signals import NOISE, OUTLIERS, REGULAR, SPREAD, Signals
from lateo.kinds.cnv.track import Track
from lateo.kinds.cnv.transitions import MOST_RATES, ByDistance
from lateo.models.chain import MarkovChain
from lateo.models.weights import Known

# Starts expect ten changes of fifty bins each, and no more than one change in a thousand bins.
_FIRST_CHANGES, _MOST_FIRST_ENTRY, _FIRST_EXIT = 10, 1e-3, 0.02


@dataclass(frozen=True, eq=False, kw_only=True)
class CopyNumber(MarkovChain):
    family: Signals

    @classmethod
    def of(cls, track: Track, freedom: int, options: CnvOptions, noise: float = np.nan) -> Self:
        """Any `noise` is held."""
        states, solution = track.levels.states, track.levels.solution
        family, transitions = Signals(track, freedom), ByDistance(states, track.distances, track.spacing)
        held, is_purity_known = np.full(family.size, np.nan), solution.is_germline or bool(options.purity)
        held[NOISE] = noise
        if is_purity_known:
            held[PURITY] = solution.purity
        # Ratios alone cannot give both. Beside allele fractions, the survey has said if they are compressed.
        if options.response or (solution.response == 1 and not is_purity_known):
            held[RESPONSE] = solution.response
        if not track.alleles:
            held[SPREAD] = family.start(np.random.default_rng(0), 0)[1][SPREAD]
        held = np.r_[np.full(transitions.size, np.nan), held]
        return cls(
            family=family,
            held=held,
            initial=Known(states.initial),
            transitions=transitions,
            moves=track.moves,
        )

    def start(self, rng: np.random.Generator, restart: int) -> Floats:
        rates = np.array([min(_FIRST_CHANGES / self.rows, _MOST_FIRST_ENTRY), _FIRST_EXIT])
        return self.joined([rates, self.family.start(rng, restart)[1]])

    def given_start(self, given: CnvStart) -> Floats:
        """The first start, with what the user gave in place of its own values."""
        parameters, (offset, factor) = self.start(np.random.default_rng(0), 0), self.units
        for name, place, *_ in self.quantities():
            if (value := getattr(given, name, None)) is not None and not self.fixed[place]:
                parameters[place] = (value - offset[place]) / factor[place]
        _, rates, own = self.split(parameters)
        rates[:], own[REGULAR] = np.minimum(rates, MOST_RATES), 1 - own[OUTLIERS]
        return parameters

    def on(self, track: Track) -> Self:
        """This model of other bins of its sample."""
        return replace(self, family=Signals(track, self.family.freedom), moves=track.moves)

    def canonical(self, parameters: Floats) -> Floats:
        return parameters

    def rows_behind(self, parameters: Floats) -> None:
        return None

    @cached_property
    def screening(self) -> None:  # type: ignore[override]
        """The survey has already tried the starts that matter."""
        return None

    @cached_property
    def may_vanish(self) -> Bools:
        """The prior keeps outliers possible."""
        return np.zeros(self.size, np.bool_)
