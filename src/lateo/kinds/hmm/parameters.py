"""The table `parameters`."""

import numpy as np

from lateo.columns import Table
from lateo.em.intervals import Summary
from lateo.families.part import Quantity
from lateo.kinds.hmm.derived import derived, summarised
from lateo.kinds.hmm.state import HmmState
from lateo.kinds.latent.building import transformed
from lateo.kinds.latent.fitting import parameters_table
from lateo.models.chain import MarkovChain

# For each SD of a covariate. A slope with a larger error has run off towards infinity.
_LARGEST_ERROR = 10


def parameters(model: MarkovChain, state: HmmState) -> Table:
    """With what follows from them, and where a point mass lies."""
    fitted, pieces = np.array(state.parameters), list(derived(model, state))
    summaries = [np.array(state.summarised())]
    if state.derived is None:
        summaries += [np.array(summarised(each, model, fitted, None)) for each in pieces]
    else:
        summaries.append(np.array(state.derived, np.float64))
    extras = [quantity for each in pieces for quantity in each.quantities]
    quantities = model.quantities() + [each._replace(place=at) for at, each in enumerate(extras, model.size)]
    if state.form.point_mass:
        at_mass, values = _point_mass(quantities, state)
        quantities += [each._replace(place=at) for at, each in enumerate(at_mass, model.size + len(extras))]
        summaries.append(np.vstack([values, np.full((3, len(values)), np.nan)]))
    summary, moot = np.hstack(summaries), moves_without_slopes(model, state)
    coefficients = (each for each in quantities if each.parameter == "coefficient")
    summary[:, [each.place for each in coefficients if (each.component, each.to_component) in moot]] = np.nan
    names = list(dict.fromkeys(each.parameter for each in quantities))

    def position(each: Quantity) -> tuple[int, ...]:
        if each.parameter == "coefficient":
            return names.index("coefficient"), each.component, each.to_component or 0, each.place < model.size
        return names.index(each.parameter), state.form.point_mass and each.component > 0

    return parameters_table(sorted(quantities, key=position), Summary(*summary), "state", "to_state")


def moves_without_slopes(model: MarkovChain, state: HmmState) -> set[tuple[int, int | None]]:
    """Those that never or always happen, or that a covariate foretells without fail."""
    is_moot = model.split(np.zeros(model.size, np.bool_))
    is_moot[1] = model.transitions.at_limit(model.split(np.array(state.parameters))[1])
    marks = np.concatenate(is_moot) | (state.summarised().se > _LARGEST_ERROR * model.units[1])
    slopes = (each for each in model.quantities() if each.parameter == "coefficient")
    return {(each.component, each.to_component) for each in slopes if marks[each.place]}


def _point_mass(quantities: list[Quantity], state: HmmState) -> tuple[list[Quantity], list[float]]:
    """It has no parameters, and is shown as a mean with no variance."""
    means = {}
    for coding, kind in zip(state.codings, state.form.types, strict=True):
        with np.errstate(all="ignore"):
            mean = transformed(np.array(coding.piles[0]), kind, coding)[0]
        means[coding.name] = float(mean) if np.isfinite(mean) else np.nan
    own = [
        each._replace(component=0)
        for each in quantities
        if each.component == 1 and each.parameter in ("mean", "covariance")
    ]
    return own, [means[str(each.column)] if each.parameter == "mean" else 0 for each in own]
