"""From rows and a form to a mixture."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Bools, Floats
from lateo.families.censored import Censored
from lateo.families.compound import Compound, Product
from lateo.families.covariance import Covariance
from lateo.families.family import Family
from lateo.families.gaussian import Gaussian
from lateo.families.heavy_tailed import HeavyTailed
from lateo.families.normal_wishart import NormalWishart
from lateo.families.proportions import Dirichlet
from lateo.families.regression import Regression
from lateo.families.schema import STRUCTURE_NAMED
from lateo.formats.measurements import Measurements
from lateo.formats.variables import CONTINUOUS, COUNTS, OWN_DENSITIES, Coding, Variable
from lateo.kinds.latent.building import (
    Block,
    block_of,
    design,
    on_standard_scale,
    own_family,
    transformed,
    without,
)
from lateo.kinds.latent.residuals import Subject
from lateo.kinds.mixture.rows import Form, MixtureState, Rows
from lateo.kinds.mixture.schema import MixturePrior
from lateo.models.logits import Logits
from lateo.models.mixture import Mixture
from lateo.models.weights import Shares, Weights


@dataclass
class Builder:
    rows: Rows
    prior: MixturePrior | None = None
    state: MixtureState | None = None
    """An earlier fit, whose scale these rows are to be on."""
    _blocks: dict[object, Block] = field(default_factory=dict)

    def model(self, form: Form) -> Mixture:
        families, count = [self._continuous(form)] if form.continuous else [], form.fitted_components
        families += [own_family(*each, count) for each in self._others(form)]
        extras, known = [], self.rows.labels
        if form.piles == "point_mass":
            extras.append(np.where(at_mass := self.at_point_mass(form), 0, -np.inf))
            # A density gives one exact value no chance, but a count does.
            known = np.where(at_mass, count, -1) if form.continuous else None
        model = Mixture(
            families[0] if len(families) == 1 else Product(families),
            weights=self._weights(count + len(extras) + form.noise),
            row_weights=self.rows.weights,
            known=known,
            noisy=form.noise,
        )
        if form.noise:
            extras.append(self._uniform(form, gaussian_in(model.family)))
        return replace(model, extras=np.array(extras)) if extras else model

    def subjects(self, form: Form) -> list[Subject]:
        """The columns of the model's residuals."""
        full, variables = STRUCTURE_NAMED[form.covariance].shape == "full", self.rows.variables
        return [Subject(variables[at].coding.name, True, full) for at in form.continuous] + [
            Subject(variable.coding.name, kind not in ("categorical", "piles"))
            for variable, kind in self._others(form)
        ]

    def at_point_mass(self, form: Form) -> Bools:
        values = point_mass([each.coding for each in self.rows.variables], form)
        by_column = [each.values == at for each, at in zip(self.rows.variables, values, strict=True)]
        return np.asarray(np.all(by_column, axis=0))

    def block(self, form: Form) -> Block:
        if (key := (form.types, form.piles)) not in self._blocks:
            self._blocks[key] = self._block(form)
        return self._blocks[key]

    @cached_property
    def predictors(self) -> Measurements:
        return on_standard_scale(self.rows.predictors)

    @property
    def _total(self) -> float:
        return self.state.total if self.state else self.rows.total

    def _others(self, form: Form) -> Iterator[tuple[Variable, str]]:
        """The columns, and the piles, that have a family of their own."""
        for variable, kind in zip(self.rows.variables, form.types, strict=True):
            if kind not in CONTINUOUS:
                yield variable, kind
            if repeated := repeated_in(variable.coding, kind, form):
                yield (
                    replace(variable, coding=variable.coding.model_copy(update={"piles": repeated})),
                    "piles",
                )

    def _weights(self, components: int) -> Weights:
        if not self.rows.covariates or components == 1:
            prior = Dirichlet(self.prior.weight_concentration, self._total) if self.prior else None
            return Shares(components, prior)
        return Logits(components, *self._covariates, self.rows.weights)

    @cached_property
    def _covariates(self) -> tuple[list[str], Floats, Floats]:
        names, values, _, scale = design(self.rows.covariates)
        return (
            ["intercept", *names],
            np.vstack([np.ones(len(self.rows)), values / scale[:, None]]),
            np.r_[1, scale],
        )

    def _continuous(self, form: Form) -> Family:
        data, sides = self.block(form)
        covariance = Covariance(STRUCTURE_NAMED[form.covariance], form.fitted_components, data.dimensions)
        if self.prior:
            return NormalWishart(data, covariance, self.prior, self._total)
        gaussian = (
            Regression(data, covariance, self.predictors)
            if self.rows.predictors
            else Gaussian(data, covariance)
        )
        if sides is not None:
            return Censored(gaussian, sides)
        return HeavyTailed(gaussian) if form.heavy_tails else gaussian

    def _block(self, form: Form) -> Block:
        columns, at_mass = [], form.piles == "point_mass" and self.at_point_mass(form)
        for at in form.continuous:
            variable, kind = self.rows.variables[at], form.types[at]
            variable = without(variable, repeated_in(variable.coding, kind, form), at_mass)
            columns.append((replace(variable, sides=_sides(variable, form)), kind))
        return block_of(columns, self.state, self.rows.weights)

    def _uniform(self, form: Form, gaussian: Gaussian | None) -> Floats:
        """The noise's log densities. Each sort of cell is as likely, and so is each value in range."""
        logs = np.zeros(len(self.rows))
        for at, (variable, kind) in enumerate(zip(self.rows.variables, form.types, strict=True)):
            coding, seen = variable.coding, variable.values == variable.values
            if kind in COUNTS:
                logs -= seen * np.log(max([coding.high, *coding.piles]) + 1)
            elif kind in OWN_DENSITIES:
                width = 2 * np.pi if kind == "von_mises" else coding.high - coding.low
                is_spread = seen & ~np.isin(variable.values, coding.piles)
                logs -= seen * np.log(1 + len(coding.piles)) + is_spread * np.log(width)
            elif kind not in CONTINUOUS:
                logs -= seen * np.log(len(coding.categories))
            else:
                assert gaussian is not None
                data, column = gaussian.data, form.continuous.index(at)
                low, high = transformed(np.array([coding.low, coding.high]), kind, coding)[0]
                logs -= seen * np.log(1 + coding.limits + len(coding.piles) * (form.piles != "point_mass"))
                logs -= (data.values[column] == data.values[column]) * np.log(
                    (high - low) / data.scale[column]
                )
        return logs


