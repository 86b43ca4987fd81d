"""A generalised linear model of a trait, on covariates and a pattern of haplotypes."""

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack

from lateo.arrays import Floats
from lateo.kinds.association.covariates import Adjustment, Term
from lateo.kinds.association.distributions import DISTRIBUTIONS
from lateo.kinds.association.model import Response, Rows
from lateo.kinds.association.schema import TraitType


class Regression(Response):
    """A row's predictors are its sample's covariates beside its pattern's copies, which are kept apart."""

    def __init__(
        self,
        trait: TraitType,
        values: Floats,
        adjustment: Adjustment,
        rows: Rows,
        copies: Floats,
        terms: list[Term],
    ) -> None:
        """`values` are by sample, and `copies` are (pattern, term)."""
        self.trait, self.rows, self.terms = trait, rows, adjustment.terms + terms
        self._covariates, self.copies = adjustment.design, copies
        centre, scale = (values.mean(), values.std()) if trait == "gaussian" else (0, 1)
        self.distribution = DISTRIBUTIONS[trait](((values - centre) / scale)[rows.units])
        self._log_scale = np.log(scale)
        self.start = np.zeros(len(self.terms) + self.distribution.has_dispersion)
        self.start[0] = self.distribution.link((values.mean() - centre) / scale)
        self.offsets = centre * np.eye(len(self.terms))[0]
        self.scales = np.diag(scale / np.append(adjustment.scales, np.ones(len(terms))))
        self.scales[0, : len(adjustment.terms)] -= scale * adjustment.centres / adjustment.scales

    @property
    def residual_freedom(self) -> float:
        return len(self._covariates) - len(self.terms) if self.distribution.has_dispersion else np.inf

    def predict(self, parameters: Floats) -> tuple[Floats, float]:
        """Each row's linear predictor, and the logarithm of any dispersion."""
        first, last = self._covariates.shape[1], len(self.terms)
        by_sample, by_pattern = self._covariates @ parameters[:first], self.copies @ parameters[first:last]
        return by_sample[self.rows.units] + by_pattern[self.rows.patterns], parameters[last:].sum()

    def residuals(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Each row's score for its linear predictor, and the variance of that."""
        predicted = self.predict(parameters)
        return self.distribution.derivatives(*predicted)[0], self.distribution.variances(*predicted)

    def log_densities(self, parameters: Floats) -> Floats:
        return np.asarray(self.distribution.log_densities(*self.predict(parameters)) - self._log_scale)

    def derivatives(self, parameters: Floats, weights: Floats) -> tuple[Floats, Floats]:
        predicted, covariates, copies = self.predict(parameters), self._covariates, self.copies
        slopes, curvatures = self.distribution.derivatives(*predicted)
        by_sample, by_pattern = self._margins(curvatures := weights * curvatures)
        crossed = copies.T @ (self.rows.by_unit(curvatures, self.rows.patterns).T @ covariates)
        gradient = self._summed(weights * slopes)
        information = np.block(
            [[covariates.T * by_sample @ covariates, crossed.T], [crossed, copies.T * by_pattern @ copies]]
        )
        if not self.distribution.has_dispersion:
            return gradient, information
        slopes, curvatures, mixed = self.distribution.dispersion_derivatives(*predicted)
        information = np.pad(information, (0, 1))
        information[-1] = information[:, -1] = np.append(self._summed(weights * mixed), weights @ curvatures)
        return np.append(gradient, weights @ slopes), information

    def scores(self, parameters: Floats) -> csr_array:
        predicted = self.predict(parameters)
        slopes = diags_array(self.distribution.derivatives(*predicted)[0])
        blocks = [
            slopes @ csr_array(self._covariates)[self.rows.units],
            slopes @ csr_array(self.copies)[self.rows.patterns],
        ]
        if self.distribution.has_dispersion:
            blocks.append(csr_array(self.distribution.dispersion_derivatives(*predicted)[0][:, None]))
        return csr_array(hstack(blocks))

    def _margins(self, values: Floats) -> tuple[Floats, Floats]:
        by_sample, by_pattern = (np.bincount(each, values) for each in (self.rows.units, self.rows.patterns))
        return np.asarray(by_sample, float), np.asarray(by_pattern, float)

    def _summed(self, values: Floats) -> Floats:
        """The rows' predictors, each times its value."""
        by_sample, by_pattern = self._margins(values)
        return np.append(by_sample @ self._covariates, by_pattern @ self.copies)
