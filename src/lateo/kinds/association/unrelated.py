"""Unrelated samples: a regression on haplotypes, and the score tests of Schaid et al. (2002)."""

import numpy as np
from scipy.sparse import csc_array

from lateo.arrays import Floats, Ints
from lateo.em.driver import fit_model
from lateo.em.runner import Runner
from lateo.em.settings import Settings
from lateo.em.uncertainty import Uncertainty
from lateo.formats.genotypes.calls import Genotypes, distinct_codes
from lateo.formats.genotypes.samples import EVERYONE
from lateo.kinds.association.covariates import Adjustment, Term
from lateo.kinds.association.design import Design
from lateo.kinds.association.model import Joint, Rows
from lateo.kinds.association.phasing import Phasing, phase
from lateo.kinds.association.read import Study
from lateo.kinds.association.regression import Regression
from lateo.kinds.association.schema import AssociationOptions, TraitType
from lateo.kinds.association.scores import Scores

# Shares of the whole information, below which a covariate or a haplotype adds only rounding
_COLLINEAR, _CONSTANT = 1e-12, 1e-8
_NULL_TOLERANCE = 1e-9  # the scores take the covariates' own to be 0


class Unrelated(Design):
    tests = "global_score", "score"

    def __init__(
        self,
        study: Study,
        adjustment: Adjustment,
        trait: TraitType,
        options: AssociationOptions,
        runner: Runner,
    ) -> None:
        self.trait, self._options, self._adjustment = trait, options, adjustment
        self._samples, self.units = study.unrelated, len(study.unrelated)
        self.values = study.trait.values[study.unrelated]
        self.populations, self.groups = [EVERYONE], None
        if study.populations and (levels := study.populations.levels):
            present, self.groups = distinct_codes(study.populations.values[study.unrelated].astype(np.int64))
            self.populations = [levels[code] for code in present]

        alone = Regression(
            trait, self.values, adjustment, Rows.without_genotypes(self.units), np.ones((1, 0)), []
        )
        settings = Settings(tolerance=_NULL_TOLERANCE, first_fit=None)
        self.null = fit_model(Joint(alone, np.ones(1)), settings, runner, Uncertainty).fit
        """Of the covariates alone."""
        residuals, variances = alone.residuals(self.null.parameters[0, :-1])
        if trait == "gaussian":
            unbiased = alone.residual_freedom / self.units
            residuals, variances = residuals * unbiased, variances * unbiased
        self._roots = np.sqrt(variances)
        basis, sizes, _ = np.linalg.svd(self._roots[:, None] * adjustment.design, full_matrices=False)
        self._basis = basis[:, sizes**2 > _COLLINEAR * sizes[0] ** 2]
        pearson = residuals / self._roots.clip(1e-150)
        # The covariates' fit has shrunk the residuals. A yes or no has a known variance to restore.
        left = (self.units - self._basis.shape[1]) / (self.units - 1)
        shrunk = np.mean(pearson**2) if trait == "binomial" else left
        self._pearson = pearson / np.sqrt(shrunk)
        self._moments = np.column_stack(
            [residuals, variances, variances - residuals**2, self._roots[:, None] * self._basis]
        )

    def genotypes(self, people: Genotypes) -> Genotypes:
        return people.take(self._samples)

    def score(self, units: Genotypes, settings: Settings, runner: Runner) -> tuple[Phasing, Scores] | None:
        if not units.typed.any():
            return None
        phasing = phase(units, self.groups, self._options, settings, runner)
        chances, copies = phasing.chances, self.coded(phasing)[:, :-1]
        ones, shape = np.ones(self.units, np.float32), (chances.shape[0], self.units)
        members = csc_array((ones, phasing.classes, np.arange(self.units + 1)), shape)
        dosages, sums = chances @ copies, members @ self._moments
        residuals, variances, excess = sums.T[:3]
        explained = dosages.T @ sums[:, 3:]
        plain = dosages.T * variances @ dosages - explained @ explained.T
        doubt = copies.T * (excess @ chances) @ copies - dosages.T * excess @ dosages
        testable = self.has_carriers(phasing)[:-1] & (plain.diagonal() > _CONSTANT * max(variances.sum(), 1))

        def shuffled(shuffles: Floats) -> Floats:
            return np.asarray(dosages.T @ (members @ shuffles))

        return phasing, Scores.of(residuals @ dosages, plain, doubt, shuffled, np.flatnonzero(testable))

    def shuffles(self, rng: np.random.Generator, count: int) -> Floats:
        """Pearson's residuals change places, and then lose what the covariates explain of them."""
        moved = np.tile(self._pearson, (count, 1))
        rng.permuted(moved, axis=1, out=moved)
        moved -= moved @ self._basis @ self._basis.T
        moved *= self._roots
        return np.ascontiguousarray(moved.T, np.float32)

    def coded(self, phasing: Phasing) -> Floats:
        return phasing.coded(*phasing.patterns.T)

    def response(self, phasing: Phasing, rows: Rows, places: Ints, terms: list[Term]) -> Regression:
        copies = self.coded(phasing)[:, places]
        response = Regression(self.trait, self.values, self._adjustment, rows, copies, terms)
        response.start = np.insert(
            self.null.parameters[0, :-1], len(self._adjustment.terms), np.zeros(len(terms))
        )
        return response
