"""Transitions whose logs are linear in covariates: as odds in discrete time, or rates in continuous time."""

from abc import abstractmethod
from functools import cached_property
from typing import Self

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.em.segments import Segment
from lateo.families.part import Quantity
from lateo.models.power_kernels import exponentials, powers
from lateo.models.steps import Steps, kind_last, normalised
from lateo.models.transitions import Transitions, off_diagonal

# For each SD of a covariate. A steeper slope is on its way to infinity: the covariate parts the rows that
# make a move from those that do not.
_STEEPEST = 15
_RIDGE = 1e-10  # of a move's expected number, for a covariate that is constant where the move is possible
_LEAST = 1e-300  # EM could never revive a level that had underflowed
_STEPS_PER_OCTAVE = 4  # to which a trial rounds the times, so that few matrices serve all its rows


class LogLinear(Transitions):
    """First come the moves' levels, which hold where the covariates are 0, and then their slopes."""

    has_level: Bools
    """(from, to)"""

    def __init__(self, states: int, steps: Steps, names: list[str], scale: Floats) -> None:
        """The covariates in `steps` are the user's, centred and divided by `scale`."""
        self.states, self.steps, self.names, self.scale = states, steps, names, scale
        self.kinds, self._is_move = len(steps.gaps), ~np.eye(states, dtype=np.bool_)
        self._design = np.vstack([np.ones(self.kinds), steps.covariates])
        self._slopes = Segment("real", states * (states - 1) * len(names))

    @abstractmethod
    def log_baseline(self, parameters: Floats) -> Floats:
        """(vector, from, to): the log odds or log rates that the slopes add to."""

    @abstractmethod
    def counts(self, pairs: Floats, parameters: Floats) -> tuple[Floats, Floats]:
        """(vector, from, to, kind): the moves that the rows imply, and those that the parameters expect."""

    def constrained(self, levels: Floats) -> Floats:
        return levels

    def pack(self, probabilities: Floats, rows: float) -> Floats:
        return np.pad(probabilities[self.has_level.ravel()], (0, self._slopes.size))

    def maximise(self, statistics: Floats, parameters: Floats, fixed: Bools) -> Floats:
        """A step of a Poisson regression for each move. For probabilities, such regressions minorise Q."""
        levels, slopes = self.apart(parameters)
        with np.errstate(all="ignore"):
            made, expected = self.counts(kind_last(statistics), parameters)
            changes = _newton(made, expected, self._design)
            if (held := _is_steep(slopes) & (np.vecdot(slopes, changes[..., 1:]) > 0)).any():
                held |= held.any(axis=2, keepdims=True) & ~self._is_move
                changes[held] = 0
                changes[held, :1] = _newton(made[held], expected[held], self._design[:1])
            levels = np.where(levels == 0, 0, np.maximum(levels * np.exp(changes[..., 0]), _LEAST))
            slopes += changes[..., 1:] - changes[:, ~self._is_move, None, 1:]
            return self._joined(self.constrained(levels), slopes)

    def score(self, statistics: Floats, parameters: Floats) -> Floats:
        sums = np.subtract(*self.counts(kind_last(statistics), parameters)) @ self._design.T
        return self._joined(sums[..., 0] / self.apart(parameters)[0], sums[..., 1:])

    def at_limit(self, parameters: Floats) -> Bools:
        """A move that is impossible, or certain, has no slopes to estimate."""
        levels, slopes = self.apart(parameters[None])
        is_settled = (levels == 0) | (levels == 1) | _is_steep(slopes)
        return self._joined(levels == 0, np.broadcast_to(is_settled[..., None], slopes.shape)).ravel() > 0

    def permuted(self, parameters: Floats, order: Ints) -> Floats:
        moved = np.arange(len(order))[:, None, None], order[:, :, None], order[:, None]
        return self._joined(*(each[moved] for each in self.apart(parameters)))

    def intercepts(self, parameters: Floats, centre: Floats) -> Floats:
        """(vector, move): `log_baseline` where the user's covariates, whose `centre` is given, are 0."""
        logs = self.log_baseline(parameters) - self.apart(parameters)[1] @ (centre / self.scale)
        return np.asarray(logs[:, self._is_move])

    def apart(self, parameters: Floats) -> tuple[Floats, Floats]:
        """(vector, from, to) levels, and (vector, from, to, covariate) slopes. Staying has none."""
        levels = np.zeros((len(parameters), self.states, self.states))
        slopes, count = np.zeros((*levels.shape, len(self.names))), self.size - self._slopes.size
        levels[:, self.has_level] = parameters[:, :count]
        slopes[:, self._is_move] = parameters[:, count:].reshape(slopes[:, self._is_move].shape)
        return levels, slopes

    def named(self, level: str) -> list[Quantity]:
        levels = [(level, i, None, j) for i, j in np.argwhere(self.has_level).tolist()]
        slopes = [
            ("coefficient", i, name, j) for i, j in np.argwhere(self._is_move).tolist() for name in self.names
        ]
        return [
            Quantity(parameter, place, origin, column, to_component=target)
            for place, (parameter, origin, column, target) in enumerate([*levels, *slopes])
        ]

    @cached_property
    def units(self) -> tuple[Floats, Floats]:
        ones = np.ones((1, self.states, self.states))
        return np.zeros(self.size), self._joined(ones, ones[..., None] / self.scale)[0]

    def _tilted(self, parameters: Floats, covariates: Floats) -> Floats:
        """(vector, from, to, point): the logs of the levels, moved by the slopes."""
        levels, slopes = self.apart(parameters)
        with np.errstate(divide="ignore"):
            logs = np.log(levels)[..., None].repeat(covariates.shape[1], axis=3)
        for at, values in enumerate(covariates):
            logs += slopes[..., at, None] * values
        return logs

    def _joined(self, levels: Floats | Bools, slopes: Floats | Bools) -> Floats:
        return np.hstack([levels[:, self.has_level], slopes[:, self._is_move].reshape(len(levels), -1)])


