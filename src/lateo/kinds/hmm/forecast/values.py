"""A column's mean and quantiles, where its state is known only by probabilities."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import stats
from scipy.special import i0e, i1e

from lateo.arrays import Floats
from lateo.columns import to_frame
from lateo.em.runner import tick
from lateo.formats.variables import COUNTS, Coding
from lateo.kinds.hmm.forecast.estimates import Estimates
from lateo.kinds.hmm.state import CONTINUOUS

LEVELS = {"median": 0.5, "low": 0.025, "high": 0.975}
_HALVINGS = 40  # of the range between the states' quantiles, which leaves twelve digits
_NEARLY_POISSON = 1e-8  # a dispersion; a smaller one is lost in SciPy's rounding


class _Mixed(NamedTuple):
    """A column's distribution in each row of a forecast."""

    chances: Floats
    """(row, state)"""
    rest: Floats
    """`chances`, less those of the atoms."""
    smooth: Any
    """SciPy's, for each state or each (row, state)."""
    atoms: dict[float, Floats]
    """Exact values, with each state's chance of them."""

    def up_to(self, values: Floats) -> Floats:
        exact = sum((values >= at) * (self.chances @ own) for at, own in self.atoms.items())
        return np.asarray(np.vecdot(self.rest, self.smooth.cdf(values[:, None])) + exact)

    def mean(self, means: Floats) -> Floats:
        return np.asarray(
            np.vecdot(self.rest, means) + sum(at * self.chances @ own for at, own in self.atoms.items())
        )

    def quantile(self, level: Floats | float, low: Floats, high: Floats) -> Floats:
        """By bisection, between bounds."""
        for _ in range(_HALVINGS):
            is_above = self.up_to(middle := (low + high) / 2) >= level
            low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
            tick()
        for at in self.atoms:
            high = np.where((low <= at) & (at <= high), at, high)
        return high


def values_of(
    coding: Coding, kind: str, estimates: Estimates, chances: Floats, moments: Floats | None, point_mass: bool
) -> Iterator[pl.DataFrame]:
    name = coding.name
    if kind == "categorical":
        for symbol in coding.categories:
            mean = chances @ estimates("probability", name, symbol)
            yield to_frame({"mean": mean}).with_columns(column=pl.lit(name), symbol=pl.lit(symbol))
        return
    atoms = (
        {0.0: estimates("extra_zeros", name)}
        if kind in COUNTS
        else {
            pile: np.eye(chances.shape[1])[0]
            if point_mass
            else estimates("probability", name, f"{pile:.15g}")
            for pile in coding.piles
        }
    )
    rest = chances * (1 - sum(atoms.values()))
    if kind == "von_mises":
        found = _angles(coding, estimates, chances, rest, atoms)
    else:
        mixed = _Mixed(chances, rest, smooth := _distribution(coding, kind, estimates, moments), atoms)
        found = {"mean": mixed.mean(smooth.median() if kind == "student_t" else smooth.mean())}
        for label, level in LEVELS.items():
            bounds = np.column_stack(
                [np.broadcast_to(smooth.ppf(level), chances.shape), np.tile([*atoms], (len(chances), 1))]
            )
            quantile = mixed.quantile(level, bounds.min(axis=1), bounds.max(axis=1))
            found[label] = quantile.round() if kind in COUNTS else quantile
    yield to_frame({**found}).with_columns(column=pl.lit(name))


def _distribution(coding: Coding, kind: str, estimates: Estimates, moments: Floats | None) -> Any:
    name = coding.name
    if kind in CONTINUOUS:
        assert moments is not None
        mean, deviation = moments
        if kind == "student_t":
            # Several columns share theirs, which then belongs to none.
            freedom = estimates("degrees_of_freedom", name) + estimates("degrees_of_freedom", None)
            return stats.t(freedom, mean, deviation)
        if kind == "arcsinh":
            return stats.johnsonsu(-mean / deviation, 1 / deviation, scale=coding.cofactor)
        return (
            stats.norm(mean, deviation)
            if kind == "gaussian"
            else stats.lognorm(deviation, scale=np.exp(mean))
        )
    if kind == "gamma":
        return stats.gamma(shape := estimates("shape", name), scale=estimates("mean", name) / shape)
    if kind.endswith("poisson"):
        return stats.poisson(estimates("rate", name))
    size = 1 / np.maximum(estimates("dispersion", name), _NEARLY_POISSON)
    return stats.nbinom(size, size / (size + estimates("mean", name)))


def _angles(
    coding: Coding, estimates: Estimates, chances: Floats, rest: Floats, atoms: dict[float, Floats]
) -> dict[str, Floats]:
    """Quantiles count from the direction opposite the mean, so they may pass the end of the user's range."""
    unit = np.radians(1) if coding.is_in_degrees else 1
    means, concentrations = unit * estimates("mean", coding.name), estimates("concentration", coding.name)
    pull = rest @ (i1e(concentrations) / i0e(concentrations) * np.exp(1j * means))
    mean = np.angle(pull + sum(np.exp(1j * unit * at) * (chances @ own) for at, own in atoms.items()))
    # SciPy's distribution function goes on rising, by 1 a turn, so each exact value must too.
    turns = {unit * at + 2 * np.pi * turn: own for at, own in atoms.items() for turn in (-2, -1, 0, 1, 2)}
    mixed = _Mixed(chances, rest, stats.vonmises(concentrations, means), turns)
    opposite = mixed.up_to(mean - np.pi)
    found = {
        label: mixed.quantile(opposite + level, mean - np.pi, mean + np.pi) for label, level in LEVELS.items()
    }
    return {label: angles / unit for label, angles in ({"mean": mean} | found).items()}
