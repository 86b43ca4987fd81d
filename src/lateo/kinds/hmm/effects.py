"""For figures: the transitions along each covariate, and the states' means along each predictor."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from lateo.arrays import Floats
from lateo.columns import Table
from lateo.em.intervals import Summary
from lateo.em.uncertainty import Uncertainty
from lateo.families.part import Quantity
from lateo.families.regression import Regression
from lateo.formats.measurements import Measurements
from lateo.kinds.hmm.build import Builder, continuous_in
from lateo.kinds.hmm.derived import EMISSIONS, TRANSITIONS, Derived, summarised
from lateo.kinds.latent.building import on_standard_scale
from lateo.kinds.latent.fitting import parameters_table
from lateo.models.chain import MarkovChain

_POINTS = 31  # along a curve
_MOST_TERMS, _MOST_STATES, _MOST_COLUMNS = 12, 8, 10  # as many as menus and legends can show


def effects(builder: Builder, model: MarkovChain, errors: Uncertainty) -> dict[str, Table]:
    """The artifact, if there are any. The term is in `column_2`, and the other terms are at their centre."""
    if model.family.components > _MOST_STATES or not (curves := list(_curves(builder, model))):
        return {}
    summary = np.hstack([summarised(each, model, errors.fit.parameters[0], errors) for each, _ in curves])
    quantities = [quantity for each, _ in curves for quantity in each.quantities]
    placed = [each._replace(place=at) for at, each in enumerate(quantities)]
    values = np.concatenate([along.repeat(len(each.quantities) // len(along)) for each, along in curves])
    return {"effects": parameters_table(placed, Summary(*summary), "state", "to_state") | {"value": values}}


def _curves(builder: Builder, model: MarkovChain) -> Iterator[tuple[Derived, Floats]]:
    states, family = range(model.family.components), continuous_in(model.family)
    for name, points, along in _sweeps(builder.covariates) if len(states) > 1 else ():
        moves = [Quantity("transition", 0, i, None, name, j) for _ in along for i in states for j in states]
        yield (
            Derived(moves, "simplex", TRANSITIONS, partial(model.transitions.one_step, covariates=points)),
            along,
        )
    if isinstance(family, Regression) and builder.series.predictors:
        columns = family.data.names[:_MOST_COLUMNS]
        for name, points, along in _sweeps(on_standard_scale(builder.series.predictors)):
            means = [
                Quantity("mean", 0, k, column, name) for _ in along for k in states for column in columns
            ]
            yield Derived(means, "real", EMISSIONS, partial(_means, family, points)), along


def _sweeps(terms: Measurements) -> Iterator[tuple[str, Floats, Floats]]:
    """Each term's name, (term, point) values that move only it, and its own in the user's units."""
    for at, (name, values) in enumerate(zip(terms.names[:_MOST_TERMS], terms.values, strict=False)):
        ends = values.min(), values.max()
        points = np.zeros((terms.dimensions, 2 if np.isin(values, ends).all() else _POINTS))
        points[at] = np.linspace(*ends, points.shape[1])
        yield name, points, terms.centre[at] + terms.scale[at] * points[at]


def _means(family: Regression, points: Floats, parameters: Floats) -> Floats:
    """(vector, point, state, column)"""
    data, padded = family.data, np.pad(points, ((0, len(family.zero) - len(points)), (0, 0)))
    shifts = np.moveaxis(parameters[:, family.slopes] @ (padded - family.zero[:, None]), 3, 1)
    means = parameters[:, None, family.places[:, : data.dimensions]] + shifts
    return np.asarray(data.centre + data.scale * means)[..., :_MOST_COLUMNS]