class ByCovariates(LogLinear):
    """A multinomial logistic regression for each state, with staying as the reference."""

    def __init__(self, states: int, steps: Steps, names: list[str], scale: Floats) -> None:
        super().__init__(states, steps, names, scale)
        self.has_level, self.usual_gap = np.ones((states, states), np.bool_), steps.usual_gap
        self.segments = [*[Segment("simplex", states)] * states, self._slopes]
        self._has_gaps = steps.gaps[-1] > 1
        by_kind = 2e-8 * states**2 + 3e-9 * states**3 * self._has_gaps * int(steps.gaps[-1]).bit_length()
        self.seconds = 1e-4 + self.kinds * by_kind

    def matrices(self, parameters: Floats) -> Floats:
        chances = self._chances(parameters, self.steps.covariates)
        return (
            normalised(self.steps.spanned(powers, chances))
            if self._has_gaps
            else chances.transpose(0, 3, 1, 2)
        )

    def one_step(self, parameters: Floats, covariates: Floats) -> Floats:
        return self._chances(parameters, covariates).transpose(0, 3, 1, 2)

    def leaving(self, parameters: Floats) -> Floats:
        return np.asarray(off_diagonal(self.constrained(self.apart(parameters)[0])).sum(axis=2))

    def among(self, kinds: Ints) -> tuple[Self, Ints]:
        steps, kinds = Steps.of(self.steps.gaps[kinds], self.steps.covariates[:, kinds])
        return type(self)(self.states, steps, self.names, self.scale), kinds

    def log_baseline(self, parameters: Floats) -> Floats:
        logs = np.log(self.apart(parameters)[0])
        return np.asarray(logs - logs.diagonal(axis1=1, axis2=2)[:, :, None])

    def counts(self, pairs: Floats, parameters: Floats) -> tuple[Floats, Floats]:
        chances = self._chances(parameters, self.steps.covariates)
        made = (
            chances * self.steps.slopes(powers, chances, pairs)
            if self._has_gaps
            else np.ascontiguousarray(pairs)
        )
        return made, chances * made.sum(axis=2, keepdims=True)

    def constrained(self, levels: Floats) -> Floats:
        return np.asarray(levels / levels.sum(axis=2, keepdims=True))

    def quantities(self) -> list[Quantity]:
        return self.named("transition")

    def _chances(self, parameters: Floats, covariates: Floats) -> Floats:
        odds = self._tilted(parameters, covariates)
        odds -= odds.max(axis=2, keepdims=True)
        np.exp(odds, out=odds)
        odds /= odds.sum(axis=2, keepdims=True)
        return odds


