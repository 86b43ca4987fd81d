"""A hidden Markov chain: an initial distribution, transitions, and any family."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Bools, Floats, Ints
from lateo.em.model import Screening
from lateo.em.runner import tick
from lateo.families.family import Family
from lateo.families.part import Part, Quantity
from lateo.families.proportions import Proportions
from lateo.models import smoothing
from lateo.models.chain_starts import draw_start, starts_from_states
from lateo.models.composite import Composite, Statistics
from lateo.models.smoothing import RESTART, Emit, Moves
from lateo.models.stretches import STRETCH_ROWS, subsample
from lateo.models.transitions import Transitions
from lateo.models.weights import Weights

# Transitions settle later than a mixture's weights, and each rests only on the few rows that make it.
_TRIAL_STEPS, _FEWEST_TRIAL_ROWS, _TRIAL_ROWS_PER_PARAMETER = 40, 12_000, 100
# Starts by default: six for each state in each of the three ways. The budget is in trial rows × parameters,
# and takes a core a second or two.
_STARTS_PER_STATE, _BUDGET = 18, 20_000_000
# They keep trials off the boundary, where EM would stick to its first guess of a zero.
_TRIAL_PSEUDOCOUNT = 0.1
_REOPENED_RATE = 1e-4  # for a usual gap, as for a probability


@dataclass(frozen=True, eq=False, kw_only=True)
class MarkovChain(Composite):
    initial: Weights
    transitions: Transitions
    moves: Moves
    """What leads to each row: `RESTART`, or the kind of step, counting from 1. The number after the last kind
    resumes a subsample in mid-sequence, where every state is as likely."""
    unobserved: int = 0
    """How many rows have no value."""
    stands_for: float = 1.0
    """For a subsample, how many rows of the whole each of its own counts for."""
    representative: bool = True
    pseudocount: float = 0.0
    """Added to the count of every probability."""

    @property
    def parts(self) -> Sequence[Part]:
        return self.initial, self.transitions, self.family

    def start(self, rng: np.random.Generator, restart: int) -> Floats:
        return self._from_rows(*draw_start(self.family, rng, restart))

    def neighbours(self, parameters: Floats, into: Self | None = None) -> Floats | None:
        """For a long series, starts for a rival with no more states: this fit's, merged if need be."""
        if into is None or self.is_cheap or into.held is not None:
            return None
        family = into.family
        if family.components > self.family.components or type(family).from_members is Family.from_members:
            return None
        posteriors = self.posteriors(parameters)[0]
        return np.array([into._from_rows(*each) for each in starts_from_states(family, posteriors)])

    def pack(self, initial: Floats, transition: Floats, emissions: Floats) -> Floats:
        sequences = self.stands_for * self._sequences
        steps = self.transitions.pack(transition.ravel(), self.observations - sequences)
        parameters = self.joined([self.initial.pack(initial, sequences), steps, emissions])
        return parameters if self.held is None else self.normalised(parameters[None]).ravel()

    def expect(self, parameters: Floats, datasets: Ints) -> tuple[Statistics, Floats]:
        # The checks that follow a fit ask again about the point at which it stopped.
        key, latest = parameters.tobytes(), self._latest[0]
        if latest is None or latest[0] != key:
            with np.errstate(all="ignore"):
                self._latest[0] = latest = key, self._expect(parameters)
        return latest[1]

    def maximise(self, statistics: Statistics, parameters: Floats) -> Floats:
        if extra := self.pseudocount * self.stands_for:
            # Of the kinds of step, only the first is made by the matrix itself.
            extras = np.array(extra), extra * np.eye(self.transitions.kinds, 1)[:, :, None], np.array(extra)
            by_part = zip(self.parts, statistics, extras, strict=True)
            statistics = [sums + own if _takes_pseudocounts(part) else sums for part, sums, own in by_part]
        return super().maximise(statistics, parameters)

    def visits(self, parameters: Floats) -> Floats:
        firsts, steps, _ = self.expect(parameters, np.zeros(len(parameters), np.int64))[0]
        return np.asarray((firsts + steps.sum(axis=(1, 2))) / self.stands_for)

    def steps_from(self, parameters: Floats) -> Floats:
        """As `visits`, without the rows that end a sequence."""
        return np.asarray(self.expect(parameters, np.zeros(len(parameters), np.int64))[0][1].sum(axis=(1, 3)))

    def posteriors(self, parameters: Floats) -> tuple[Floats, float]:
        """The (state, row) probabilities under one vector, and the log-likelihood."""
        in_logs = not self.family.bounded_densities
        emit = self._emitter(self._terms(parameters[None]), in_logs)
        found, total = smoothing.state_probabilities(
            self.moves, self._matrices(parameters[None])[0], emit, in_logs
        )
        return found, total + self._log_jacobian

    def quantities(self) -> list[Quantity]:
        """The family's come first, and the initial distribution last."""
        ends = self.initial.size, self.initial.size + self.transitions.size
        return sorted(super().quantities(), key=lambda each: -bisect_right(ends, each.place))

    def viterbi(self, parameters: Floats, rows: int | None = None) -> tuple[NDArray[np.uint8], float]:
        """The most probable path through all rows or the first few, and its log joint probability."""
        emit = self._emitter(self._terms(parameters[None]), in_logs=True)
        path, log_joint = smoothing.viterbi(self.moves[:rows], self._matrices(parameters[None])[0], emit)
        return path, log_joint + self._log_jacobian

    def resample(self, rng: np.random.Generator, parameters: Floats) -> Self:
        """Parametric: new sequences of the same lengths, with the same cells missing."""
        path = smoothing.random_path(rng, self.moves, self._matrices(parameters)[0]).astype(np.int64)
        return replace(self, family=self.family.simulate(rng, self.split(parameters)[-1][0], path))

    def trial(self, rng: np.random.Generator, rows: int | None) -> Self:
        smoothed = replace(self, pseudocount=_TRIAL_PSEUDOCOUNT)
        if rows is None:
            return smoothed._led_by(self.moves)
        taken, representative = subsample(self.family, rng, rows)
        sample = smoothed.on_stretches(taken, self.family.take(taken))
        return replace(sample, stands_for=self.rows / len(taken), representative=representative)

    def on_stretches(self, rows: Ints, family: Family) -> Self:
        """This model of whole stretches, laid end to end. `family` is of their rows."""
        model = replace(self, family=family)._led_by(self.moves[rows])
        firsts = model.moves[::STRETCH_ROWS]
        firsts[firsts != RESTART] = model.transitions.kinds + 1
        return model

    def predictions(self, parameters: Floats) -> Floats:
        """The (state, row) probabilities under one vector, given only the rows before each."""
        emit = self._emitter(self._terms(parameters[None]), in_logs=True)
        return smoothing.predictions(self.moves, self._matrices(parameters[None])[0], emit)

    def reopened(self, parameters: Floats) -> Floats:
        return super().reopened(np.where(self.may_vanish & (parameters == 0), _REOPENED_RATE, parameters))

    @cached_property
    def may_vanish(self) -> Bools:
        """So may a rate of transition."""
        marks = self.probabilities.copy()
        self.split(marks)[1][:] = self.split(self.non_negative)[1] & (not self.variational)
        return marks

    @cached_property
    def observations(self) -> float:  # type: ignore[override]
        return self.rows * self.stands_for

    @property
    def sample_size(self) -> float:
        return self.rows - self.unobserved

    @property
    def is_cheap(self) -> bool:
        """Transitions that depend on gaps or covariates cost more than all the rows of a short series."""
        return super().is_cheap and not self.transitions.seconds

    @cached_property
    def seconds_per_step(self) -> float:  # type: ignore[override]
        # Measured: the recursions' cost for each row, state and transition, and then the family's.
        states = self.family.components
        per_row = 1.2e-8 + 2e-9 * states + 8e-10 * states**2 + self.family.seconds_per_row
        return 2e-6 + self.transitions.seconds + self.rows * per_row

    @cached_property
    def screening(self) -> Screening | None:  # type: ignore[override]
        if self.family.components == 1:
            return None
        screening = Screening(_TRIAL_STEPS, max(_FEWEST_TRIAL_ROWS, _TRIAL_ROWS_PER_PARAMETER * self.size))
        # Unusual stretches may upset the ranking, so starts are then finished however far they trail.
        return screening if self.representative else screening._replace(margin=np.inf)

    @property
    def restarts(self) -> int:
        return self.starts_within(_BUDGET, _STARTS_PER_STATE, _STARTS_PER_STATE)

    @cached_property
    def _smoothed(self) -> Bools:
        marks = [_takes_pseudocounts(part) for part in self.parts]
        return np.asarray(self.probabilities & np.repeat(marks, [part.size for part in self.parts]))

    @cached_property
    def _sequences(self) -> int:
        return int(np.count_nonzero(self.moves == RESTART))

    @cached_property
    def _log_jacobian(self) -> float:
        return self.family.log_jacobian()

    @cached_property
    def _latest(self) -> list[tuple[bytes, tuple[Statistics, Floats]] | None]:
        return [None]

    def _from_rows(self, initial: Floats, between_rows: Floats, emissions: Floats) -> Floats:
        share = 1 / self.transitions.usual_gap
        return self.pack(initial, share * between_rows + (1 - share) * np.eye(len(initial)), emissions)

    def _led_by(self, moves: Moves) -> Self:
        """For a trial, on rows that these of its moves lead to."""
        transitions, kinds = self.transitions.among(np.maximum(moves, 1).astype(np.int64) - 1)
        return replace(
            self,
            transitions=transitions,
            moves=np.where(moves == RESTART, RESTART, kinds + 1).astype(np.uint32),
        )

    def _terms(self, parameters: Floats) -> Any:
        return self.family.prepare(self.split(parameters)[-1])

    def _matrices(self, parameters: Floats) -> Floats:
        """(vector, move, from, to)"""
        (initial, transitions, _), states = self.split(parameters), self.family.components
        matrices = np.empty((len(parameters), self.transitions.kinds + 2, states, states))
        matrices[:, RESTART] = self.initial.chances(initial, range(1)).mT
        matrices[:, 1:-1], matrices[:, -1] = self.transitions.matrices(transitions), 1 / states
        return matrices

    def _emitter(self, terms: Any, in_logs: bool) -> Emit:
        fill = self.family.log_densities if in_logs else self.family.densities

        def emit(first: int, out: Floats) -> None:
            tick()
            fill(terms, first, out)

        return emit

    def _expect(self, parameters: Floats) -> tuple[Statistics, Floats]:
        family, terms, in_logs = self.family, self._terms(parameters), not self.family.bounded_densities
        smoothed = smoothing.smooth(
            self.moves,
            self._matrices(parameters),
            self._emitter(terms, in_logs),
            lambda first, last, posteriors: family.gather(terms, first, posteriors),
            family.least_chunk,
            in_logs,
        )
        objective = smoothed.log_likelihood + self._log_jacobian
        if self.pseudocount:
            objective += self.pseudocount * np.log(parameters[:, self._smoothed]).sum(axis=1)
        pairs, emissions = self.stands_for * smoothed.pairs, self.stands_for * sum(smoothed.collected)
        statistics = pairs[:, RESTART].sum(axis=1), pairs[:, 1:-1], np.asarray(emissions)
        return statistics, self.stands_for * objective + self.log_prior(parameters)


def _takes_pseudocounts(part: Part) -> bool:
    return isinstance(part, Proportions) and not part.variational
