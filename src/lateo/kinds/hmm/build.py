"""From a series and a form to a model."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from lateo.arrays import Floats
from lateo.families.autoregression import Autoregression
from lateo.families.censored import Censored
from lateo.families.compound import Compound, Product
from lateo.families.covariance import Covariance
from lateo.families.family import Family
from lateo.families.gaussian import Gaussian
from lateo.families.heavy_tailed import HeavyTailed
from lateo.families.normal_wishart import NormalWishart
from lateo.families.proportions import Dirichlet
from lateo.families.regression import Regression
from lateo.families.schema import STRUCTURE_NAMED, CovarianceName
from lateo.families.student import Student
from lateo.families.summed import Summed
from lateo.formats.measurements import Measurements
from lateo.formats.variables import Variable
from lateo.kinds.hmm.point_mass import PointMass
from lateo.kinds.hmm.schema import HmmPrior
from lateo.kinds.hmm.series import Series
from lateo.kinds.hmm.state import CONTINUOUS, DENSITIES, Form, HmmState
from lateo.kinds.latent.building import (
    Block,
    block_of,
    design,
    on_standard_scale,
    own_family,
    without,
)
from lateo.models.chain import MarkovChain
from lateo.models.log_linear import ByCovariates, Rates
from lateo.models.smoothing import RESTART, Moves
from lateo.models.steps import Steps
from lateo.models.transitions import Gapped, Homogeneous, Transitions
from lateo.models.weights import Shares


@dataclass
class Builder:
    series: Series
    covariance: CovarianceName
    prior: HmmPrior | None
    state: HmmState | None = None
    """An earlier fit, whose scale these rows are to be on."""
    _blocks: dict[object, Block] = field(default_factory=dict)

    @classmethod
    def like(cls, series: Series, state: HmmState) -> "Builder":
        return cls(series, state.covariance, state.prior, state)

    def model(self, form: Form) -> MarkovChain:
        transitions, moves = self._transitions(form.states)
        return MarkovChain(
            self.family(form),
            initial=Shares(form.states, self._dirichlet("initial_concentration"), "initial"),
            transitions=transitions,
            moves=moves,
            unobserved=self.series.rows - self.series.observed,
        )

    def family(self, form: Form) -> Family:
        """The continuous columns come first, and then those of `others`."""
        families = [self._continuous(form)] if form.continuous else []
        count, prior = form.states - form.point_mass, self._dirichlet("emission_concentration")
        families += [own_family(*each, count, prior) for each in self.others(form)]
        if form.point_mass:
            first, variable = families[0], self.series.variables[0]
            assert isinstance(first, Gaussian | Summed)
            return PointMass(first, variable.values == variable.coding.piles[0])
        return families[0] if len(families) == 1 else Product(families)

    def others(self, form: Form) -> list[tuple[Variable, str]]:
        """The columns with a family of their own, and then those whose `piles` have one."""
        columns = list(zip(self.series.variables, form.types, strict=True))
        piled = [
            each for each, kind in columns if kind in DENSITIES and each.coding.piles and not form.point_mass
        ]
        return [
            *(each for each in columns if each[1] not in CONTINUOUS),
            *((each, "piles") for each in piled),
        ]

    def block(self, form: Form) -> Block:
        """The continuous columns, without their piles."""
        if form.types not in self._blocks:
            variables = self.series.variables
            columns = [
                (without(variables[at], variables[at].coding.piles), form.types[at]) for at in form.continuous
            ]
            block = block_of(columns, self.state)
            is_robust = "student_t" in form.types and not self.state
            self._blocks[form.types] = Block(_by_median_spread(block.data), None) if is_robust else block
        return self._blocks[form.types]

    @property
    def total(self) -> int:
        return self.state.total if self.state else self.series.rows

    @cached_property
    def covariates(self) -> Measurements:
        """In SDs from their means. A column of words is centred on its first."""
        if not (variables := self.series.covariates):
            none = np.empty(0)
            return Measurements([], np.empty((0, self.series.rows)), none, none, none, none)
        names, values, *_ = design(variables)
        is_number = np.isin(names, [each.coding.name for each in variables])
        centre, scale = values.mean(axis=1) * is_number, values.std(axis=1)
        if self.state:
            centre, scale = np.array(self.state.covariate_centre), np.array(self.state.covariate_scale)
        return Measurements(
            names, (values - centre[:, None]) / scale[:, None], centre, scale, 0 * scale, np.eye(len(names))
        )

    @cached_property
    def usual_gap(self) -> float | None:
        """In steps, if time is continuous."""
        line = self.series.timeline
        if self.state:
            return self.state.usual_gap
        return (
            float(np.median(line.gaps[~line.starts]))
            if line.is_continuous and line.gaps is not None
            else None
        )

    @cached_property
    def steps(self) -> tuple[Steps, Moves] | None:
        """Unless all are alike. A step has the covariates of the row that it leaves."""
        line = self.series.timeline
        if line.gaps is None and not self.series.covariates:
            return None
        gaps = np.ones(self.series.rows, np.int64) if line.gaps is None else line.gaps
        gaps = np.where(line.starts, 1, gaps / self.usual_gap) if self.usual_gap else gaps
        steps, kinds = Steps.of(gaps, np.roll(self.covariates.values, 1, axis=1) * ~line.starts)
        steps.rows[kinds[0]] -= np.count_nonzero(line.starts)
        return steps, np.where(line.starts, RESTART, kinds + 1).astype(np.uint32)

    @cached_property
    def _even_moves(self) -> Moves:
        return np.where(self.series.timeline.starts, np.uint32(RESTART), np.uint32(1))

    def _transitions(self, states: int) -> tuple[Transitions, Moves]:
        prior = self._dirichlet("transition_concentration")
        if self.steps is None or states == 1:
            return Homogeneous(states, prior), self._even_moves
        (steps, moves), names, scale = self.steps, self.covariates.names, self.covariates.scale
        if self.usual_gap:
            return Rates(states, steps, names, scale, self.usual_gap), moves
        return ByCovariates(states, steps, names, scale) if names else Gapped(states, steps, prior), moves

    def _dirichlet(self, concentration: str) -> Dirichlet | None:
        return Dirichlet(getattr(self.prior, concentration), self.total) if self.prior else None

    def _continuous(self, form: Form) -> Family:
        (data, sides), has_tails = self.block(form), "student_t" in form.types
        predictors = on_standard_scale(self.series.predictors) if self.series.predictors else None
        if has_tails and data.dimensions == 1 and not predictors and self.covariance == "full":
            return Student(data, form.states)
        covariance = Covariance(
            STRUCTURE_NAMED[self.covariance], form.states - form.point_mass, data.dimensions
        )
        if self.prior:
            return NormalWishart(data, covariance, self.prior, self.total)
        if form.lags:
            return Autoregression.of(data, self.series.timeline.follows, form.lags, covariance, predictors)
        gaussian = Regression(data, covariance, predictors) if predictors else Gaussian(data, covariance)
        if sides is not None:
            return Censored(gaussian, sides)
        return HeavyTailed(gaussian) if has_tails else gaussian


def continuous_in(family: Family) -> Gaussian | Student | None:
    """The family of the continuous columns, without its wrappers. Its parameters are the first."""
    while isinstance(family, Compound):
        family = family.members[0]
    return family if isinstance(family, Gaussian | Student) else None


def _by_median_spread(data: Measurements) -> Measurements:
    """The outliers that call for Student's t would set a standard deviation."""
    spread: Floats = np.array([np.median(each[each > 0]) for each in np.abs(data.values)])
    return replace(
        data,
        values=data.values / spread[:, None],
        scale=data.scale * spread,
        mean=data.mean / spread,
        covariance=data.covariance / np.outer(spread, spread),
    )
