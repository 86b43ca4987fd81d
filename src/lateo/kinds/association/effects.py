"""The joint fit's terms, and their estimates and errors wherever the data give any."""

from dataclasses import replace

import numpy as np
from scipy.special import stdtr, stdtrit

from lateo.arrays import Bools, Floats, Ints
from lateo.columns import Table
from lateo.em.driver import Estimate, fit_model
from lateo.em.information import Information
from lateo.em.runner import Runner
from lateo.em.settings import Settings
from lateo.em.uncertainty import Uncertainty
from lateo.errors import InputError
from lateo.formats.genotypes.calls import JOINER
from lateo.formats.tables.cells import listed
from lateo.kinds.association.covariates import Term
from lateo.kinds.association.design import Design
from lateo.kinds.association.information import joint_information
from lateo.kinds.association.model import Expected, Joint, Rows
from lateo.kinds.association.phasing import FEWEST_CARRIERS, Phasing
from lateo.lazy import lazy

RARE = "rare"
# The variances that a coefficient would have if phases were known. Under the first, a log ratio rests on
# two cases or controls or more. At the second its interval spans seven powers of ten.
_SPARSE, _VAST, _INFINITE = 0.5, 16.0, 1e6
# As a coefficient goes to infinity its information fades, and its variance grows by at least this factor.
_FADED = 10


def fit_jointly(
    design: Design, phasing: Phasing, baseline: str | None, settings: Settings, runner: Runner
) -> Estimate["Effects"]:
    """It starts from the best fits to the genotypes alone and the covariates alone."""
    solution = phasing.solution
    rows = Rows.of(solution.pairs, phasing.pattern_of_pair, phasing.classes)
    places, terms = _terms(design, phasing, baseline)
    response = design.response(phasing, rows, places, terms)
    if len(phasing.classes) <= len(response.start):
        message = (
            f"There are only {len(phasing.classes):,} samples or trios for {len(response.terms):,} terms."
        )
        raise InputError(f"{message} Use fewer `covariates`, or raise `min_frequency`.", "/input/genotypes")
    return fit_model(
        Joint(response, solution.frequencies), replace(settings, restarts=1, first_fit=2), runner, Effects
    )


def _terms(design: Design, phasing: Phasing, baseline: str | None) -> tuple[Ints, list[Term]]:
    names = phasing.names(phasing.common)
    base = 0 if baseline is None else _place_of(baseline, names)
    is_term = design.has_carriers(phasing) & (np.arange(len(names) + 1) != base)
    if not (names and is_term.any()):
        raise too_few_haplotypes(phasing)
    places = np.flatnonzero(is_term)
    return places, [Term([*names, RARE][at], names[base], at) for at in places.tolist()]


def _place_of(baseline: str, names: list[str]) -> int:
    """It may be written in any letter case, and without its joiners if that leaves no doubt."""
    if baseline in names:
        return names.index(baseline)
    alike = [
        at
        for at, name in enumerate(names)
        if baseline.upper() in (name.upper(), name.upper().replace(JOINER, ""))
    ]
    if len(alike) != 1:
        message = f"baseline: Choose a haplotype that reaches `min_frequency`: {listed(names, 10)}."
        raise InputError(message, "/options/baseline")
    return alike[0]


def too_few_haplotypes(phasing: Phasing) -> InputError:
    if phasing.common == 0:
        problem = (
            "No haplotype of so many loci reaches `min_frequency`. Choose fewer `loci`, or set a `window`"
        )
    elif phasing.inheritance == "recessive" and phasing.common > 1:
        problem = f"Besides the baseline, no haplotype has {FEWEST_CARRIERS['recessive']} homozygotes"
    else:
        problem = (
            "The haplotypes vary too little to be compared, apart from anything that the covariates explain"
        )
    return InputError(f"{problem}.", "/input/genotypes")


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
