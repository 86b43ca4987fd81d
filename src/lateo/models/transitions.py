"""How a Markov chain passes from one row's state to the next one's."""

from abc import abstractmethod
from typing import Self

import numpy as np

from lateo.arrays import Bools, Floats, Ints
from lateo.families.part import Part, Quantity
from lateo.families.proportions import Dirichlet, Proportions
from lateo.models.power_kernels import powers
from lateo.models.steps import Steps, kind_last, normalised

_STRIDE = 3  # the ratio of each longer M-step that is tried to the one before


class Transitions(Part):
    """A matrix for each kind of step, such as each distance. The statistics are counts, shaped like those."""

    kinds: int = 1
    usual_gap: float = 1.0
    """How many steps lie between most rows."""
    seconds: float = 0.0
    """Roughly what it adds to an iteration."""

    @abstractmethod
    def matrices(self, parameters: Floats) -> Floats:
        """(vector, kind of step, from, to)"""

    def pack(self, probabilities: Floats, rows: float) -> Floats:
        """The parameters after so many steps by this matrix, which is given row by row."""
        raise NotImplementedError

    def one_step(self, parameters: Floats, covariates: Floats) -> Floats:
        """(vector, point, from, to), at these (covariate, point) values."""
        raise NotImplementedError

    def leaving(self, parameters: Floats) -> Floats:
        """(vector, state): one over the mean stay, where the covariates are 0."""
        raise NotImplementedError

    def among(self, kinds: Ints) -> tuple[Self, Ints]:
        """Transitions that cost less, for a trial on steps of these kinds; and the steps' new kinds."""
        return self, kinds


class Homogeneous(Proportions, Transitions):
    """One free matrix for every step."""

    def __init__(self, states: int, prior: Dirichlet | None = None) -> None:
        super().__init__(states, states, prior)
        self.places = np.arange(states**2).reshape(states, states)

    def matrices(self, parameters: Floats) -> Floats:
        return self.probabilities(parameters)[:, None]

    def one_step(self, parameters: Floats, covariates: Floats) -> Floats:
        """Under a prior, the posterior means."""
        return normalised(parameters[:, self.places, None]).repeat(covariates.shape[1], axis=1)

    def leaving(self, parameters: Floats) -> Floats:
        return np.asarray(off_diagonal(self.one_step(parameters, np.empty((0, 1)))[:, 0]).sum(axis=2))

    def permuted(self, parameters: Floats, order: Ints) -> Floats:
        sources = self.places[order[:, :, None], order[:, None]].reshape(parameters.shape)
        return np.take_along_axis(parameters, sources, axis=1)

    def quantities(self) -> list[Quantity]:
        return [
            Quantity("transition", int(place), origin, to_component=target)
            for (origin, target), place in np.ndenumerate(self.places)
        ]


class Gapped(Homogeneous):
    """One free matrix, to the power of the number of steps between two rows."""

    def __init__(self, states: int, steps: Steps, prior: Dirichlet | None = None) -> None:
        """The first kind of step has a gap of 1."""
        super().__init__(states, prior)
        self.steps, self.kinds, self.usual_gap = steps, len(steps.gaps), steps.usual_gap
        mean_gap = float(steps.gaps @ steps.rows / steps.rows.sum())
        self._strides = float(_STRIDE) ** np.arange(1 + int(np.log(mean_gap) / np.log(_STRIDE)))
        self.seconds = 3e-5 + int(steps.gaps[-1]).bit_length() * self.kinds * 3e-9 * states**3

    def matrices(self, parameters: Floats) -> Floats:
        spanned = self.steps.spanned(powers, self.probabilities(parameters)[..., None])
        return spanned.transpose(0, 3, 1, 2) if self.prior else normalised(spanned)

    def maximise(self, statistics: Floats, parameters: Floats, fixed: Bools) -> Floats:
        """The steps within long gaps echo the old matrix and hold EM back, so longer strides are tried."""
        plain = super().maximise(self._single_steps(statistics, parameters), parameters, fixed)
        if self.prior or len(self._strides) == 1:
            return plain
        with np.errstate(all="ignore"):
            ratios = np.where(parameters > 0, plain / parameters, 1)
            old = np.tile(parameters, (len(self._strides), 1))
            trials = super().maximise(old * np.vstack(ratios ** self._strides[:, None, None]), old, fixed)
            matrices = self.matrices(trials).reshape(-1, *statistics.shape)
            heights = np.where(statistics > 0, statistics * np.log(matrices), 0).sum(axis=(2, 3, 4))
        best = np.nan_to_num(heights, nan=-np.inf).argmax(axis=0)
        return np.asarray(trials.reshape(-1, *parameters.shape)[best, np.arange(len(parameters))])

    def score(self, statistics: Floats, parameters: Floats) -> Floats:
        return super().score(self._single_steps(statistics, parameters), parameters)

    def _single_steps(self, pairs: Floats, parameters: Floats) -> Floats:
        """The expected transitions of one step, given those between rows."""
        matrix = self.probabilities(parameters)
        return np.asarray(matrix * self.steps.slopes(powers, matrix[..., None], kind_last(pairs)).sum(axis=3))


def off_diagonal(matrices: Floats) -> Floats:
    """With zeros on the diagonal of the last two axes."""
    return np.asarray(matrices * (1 - np.eye(matrices.shape[-1])))
