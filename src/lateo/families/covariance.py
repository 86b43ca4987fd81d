"""Covariance structures: where a Gaussian's covariances lie in its parameter vector, and how they are fitted.

That vector has every component's mean, and then the covariances. A covariance, and whatever is shaped like
one, has d rows if it is full and one row if it is diagonal.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from lateo.arrays import Bools, Floats, Ints
from lateo.em.segments import Segment, free_count, free_directions
from lateo.families import gaussian_kernels as kernels
from lateo.families.covariance_chart import Chart
from lateo.families.covariance_kernels import Shared, constrain
from lateo.families.schema import Structure


class Covariance:
    """A linear structure's entries share places: tied components do so, and so does a sphere's diagonal.

    In a curved one every component has its own places, and the M-step keeps them to the structure.
    """

    def __init__(self, structure: Structure, components: int, dimensions: int) -> None:
        self.structure, self.components, self.dimensions = structure, components, dimensions
        self.full = structure.shape == "full" and dimensions > 1
        self.curved = not structure.linear and components > 1
        self.shared = Shared(*(self.curved and letter == "E" for letter in structure.mclust))
        self.own_matrices = self.full and structure.mclust[1:] != "EE"
        """Whether a component's own shape or axes can be laid along a few rows."""
        sizes = {"full": dimensions * (dimensions + 1) // 2, "diagonal": dimensions, "spherical": 1}
        self._free = sizes[structure.shape]
        own = Segment("covariance" if self.full else "positive", self._free)
        self.segments = [
            Segment("real", components * dimensions),
            *[own] * (1 if structure.tied else components),
        ]
        self.size = sum(segment.size for segment in self.segments)

    def estimate(self, counts: Floats, means: Floats, scatters: Floats, old: Floats | None = None) -> Floats:
        """Parameters from each component's moments. One that has no rows keeps the `old` ones."""
        fallback = self.identity.repeat(len(counts), axis=0) if old is None else np.ascontiguousarray(old)
        parameters = kernels.estimate(counts, means, scatters, self.entries, fallback)
        if self.curved:
            constrain(parameters, counts, parameters if old is None else fallback, self.entries, self.shared)
        return parameters

    def gradient(self, by_entry: Floats, parameters: Floats) -> Floats:
        """(vector, place), from the gradient by each component's every entry."""
        size = parameters.shape[1]
        places = self.entries.ravel() + size * np.arange(len(by_entry))[:, None]
        return np.asarray(np.bincount(places.ravel(), by_entry.ravel(), parameters.size), float).reshape(
            -1, size
        )

    def directions(self, parameters: Floats, fixed: Bools) -> Floats:
        if not self._binds(fixed):
            return free_directions(self.segments, parameters, fixed)
        means = np.eye(self.components * self.dimensions)[:, ~fixed[: self.components * self.dimensions]]
        return np.asarray(block_diag(means, self._chart(parameters).tangents())[None])

    def curvature(self, parameters: Floats, gradient: Floats, fixed: Bools) -> Floats | None:
        if not self._binds(fixed):
            return None
        means = np.count_nonzero(~fixed[: self.components * self.dimensions])
        # An entry off the diagonal has one place for its two cells.
        by_cell = gradient[0, self.entries] * ((1 + np.eye(self.dimensions)) / 2 if self.full else 1)
        return np.asarray(block_diag(np.zeros((means, means)), self._chart(parameters).curvature(by_cell)))

    def parameter_count(self, fixed: Bools) -> int:
        count, d = free_count(self.segments, fixed), self.dimensions
        if self._binds(fixed):
            count -= (self.components - 1) * int(np.dot(self.shared, [1, d - 1, self._free - d]))
        return count

    def _binds(self, fixed: Bools) -> bool:
        return self.curved and not fixed[self.entries].all()

    def _chart(self, parameters: Floats) -> Chart:
        return Chart(parameters[0, self.entries], self.shared)

    @cached_property
    def entries(self) -> Ints:
        """(component, d or 1, d): the place of each covariance entry."""
        d = self.dimensions
        if self.full:
            larger, smaller = np.maximum(*np.indices((d, d))), np.minimum(*np.indices((d, d)))
            within = larger * (larger + 1) // 2 + smaller
        else:
            within = np.arange(d)[None] % self._free
        owners = np.zeros(self.components, np.int64) if self.structure.tied else np.arange(self.components)
        return np.asarray(self.components * d + self._free * owners[:, None, None] + within)

    @property
    def variances(self) -> Ints:
        """(component, column): the place of each."""
        return self.entries.diagonal(axis1=1, axis2=2) if self.full else self.entries[:, 0]

    @cached_property
    def places(self) -> Ints:
        """(component, its means and then its covariance's free entries)"""
        means = np.arange(self.components * self.dimensions).reshape(self.components, -1)
        return np.hstack([means, self.entries[:, :1, 0] + np.arange(self._free)])

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """The two columns of each entry that can vary, row by row of the upper triangle."""
        first, second = np.triu_indices(self.dimensions) if self.full else np.diag_indices(self.dimensions)
        return first, second

    @cached_property
    def identity(self) -> Floats:
        """One vector: every mean 0, and every covariance the identity."""
        parameters = np.zeros((1, self.size))
        parameters[0, self.entries] = self.shaped(np.eye(self.dimensions))
        return parameters

    def factorise(self, parameters: Floats) -> kernels.Terms:
        return kernels.factorise(np.ascontiguousarray(parameters), self.entries)

    def at_pairs(self, shaped: Floats | Ints) -> Floats | Ints:
        """(..., pair): the entries that can vary, of whatever is shaped like covariances."""
        return shaped[..., *self.pairs] if self.full else shaped[..., 0, :]

    def shaped(self, matrices: Floats) -> Floats:
        """(..., d, d) matrices, or just their diagonals as one row if that is all that the structure has."""
        return matrices if self.full else matrices.diagonal(axis1=-2, axis2=-1)[..., None, :]

    def dense(self, shaped: Floats) -> Floats:
        """The reverse of `shaped`."""
        return shaped if self.full else shaped * np.eye(self.dimensions)

    def outer(self, vectors: Floats) -> Floats:
        """Each vector times its own transpose, shaped like a covariance."""
        row = vectors[..., None, :]
        return np.asarray(row * (vectors[..., None] if self.full else row))