def gaussian_in(family: Family) -> Gaussian | None:
    """The family of the continuous columns, without its tails or limits."""
    while isinstance(family, Compound):
        family = family.members[0]
    return family if isinstance(family, Gaussian) else None


def point_mass(codings: Sequence[Coding], form: Form) -> list[float]:
    """Its value in each column."""
    return [
        each.piles[0] if kind in CONTINUOUS else 0 for each, kind in zip(codings, form.types, strict=True)
    ]


def repeated_in(coding: Coding, kind: str, form: Form) -> list[float]:
    """The piles that each component has its own chance of: all, or those that cannot be limits."""
    if kind not in CONTINUOUS:
        return coding.piles if kind in OWN_DENSITIES else []
    if form.piles != "censored":
        return coding.piles if form.piles == "repeated" else []
    return [
        each
        for each in coding.piles
        if coding.low < each < coding.high or (kind == "lognormal" and each <= 0)
    ]


def _sides(variable: Variable, form: Form) -> NDArray[np.int8] | None:
    sides, values = variable.sides, variable.values
    for pile in variable.coding.piles if form.piles == "censored" else ():
        at_pile = np.int8(-1 if pile < variable.coding.low else 1) * (values == pile)
        sides = at_pile if sides is None else np.where(sides, sides, at_pile)
    return sides * (values == values) if sides is not None and sides.any() else None
