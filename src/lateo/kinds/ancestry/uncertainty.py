"""Errors of the proportions, which allow for linked sites and for the frequencies' being estimates too."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from lateo.arrays import Floats
from lateo.em.fit import Fit
from lateo.em.runner import Runner
from lateo.em.settings import Settings
from lateo.em.uncertainty import Uncertainty
from lateo.kinds.ancestry.faces import Faces
from lateo.kinds.ancestry.model import Admixture
from lateo.kinds.ancestry.reference import Reference
from lateo.kinds.ancestry.regression import Noise, Regression, regress
from lateo.lazy import lazy

_LEVEL = 0.95
# In errors. About a centre further outside 0 to 1, an interval would be cut to almost nothing.
_FARTHEST = 1.5


class Intervals(NamedTuple):
    """(person, component); NaN is unknown."""

    se: Floats
    ci_low: Floats
    ci_high: Floats
    corrected: Floats


class ProportionErrors(Uncertainty):
    information = excuse = None

    def __init__(self, fit: Fit, settings: Settings, runner: Runner, reference: Reference | None) -> None:
        super().__init__(fit, settings, runner)
        assert isinstance(fit.model, Admixture)
        self._model, self._reference = fit.model, reference
        self._proportions, self._frequencies = fit.model.split(fit.parameters[0])

    def measure(self, parameters: Floats) -> Floats:
        return parameters[:, : self._proportions.size]

    @lazy
    def noise(self) -> Noise:
        matrix = self._model.matrix
        if reference := self._reference:
            return Noise(np.array(reference.about.noise), np.resize(reference.sites["typed"], matrix.sites))
        return Noise.of(matrix, self._proportions, self._frequencies)

    @lazy
    def faces(self) -> Faces:
        count = self._model.components
        if self._reference:
            return Faces(
                np.array(self._reference.about.tilts), np.array(self._reference.about.tilt_covariances)
            )
        if count == 1 or not len((free := self.regression).people):
            return Faces(np.zeros((count, count)), np.zeros((count, count, count)))
        return Faces.of(free.estimates, free.covariances, self._model.labels[free.people])

    @lazy
    def intervals(self) -> Intervals:
        values = np.full((4, *self._proportions.shape), np.nan)
        if self.method == "none" or self._model.components == 1:
            return Intervals(*values)
        self.runner.report("standard errors")
        free = self.regression
        centre, variances, from_faces = self.faces.corrected(free.estimates, free.covariances)
        if self.replicates is not None:
            # Refits are drawn to the middle and stop at bounds, so alone they vary too little.
            resampled = self.replicates.var(axis=0, ddof=1).reshape(self._proportions.shape)
            variances = np.fmax(resampled[free.people], variances)
        errors, fitted = np.sqrt(variances + from_faces), self._proportions[free.people]
        values[:, free.people] = (
            errors,
            *_limits(fitted, centre, errors, free.freedom),
            _nearest_on_simplex(centre),
        )
        is_known = self._model.labels >= 0
        values[:, is_known], values[3, is_known] = np.nan, self._proportions[is_known]
        return Intervals(*values)

    @lazy
    def regression(self) -> Regression:
        return regress(
            self._model.matrix, self._proportions, self._frequencies, self.noise, bool(self._reference)
        )


def _nearest_on_simplex(points: Floats) -> Floats:
    excess = np.sort(points)[:, ::-1].cumsum(axis=1) - 1
    shifts = (excess / np.arange(1, points.shape[1] + 1)).max(axis=1, keepdims=True)
    return np.asarray(points - shifts).clip(0, 1)


def _limits(fitted: Floats, centre: Floats, errors: Floats, freedom: int) -> Floats:
    """The shortest 95% interval about `centre` that holds the `fitted` value as well."""
    centre = centre.clip(-_FARTHEST * errors, 1 + _FARTHEST * errors)
    distance = np.maximum(np.abs(fitted - centre) / errors, stdtrit(freedom, (1 + _LEVEL) / 2))
    beyond = stdtrit(freedom, _LEVEL + stdtr(freedom, -distance))
    ends = np.sort(
        centre + np.where(fitted < centre, -errors, errors) * np.array([distance, -beyond]), axis=0
    )
    return np.array([np.minimum(ends[0], fitted), np.maximum(ends[1], fitted)]).clip(0, 1)
