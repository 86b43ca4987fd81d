"""Standard errors from the observed information, by Oakes' identity (1999, JRSS B 61:479)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lateo.arrays import Bools, Floats
from lateo.em.model import VectorModel
from lateo.em.runner import Runner
from lateo.lazy import lazy

# Central differences are free where only the score changes. Where each point costs an E-step they are
# one-sided, and this shorter step balances their truncation against rounding, at about 1e-7.
_STEP, _ONE_SIDED_STEP = 1e-5, 1e-7
# A direction is flat if it keeps less than this share of the complete information, and a saddle's if the
# share is clearly negative. A quantity is not identified if more than a trace of it lies along one.
_FLAT, _SADDLE, _LOADING = 1e-5, -1e-3, 1e-4
# With fewer, Student's t has no variance, and its intervals say nothing.
_LEAST_FREEDOM = 2


class Diagnosis(NamedTuple):
    """By data set."""

    missing_information: Floats
    """The largest fraction, which is EM's rate of convergence."""
    not_identified: Bools
    on_saddle: Bools


@dataclass(frozen=True)
class Information:
    """The observed information of each data set, diagonalised against the complete information."""

    axes: Floats
    """(data set, parameter, axis): directions along which the complete information is the identity."""
    observed_share: Floats
    """(data set, axis): the fraction of the complete information that the data hold along each axis."""

    def diagnosis(self) -> Diagnosis:
        missing = np.where(self.axes.any(axis=(1, 2)), np.minimum(1 - self._least_share, 1), np.nan)
        return Diagnosis(missing, np.asarray(self.not_identified().any(axis=1)), self._least_share < _SADDLE)

    def freedom(self, rows: Floats) -> Floats:
        """Degrees of freedom for one data set: each estimate's rows, times the share that is observed.

        The share is averaged over the directions that the estimate's variance comes from. The smaller it is,
        the more the estimate is tied to the others, and its rows are taken that much nearer to the fewest.
        """
        shares = self.observed_share[0]
        inverse = 1 / np.where(shares > _FLAT, shares, np.inf)
        variances = self.axes[0] ** 2 * inverse
        with np.errstate(invalid="ignore", over="ignore"):
            observed = variances.sum(axis=1) / (variances @ inverse)
        freedom: Floats = observed * (observed * rows + (1 - observed) * rows.min())
        return np.fmax(freedom, _LEAST_FREEDOM)

    def not_identified(self) -> Bools:
        """(data set, parameter)"""
        if self._least_share.min(initial=1) >= _FLAT:
            return np.zeros(self.axes.shape[:2], np.bool_)
        squares = self.axes**2
        along_flat = (squares @ (self.observed_share < _FLAT)[:, :, None].astype(float))[:, :, 0]
        return np.asarray(along_flat > _LOADING * squares.sum(axis=2))

    def errors(self) -> Floats:
        """(data set, parameter); NaN for what is fixed, on a boundary or not identified."""
        variances = (self._root**2).sum(axis=2)
        return np.sqrt(np.where((variances > 0) & ~self.not_identified(), variances, np.nan))

    def widening(self) -> Floats:
        """(data set, parameter): the errors over what they would be if nothing were hidden."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self.errors() / np.sqrt((self.axes**2).sum(axis=2)))

    def covariance(self) -> Floats:
        """(data set, parameter, parameter); NaN where `errors` is."""
        root = np.where(np.isnan(self.errors())[:, :, None], np.nan, self._root)
        return root @ root.mT if root.shape[2] else np.full(root.shape[:2] + root.shape[1:2], np.nan)

    @lazy
    def _least_share(self) -> Floats:
        return np.asarray(self.observed_share.min(axis=1, initial=1))

    @lazy
    def _root(self) -> Floats:
        # Flat axes are left out. That is right only for quantities that do not move along them.
        return (
            self.axes / np.sqrt(np.where(self.observed_share < _FLAT, np.inf, self.observed_share))[:, None]
        )


def observed_information(model: VectorModel[Any], parameters: Floats, runner: Runner) -> Information:
    """At a fit's (data set, size) parameters. Zeros are held, so the errors are conditional on them."""
    directions = model.directions(parameters)
    closed_form = model.information(parameters)
    if closed_form is None:
        complete, missing = oakes(model, parameters, directions, runner)
    else:
        complete, missing = (directions.mT @ matrix @ directions for matrix in closed_form)
    return diagonalise(complete - model.curvature(parameters), missing, directions)


def oakes(
    model: VectorModel[Any], parameters: Floats, directions: Floats, runner: Runner
) -> tuple[Floats, Floats]:
    """The complete and the missing information along `directions`, by differences of the score."""
    datasets = np.arange(model.datasets)
    statistics = model.expect(parameters, datasets)[0]
    score = model.score(statistics, parameters)

    def differentiate(index: int) -> Floats:
        below, above, near = (
            parameters + step * directions[:, :, index] for step in (-_STEP, _STEP, _ONE_SIDED_STEP)
        )
        by_parameters = [model.score(statistics, moved) for moved in (below, above)]
        by_statistics = model.score(model.expect(near, datasets)[0], parameters)
        runner.tick()
        # The score of a probability at zero is undefined, and no direction moves it.
        with np.errstate(invalid="ignore"):
            slopes = [np.subtract(*by_parameters) / (2 * _STEP), (by_statistics - score) / _ONE_SIDED_STEP]
        return np.where(directions.any(axis=2), slopes, 0)

    slopes = np.zeros((2, *directions.shape))
    if count := directions.shape[2]:
        slopes = np.stack(
            runner.round("standard errors", differentiate, count, model.information_seconds), axis=3
        )
    projected = directions.mT @ slopes
    complete, missing = (projected + projected.mT) / 2
    return complete, missing


def diagonalise(complete: Floats, missing: Floats, directions: Floats) -> Information:
    identity = np.eye(directions.shape[2])
    absent = ~directions.any(axis=1, keepdims=True) * identity
    # Whatever cannot be computed counts as no information, and so as not identified.
    known = np.isfinite(complete + missing)
    complete, missing = np.where(known, complete, 0) + absent, np.where(known, missing, 0)
    diagonal = np.abs(complete.diagonal(axis1=1, axis2=2))
    balance = np.where(diagonal > 0, diagonal, 1)[:, :, None] ** -0.5
    sizes, vectors = np.linalg.eigh(balance * complete * balance.mT)
    whiten = balance * vectors * np.maximum(np.abs(sizes), 1e-12)[:, None] ** -0.5
    shares, rotation = np.linalg.eigh(whiten.mT @ (complete - missing) @ whiten)
    return Information(directions @ whiten @ rotation, shares)