class Rates(LogLinear):
    """A chain in continuous time. Any covariates multiply its rates (Marshall and Jones 1995)."""

    def __init__(self, states: int, steps: Steps, names: list[str], scale: Floats, usual_gap: float) -> None:
        """The times in `steps`, and the rates, are for a unit of `usual_gap` steps."""
        super().__init__(states, steps, names, scale)
        self.has_level, self.usual_gap = self._is_move, usual_gap
        self.segments = [Segment("positive", states * (states - 1)), self._slopes]
        self.seconds = 1e-4 + self.kinds * (2e-8 * states**2 + 2e-8 * states**3)

    def matrices(self, parameters: Floats) -> Floats:
        return normalised(
            self.steps.spanned(exponentials, self._generators(parameters, self.steps.covariates))
        )

    def one_step(self, parameters: Floats, covariates: Floats) -> Floats:
        times = np.full(covariates.shape[1], 1 / self.usual_gap)
        return normalised(
            self.steps._replace(gaps=times).spanned(exponentials, self._generators(parameters, covariates))
        )

    def leaving(self, parameters: Floats) -> Floats:
        return np.asarray(self.apart(parameters)[0].sum(axis=2) / self.usual_gap)

    def pack(self, probabilities: Floats, rows: float) -> Floats:
        """A move's probability in one step is taken for its rate."""
        return super().pack(probabilities, rows) * self.usual_gap

    def among(self, kinds: Ints) -> tuple[Self, Ints]:
        rounded = np.exp2((np.log2(self.steps.gaps) * _STEPS_PER_OCTAVE).round() / _STEPS_PER_OCTAVE)
        steps, kinds = Steps.of(rounded[kinds], self.steps.covariates[:, kinds])
        return type(self)(self.states, steps, self.names, self.scale, self.usual_gap), kinds

    def log_baseline(self, parameters: Floats) -> Floats:
        return np.log(self.apart(parameters)[0] / self.usual_gap)

    def counts(self, pairs: Floats, parameters: Floats) -> tuple[Floats, Floats]:
        generators = self._generators(parameters, self.steps.covariates)
        slopes, rates = (
            self.steps.slopes(exponentials, generators, pairs),
            generators * self._is_move[..., None],
        )
        # On the diagonal is the time spent in each state.
        return rates * slopes, rates * slopes[:, ~self._is_move, None]

    def quantities(self) -> list[Quantity]:
        return self.named("transition_rate")

    @cached_property
    def units(self) -> tuple[Floats, Floats]:
        offset, factor = super().units
        factor[: self.segments[0].size] /= self.usual_gap
        return offset, factor

    def _generators(self, parameters: Floats, covariates: Floats) -> Floats:
        """(vector, from, to, point). Without covariates, one point serves for all."""
        rates = np.exp(self._tilted(parameters, covariates if self.names else covariates[:, :1]))
        rates[:, ~self._is_move] = -rates.sum(axis=2)
        return rates


def _is_steep(slopes: Floats) -> Bools:
    return np.asarray((np.abs(slopes) > _STEEPEST).any(axis=3))


def _newton(made: Floats, expected: Floats, design: Floats) -> Floats:
    """Newton's steps for Poisson regressions over the last axis, each shortened so that it must gain.

    The length is Bach's (2010), and is exact where there is only an intercept.
    """
    information = np.stack([expected @ (design * term).T for term in design], axis=-1)
    totals = information[..., :1, :1]
    information = information + np.eye(len(design)) * (_RIDGE * totals + (totals < _LEAST))
    if not (is_finite := np.isfinite(information).all(axis=(-2, -1))).all():
        information[~is_finite] = np.eye(len(design))
    steps = np.linalg.solve(information, ((made - expected) @ design.T)[..., None])[..., 0]
    reach = np.maximum((steps @ design).max(axis=-1, keepdims=True), _RIDGE - 1)
    return np.asarray(steps * np.where(reach == 0, 1, np.log1p(reach) / reach))
