"""Standard errors from the observed information, by Oakes' identity (1999, JRSS B 61:479)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lateo.arrays import Bools, Floats
from lateo.em.model import Model
from lateo.em.runner import Runner

# Central differences are free where only the score changes. Where each point costs an E-step they are
# one-sided, and this shorter step balances their truncation against rounding, at about 1e-7.
_STEP, _ONE_SIDED_STEP = 1e-5, 1e-7
# A direction is flat if it keeps less than this share of the complete information, and a saddle's if the
# share is clearly negative. A quantity is not identified if more than a trace of it lies along one.
_FLAT, _SADDLE, _LOADING = 1e-5, -1e-3, 1e-4


@dataclass(frozen=True)
class Information:
    """The observed information of each block, diagonalised against the complete information."""

    axes: Floats
    """(block, parameter, axis): directions along which the complete information is the identity."""
    observed_share: Floats
    """(block, axis): the fraction of the complete information that the data hold along each axis."""

    @property
    def missing_information(self) -> Floats:
        """Each block's largest fraction of missing information, which is EM's rate of convergence."""
        largest = 1 - self._least_share
        return np.where(self.axes.any(axis=(1, 2)), np.minimum(largest, 1), np.nan)

    @property
    def on_saddle(self) -> Bools:
        return self._least_share < _SADDLE

    def of(self, jacobian: Floats) -> "Information":
        """The information about other quantities, given their (quantity, parameter) derivatives."""
        return Information(jacobian @ self.axes, self.observed_share)

    def not_identified(self) -> Bools:
        """(block, parameter)"""
        if self._least_share.min(initial=1) >= _FLAT:
            return np.zeros(self.axes.shape[:2], np.bool_)
        squares = self.axes**2
        along_flat = (squares @ (self.observed_share < _FLAT)[:, :, None].astype(float))[:, :, 0]
        return np.asarray(along_flat > _LOADING * squares.sum(axis=2))

    def errors(self) -> Floats:
        """(block, parameter); NaN for what is fixed, on a boundary or not identified."""
        variances = (self._root**2).sum(axis=2)
        return np.sqrt(np.where((variances > 0) & ~self.not_identified(), variances, np.nan))

    def covariance(self) -> Floats:
        """(block, parameter, parameter); NaN where `errors` is."""
        root = np.where(np.isnan(self.errors())[:, :, None], np.nan, self._root)
        return root @ root.mT if root.shape[2] else np.full(root.shape[:2] + root.shape[1:2], np.nan)

    @cached_property
    def _least_share(self) -> Floats:
        return np.asarray(self.observed_share.min(axis=1, initial=1))

    @cached_property
    def _root(self) -> Floats:
        # Flat axes are left out. That is right only for quantities that do not move along them.
        return (
            self.axes / np.sqrt(np.where(self.observed_share < _FLAT, np.inf, self.observed_share))[:, None]
        )


def observed_information(model: Model[Any], parameters: Floats, runner: Runner) -> Information:
    """At a fit's (block, size) parameters. Zeros are held, so the errors are conditional on them."""
    directions = feasible_directions(model, parameters)
    closed_form = model.information(parameters, np.arange(model.blocks))
    if closed_form is None:
        complete, missing = oakes(model, parameters, directions, runner)
    else:
        complete, missing = (directions.mT @ matrix @ directions for matrix in closed_form)
    return diagonalise(complete, missing, directions)


def oakes_seconds(model: Model[Any]) -> float:
    """Roughly what `observed_information` takes one core without a closed form."""
    return (model.parameter_count + 1) * model.seconds_per_step * model.blocks


def oakes(model: Model[Any], parameters: Floats, directions: Floats, runner: Runner) -> tuple[Floats, Floats]:
    """The complete and the missing information along `directions`, by differences of the score."""
    blocks = np.arange(model.blocks)
    statistics = model.expect(parameters, blocks)[0]
    score = model.score(statistics, parameters, blocks)

    def differentiate(index: int) -> Floats:
        below, above, near = (
            parameters + step * directions[:, :, index] for step in (-_STEP, _STEP, _ONE_SIDED_STEP)
        )
        by_parameters = [model.score(statistics, moved, blocks) for moved in (below, above)]
        by_statistics = model.score(model.expect(near, blocks)[0], parameters, blocks)
        runner.tick()
        # The score of a probability at zero is undefined, and no direction moves it.
        with np.errstate(invalid="ignore"):
            slopes = [np.subtract(*by_parameters) / (2 * _STEP), (by_statistics - score) / _ONE_SIDED_STEP]
        return np.where(directions.any(axis=2), slopes, 0)

    slopes = np.zeros((2, *directions.shape))
    if count := directions.shape[2]:
        slopes = np.stack(runner.round("standard errors", differentiate, count, oakes_seconds(model)), axis=3)
    projected = directions.mT @ slopes
    complete, missing = (projected + projected.mT) / 2
    return complete, missing


def feasible_directions(model: Model[Any], parameters: Floats) -> Floats:
    """(block, parameter, direction), each scaled to its parameter. One that a block lacks is zero there."""
    scales = np.where(model.non_negative, parameters, 1 if model.fixed is None else ~model.fixed)
    directions = scales[:, :, None] * np.eye(model.size)
    blocks = np.arange(len(parameters))
    for constraint, span in model.spans:
        if constraint == "simplex":
            # What one probability gains, the largest loses. That leaves the largest no direction of its own.
            directions[blocks, span.start + scales[:, span].argmax(axis=1), span] -= scales[:, span]
        elif constraint == "covariance":
            directions[:, span, span] = _covariance_moves(parameters[:, span]) * scales[:, None, span]
    return directions[:, :, directions.any(axis=(0, 1))]


def _covariance_moves(triangles: Floats) -> Floats:
    """L E Lᵀ for Σ = L Lᵀ and each unit E. A step in one entry would be large against a thin direction."""
    size = int(np.sqrt(2 * triangles.shape[1]))
    rows, columns = np.tril_indices(size)
    lower = np.zeros((len(triangles), size, size))
    lower[:, rows, columns] = triangles
    root = np.linalg.cholesky(lower)
    left, right = root[:, rows], root[:, columns]
    moves: Floats = left[:, :, rows] * right[:, :, columns] + left[:, :, columns] * right[:, :, rows]
    return moves / 2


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
