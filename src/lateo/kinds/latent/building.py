"""From columns to the families that model them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lateo.arrays import Bools, Floats
from lateo.families.categorical import Categorical
from lateo.families.counts import NegativeBinomial, Poisson
from lateo.families.family import Family
from lateo.families.gamma import Gamma
from lateo.families.proportions import Dirichlet
from lateo.families.von_mises import InDegrees, VonMises
from lateo.families.zero_inflated import ZeroInflated
from lateo.formats.measurements import Measurements
from lateo.formats.variables import COUNTS, OWN_DENSITIES, SCALES, Coding, Variable
from lateo.kinds.latent.state import State


class Block(NamedTuple):
    """The continuous columns, on the scale that they are modelled on."""

    data: Measurements
    """A censored cell holds its limit, and a repeated value is missing."""
    sides: NDArray[np.int8] | None


def block_of(
    columns: Sequence[tuple[Variable, str]], state: State | None, weights: Floats | None = None
) -> Block:
    """Each column comes with its type. With `state`, they are put on that earlier fit's scale."""
    values, sides, log_slopes = np.array([each.values for each, _ in columns]), None, None
    for at, (variable, kind) in enumerate(columns):
        if (own := variable.sides) is not None:
            sides = np.zeros(values.shape, np.int8) if sides is None else sides
            sides[at] = own
        if kind in SCALES:
            values[at], slopes = transformed(values[at], kind, variable.coding)
            slopes = np.nan_to_num(slopes if own is None else slopes * (own == 0))
            log_slopes = slopes if log_slopes is None else log_slopes + slopes
    names = [each.coding.name for each, _ in columns]
    data = state.measurements(values, names) if state else Measurements.of(names, values, weights)
    # Only where it competes with probabilities must a density be as wide as the values' steps.
    steps = np.array([float(kind == "gaussian" and COUNTS[0] in each.types) for each, kind in columns])
    return Block(replace(data, steps=steps if steps.any() else None, log_slopes=log_slopes), sides)


def without(variable: Variable, piles: list[float], rows: Bools | bool = False) -> Variable:
    """With these values missing, and these rows."""
    if not piles and rows is False:
        return variable
    kept = ~(np.isin(variable.values, piles) | rows)
    sides = None if variable.sides is None else variable.sides * kept
    return replace(variable, values=np.where(kept, variable.values, np.nan), sides=sides)


def transformed(values: Floats, kind: str, coding: Coding) -> tuple[Floats, Floats]:
    """The values on the scale on which the type is Gaussian, and the logs of that transform's slope."""
    if kind == "lognormal":
        return (logs := np.log(values)), -logs
    if kind == "arcsinh":
        return np.arcsinh(values / coding.cofactor), -np.log(np.hypot(values, coding.cofactor))
    return values, 0 * values


def design(variables: Sequence[Variable]) -> tuple[list[str], Floats, Floats, Floats]:
    """A regression's terms: their names, (term, row) values, and a centre and a scale for each.

    A column of words has a term for each but its first.
    """
    terms = list[tuple[str, Floats, float, float]]()
    for variable in variables:
        coding, values = variable.coding, variable.values
        for place, symbol in list(enumerate(coding.symbols))[1:]:
            terms.append((f"{coding.name}: {symbol}", (values == place).astype(np.float64), 0.5, 0.5))
        if not coding.symbols:
            terms.append(
                (coding.name, values, (coding.low + coding.high) / 2, (coding.high - coding.low) / 4)
            )
    names, columns, centre, scale = zip(*terms, strict=True)
    return list(names), np.array(columns), np.array(centre), np.array(scale)


def on_standard_scale(predictors: Sequence[Variable]) -> Measurements:
    names, values, centre, scale = design(predictors)
    standard = (values - centre[:, None]) / scale[:, None]
    return Measurements(names, standard, centre, scale, 0 * scale, np.eye(len(names)))


def own_family(variable: Variable, kind: str, components: int, prior: Dirichlet | None = None) -> Family:
    """For a column outside the Gaussian block, or with the kind `piles` for any column's exact repeats."""
    coding, name = variable.coding, variable.coding.name
    if kind == "piles":
        return _which_repeat(variable, components)
    if kind in OWN_DENSITIES:
        values = without(variable, coding.piles).values
        if kind == "von_mises" and coding.is_in_degrees:
            return InDegrees(name, np.radians(values), components, np.radians(coding.step))
        return (Gamma if kind == "gamma" else VonMises)(name, values, components, coding.step)
    if kind == "categorical":
        return Categorical(name, variable.codes(), coding.categories, components, prior)
    counts = (Poisson if kind.endswith("poisson") else NegativeBinomial)(name, variable.values, components)
    return ZeroInflated(counts) if kind.startswith("zero_inflated") else counts


def _which_repeat(variable: Variable, components: int) -> Categorical:
    """Each component's chance of each value that is repeated exactly, and last of any other."""
    values, repeated, others = variable.values, variable.coding.piles, len(variable.coding.piles)
    codes = np.select(
        [*(values == each for each in repeated), values == values], range(others + 1), others + 1
    )
    return Categorical(
        variable.coding.name, codes, [*(f"{each:.15g}" for each in repeated), "other"], components
    )
