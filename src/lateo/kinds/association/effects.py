"""The joint fit's estimates and errors, wherever the data give any."""

from dataclasses import replace

import numpy as np
from scipy.special import stdtr, stdtrit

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

    @property
    def haplotype_freedom(self) -> int:
        """How many of the haplotypes' terms no other terms imply."""
        information = self._information_at(np.zeros_like(self.coefficients))
        others = sum(term.haplotype is None for term in self.model.response.terms)
        whole, part = (
            np.linalg.eigvalsh(each) * _INFINITE > 1 for each in (information, information[:others, :others])
        )
        return int(whole.sum() - part.sum())

    def table(self, frequencies: Floats, are_ratios: bool) -> Table:
        """`frequencies` are those of the common haplotypes, and then of the rare together."""
        terms, lost = self.model.response.terms, self._lost
        if self.information is not None:
            lost = lost | self.information.not_identified()[0]
        estimate, se, low, high = np.where(lost, np.nan, np.concatenate(self.summary))
        is_haplotype = np.array([term.haplotype is not None for term in terms])
        is_sparse = are_ratios & is_haplotype & (self.variances > _SPARSE)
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
        flags = np.array(["separated", "not_identified", "sparse", None], object)
        table["flag"] = flags[np.select([self.separated, lost, is_sparse], [0, 1, 2], 3)]
        # The haplotypes come first, and the intercept last.
        order = np.lexsort([(np.arange(len(terms)) == 0) & ~is_haplotype, ~is_haplotype])
        return {name: column[order] for name, column in table.items()}
