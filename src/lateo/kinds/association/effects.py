"""The joint fit's estimates and errors, wherever the data give any."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtr, stdtrit

from lateo.arrays import Bools, Floats
from lateo.columns import Table
from lateo.em.information import Information
from lateo.em.uncertainty import Uncertainty
from lateo.kinds.association.information import joint_information
from lateo.kinds.association.model import Expected, Joint
from lateo.lazy import lazy

# The variances that a coefficient would have if phases were known. Under the first, a log ratio rests on
# two cases or controls or more. At the second its interval spans seven powers of ten.
_SPARSE, _VAST, _INFINITE = 0.5, 16.0, 1e6
# As a coefficient goes to infinity its information fades, and its variance grows by at least this factor.
_FADED = 10
# The variance with no effects at all, where four cases or four controls are expected among the carriers.
# With fewer, intervals covered 97.5% and the likelihood ratio rejected 7% at 5%.
_FEW_EXPECTED = 0.25
# The least share of a term's copies in the fit that the genotypes alone give to the same samples. Among real
# body mass indices, a haplotype with 0.27 was given to the heaviest people, and so got p = 1e-25.
_LEAST_FROM_GENOTYPES = 0.5


class Effects(Uncertainty):
    """Of the response's terms."""

    excuse = None  # the closed form has a limit of its own

    @property
    def model(self) -> Joint:
        assert isinstance(self.fit.model, Joint)
        return self.fit.model

    @lazy
    def expected(self) -> Expected:
        return self.model.expected(self.fit.parameters[0])[0]

    @property
    def coefficients(self) -> Floats:
        """And any dispersion, in the model's own units."""
        return np.asarray(self.fit.parameters[0, : len(self.model.response.start)])

    def measure(self, parameters: Floats) -> Floats:
        return self.model.in_user_units(parameters)[:, : len(self.model.response.terms)]

    def observe(self) -> Information:
        response = self.model.response
        whole = joint_information(response, self.coefficients, self.expected)
        axes = response.scales @ whole.axes[:, : len(response.terms)] * ~self._lost[:, None]
        # A dispersion's estimate is too low by the share of the samples that the terms use up.
        widening = np.sqrt(1 + len(response.terms) / response.residual_freedom)
        return replace(whole, axes=axes * widening)

    def limits(self, estimate: Floats, errors: Floats, information: Information) -> Floats:
        reach = stdtrit(self.model.response.residual_freedom, 0.975) * errors
        return np.array([estimate - reach, estimate + reach])

    @lazy
    def variances(self) -> Floats:
        """If phases were known."""
        return self._variances_at(self.coefficients)

    @lazy
    def separated(self) -> Bools:
        """Marks coefficients on their way to infinity, as when all of a haplotype's carriers are cases."""
        at_zero = self._variances_at(np.zeros_like(self.coefficients))
        return self._with_dependants(self.variances > np.maximum(_VAST, _FADED * at_zero))

    @lazy
    def _is_haplotype(self) -> Bools:
        return np.array([term.haplotype is not None for term in self.model.response.terms])

    @lazy
    def _has_few_carriers(self) -> Bools:
        return self._is_haplotype & (self._variances_at(self.model.response.start) > _FEW_EXPECTED)

    @lazy
    def _circular(self) -> Bools:
        """Marks haplotypes whose carriers were mostly picked by their trait, from those who might be."""
        response, after = self.model.response, self.expected.posteriors
        before = self.model.expected(self.model.null)[0].posteriors
        kept, in_all = (
            np.bincount(response.rows.patterns, each) @ response.copies
            for each in (np.minimum(before, after), after)
        )
        marks = self._is_haplotype.copy()
        marks[self._is_haplotype] = kept < _LEAST_FROM_GENOTYPES * in_all
        return marks

    @lazy
    def _lost(self) -> Bools:
        return self.separated | self._with_dependants(self.variances > _INFINITE)

    def _with_dependants(self, marks: Bools) -> Bools:
        """The user's intercept depends on the covariates' coefficients."""
        return np.asarray((self.model.response.scales != 0) @ marks)

    def _information_at(self, coefficients: Floats) -> Floats:
        response = self.model.response
        terms = slice(len(response.terms))
        return response.derivatives(coefficients, self.expected.posteriors)[1][terms, terms]

    def _variances_at(self, coefficients: Floats) -> Floats:
        sizes, axes = np.linalg.eigh(self._information_at(coefficients))
        return np.asarray(axes**2 @ (1 / sizes.clip(_INFINITE**-1.5)))

    def likelihood_ratio(self, gain: float) -> tuple[float, int, float]:
        """The statistic for this gain in log-likelihood, its freedom, and a p-value if it would hold."""
        information, others = self._information_at(np.zeros_like(self.coefficients)), ~self._is_haplotype
        whole, part = (
            np.linalg.eigvalsh(each) * _INFINITE > 1 for each in (information, information[others][:, others])
        )
        df, residual = int(whole.sum() - part.sum()), self.model.response.residual_freedom
        if not df or (self._has_few_carriers | self._circular).any():
            return 2 * gain, df, np.nan
        if residual == np.inf:
            return 2 * gain, df, float(chdtrc(df, 2 * gain))
        # With a dispersion this is the F test, which is exact for a measurement and known phases.
        ratio = np.expm1(2 * gain / self.model.observations) * residual / df
        return 2 * gain, df, float(fdtrc(df, residual, ratio))

    def table(self, frequencies: Floats, are_ratios: bool) -> Table:
        """`frequencies` are those of the common haplotypes, and then of the rare together."""
        terms, is_haplotype, lost = self.model.response.terms, self._is_haplotype, self._lost | self._circular
        if self.information is not None:
            lost = lost | self.information.not_identified()[0]
        estimate, se, low, high = np.where(lost, np.nan, np.concatenate(self.summary))
        is_sparse = are_ratios & (self._has_few_carriers | is_haplotype & (self.variances > _SPARSE))
        table: dict[str, np.ndarray] = {
            "term": np.array([term.name for term in terms], object),
            "frequency": np.array(
                [np.nan if term.haplotype is None else frequencies[term.haplotype] for term in terms]
            ),
            "estimate": estimate,
            "se": se,
            "ci_low": low,
            "ci_high": high,
            "p_value": 2 * stdtr(self.model.response.residual_freedom, -np.abs(estimate / se)),
        }
        if are_ratios:
            with np.errstate(over="ignore"):
                ratios = np.exp([estimate, low, high])
            ratios[np.isinf(ratios)] = np.nan
            table |= dict(zip(("ratio", "ratio_low", "ratio_high"), ratios, strict=True))
        table["against"] = np.array([term.against for term in terms], object)
        flags = np.array(["separated", "circular", "not_identified", "sparse", None], object)
        table["flag"] = flags[np.select([self.separated, self._circular, lost, is_sparse], [0, 1, 2, 3], 4)]
        # The haplotypes come first, and the intercept last.
        order = np.lexsort([(np.arange(len(terms)) == 0) & ~is_haplotype, ~is_haplotype])
        return {name: column[order] for name, column in table.items()}
